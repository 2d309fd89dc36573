"""Readers of labelled corpora."""
