"""The rankers' features."""
