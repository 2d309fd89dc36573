"""The pages artefact: parsed pages and links in Parquet shards, and the current revision of each page."""
