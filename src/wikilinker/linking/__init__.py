"""From a document to its linked mentions."""
