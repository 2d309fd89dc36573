"""Results as tables, CSV and HTML."""
