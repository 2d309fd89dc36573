"""Normalisation, tokenisation and linguistic annotation of plain text."""
