"""The knowledge base: concepts, their names and the link graph, and users' custom entities."""
