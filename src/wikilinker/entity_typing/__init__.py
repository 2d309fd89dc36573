"""The entity types artefact: types from YAGO, and inferred types for the concepts that YAGO lacks."""
