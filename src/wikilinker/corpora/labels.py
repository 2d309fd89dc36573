"""Labelled documents. A home stores its training corpora with these field names, so they must not change."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

_ARTICLE_URL = re.compile(r"https?://(?:[\w-]+\.)*(?:wikipedia\.org/wiki|dbpedia\.org/(?:resource|page))/(.+)", re.S)
_NIL_LABELS = ("", "*null*", "--NME--", "NIL")


@dataclass
class GoldMention:
    start: int
    end: int
    title: str | None  # None for NIL
    nil_cluster: str | None = None
    type: str | None = None


@dataclass
class LabelledDocument:
    id: str
    text: str
    mentions: list[GoldMention]
    headline: str | None = None

    def to_input(self, include_mentions: bool = True) -> dict[str, Any]:
        """Return the linker's input, which has no titles. Without `include_mentions`, the linker detects the spans."""
        spans = [{"start": mention.start, "end": mention.end, "type": mention.type} for mention in self.mentions]
        return {
            "id": self.id,
            "text": self.text,
            "headline": self.headline,
            "mentions": spans if include_mentions else None,
        }


def parse_label(label: str | None) -> str | None:
    """Return the title in `label`, which is a title or an article's URL. Return None for NIL and for any other URL."""
    label = (label or "").strip()
    while url_match := _ARTICLE_URL.fullmatch(label):  # One published label has the URL prefix twice.
        label = unquote(url_match[1])
    is_nil = label in _NIL_LABELS or label.startswith(("http://", "https://"))
    return None if is_nil else label.replace("_", " ")
