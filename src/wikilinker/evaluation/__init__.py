"""Metrics, reports, ablations and the quality gate."""
