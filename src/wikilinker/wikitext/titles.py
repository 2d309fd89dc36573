"""Normalising link targets to titles, as MediaWiki does."""

import html
import re
import unicodedata
from html.entities import html5
from urllib.parse import unquote

from wikilinker.wikitext.site_info import INTERWIKI_PREFIX, LANGUAGE_PREFIX, LOCAL_PREFIX, SiteInfo

# The qualifier in "Mercury (planet)" or "Paris, Texas". Python, Arrow and DuckDB all evaluate this pattern.
QUALIFIER_PATTERN = r" \([^()]*\)$|, .*$"

_QUALIFIER = re.compile(QUALIFIER_PATTERN)
_ENTITY = re.compile(r"&(#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,30});")
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e]")
_SPACES = re.compile("[ _\xa0\u1680\u180e\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]+")
_ILLEGAL = re.compile(r"[<>\[\]{}|\x00-\x1f\x7f\ufffd]|^\.\.?(?:/|$)|/\.\.?(?:/|$)|~~~|^:")
_NORMALIZED_TITLE = re.compile(r"[A-Za-z0-9][A-Za-z0-9 ,.()'!À-ž–-]{0,83}+(?<! )")
_REDIRECT = re.compile(r"\s*+#REDIRECT\s*+:?\s*+\[\[([^\[\]|\n]*)(?:\|[^\[\]\n]*)?\]\]", re.I)


def remove_qualifier(title: str) -> str:
    return _QUALIFIER.sub("", title)


def _decode_entity(match: re.Match[str]) -> str:
    return html.unescape(match[0]) if match[1][0] == "#" else html5.get(match[1] + ";", match[0])


def decode_entities(text: str) -> str:
    return _ENTITY.sub(_decode_entity, text)


def capitalize_title(title: str) -> str:
    """Upper-case the first letter as Wikimedia does, which leaves ß, ligatures and Georgian unchanged."""
    first_letter = title[:1].upper()
    return first_letter + title[1:] if len(first_letter) == 1 and not "\u10d0" <= title[0] <= "\u10ff" else title


def parse_title(target: str, site_info: SiteInfo) -> tuple[int, str] | None:
    """Return the namespace or prefix class of `target` and its title, or None if MediaWiki would reject it.

    The title is empty for a link within the page.
    """
    if _NORMALIZED_TITLE.fullmatch(target) and "  " not in target:
        return 0, target[0].upper() + target[1:] if site_info.first_letter else target
    text = unicodedata.normalize("NFC", decode_entities(unquote(target)))
    text = _SPACES.sub(" ", _DIRECTION_MARKS.sub("", text)).strip(" ").removeprefix(":").lstrip(" ")
    namespace = LOCAL_PREFIX
    for _ in range(3):  # As in "w:en:Category:Rivers"
        prefix, colon, remainder = text.partition(":")
        namespace = site_info.prefixes.get(prefix.rstrip().lower(), 0) if colon else 0
        if namespace:
            text = remainder.lstrip(" ")
        if namespace != LOCAL_PREFIX:
            break
    if namespace in (LANGUAGE_PREFIX, INTERWIKI_PREFIX):
        return namespace, text
    title, fragment, _ = text.partition("#")
    title = title.rstrip(" ")
    if _ILLEGAL.search(title) or len(title.encode()) > 255 or not (title or fragment):
        return None
    return namespace, capitalize_title(title) if site_info.first_letter else title


def parse_article_title(target: str, site_info: SiteInfo) -> str | None:
    """Return the title if `target` names an article of this wiki, or else None."""
    parsed = parse_title(target, site_info)
    return parsed[1] if parsed and parsed[0] == 0 and parsed[1] else None


def parse_redirect_target(wikitext: str, site_info: SiteInfo) -> str | None:
    """Return the raw target of an English-syntax redirect. A dump's <redirect> element also covers local keywords."""
    match = _REDIRECT.match(wikitext)
    return match[1] if match and parse_title(match[1], site_info) else None
