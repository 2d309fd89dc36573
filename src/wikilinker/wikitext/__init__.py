"""Parsing wikitext into plain text, links and redirects, according to MediaWiki's rules."""
