"""Sentence boundaries, by one pattern."""

import re

# Two lower-case letters or digits must precede the full stop, which excludes initials and "Mr.".
_BOUNDARY = re.compile(r"(?<=[a-z0-9)\]]{2}[.!?])\s+(?=[^a-z])|(?<=。)|\n")


def split_sentences(text: str) -> list[str]:
    return _BOUNDARY.split(text)


def find_sentence_starts(text: str) -> list[int]:
    """Return the offset at which each sentence starts."""
    return [0, *(boundary.end() for boundary in _BOUNDARY.finditer(text))]
