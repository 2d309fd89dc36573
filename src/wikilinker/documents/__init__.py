"""Concept documents: the text that describes each concept, from which types, indexes and models are derived."""
