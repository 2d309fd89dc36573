"""Dump sites, dump files, YAGO releases and downloads."""
