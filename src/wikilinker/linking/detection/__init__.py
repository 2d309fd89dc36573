"""Finding the mentions in raw text."""
