"""General utilities with no knowledge of wikis or linking."""
