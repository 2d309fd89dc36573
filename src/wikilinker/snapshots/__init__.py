"""Homes and their immutable snapshots."""
