"""Converting a caller's text to plain prose, with offsets that map back. Every pattern runs in linear time."""

import html
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

type Span = tuple[int, int]

_INLINE_TAGS = frozenset("a abbr b cite code em font i mark q s small span strong sub sup u wbr".split())
_MIN_WRAPPED_LINE_LENGTH = 55
_MAX_WRAPPED_LINE_LENGTH = 130
_MAX_LINE_LENGTH_DIFFERENCE = 10
_MIN_COLUMN_WIDTH = 25

# A text without these characters is already plain. This search is many times faster than `_ARTIFACT`.
_TRIGGER = re.compile(r"[<&@#/\n\u00ad\u0300-\u036f\u200b-\u200f\u2060\ufb00-\ufb06\ufe0f\ufeff]|www\.")
_ARTIFACT = re.compile(
    r"""
      (?P<element><!--.*?(?:-->|\Z) | <(?P<hidden>(?i:script|style))\b.*?(?:</(?i:(?P=hidden))\s*>|\Z))
    | (?P<tag></?(?P<tag_name>[a-zA-Z][a-zA-Z0-9:-]*+)(?:\s[^<>]*+)?/?> | <[!?][a-zA-Z][^<>]*+>)
    | (?P<reference>&(?:\#\d{1,7}|\#[xX][0-9a-fA-F]{1,6}|[a-zA-Z]\w{1,30});)
    | (?<![a-zA-Z0-9.+_-])(?P<address>
          (?:[a-zA-Z]{2,10}://|www\.|(?:[a-zA-Z0-9-]++\.)++[a-z]{2,10}/)[^\s<>"]*+
        | [a-zA-Z0-9.+_-]++@[a-zA-Z0-9-]++(?:\.[a-zA-Z0-9-]++)++
        | RT(?=\ @))
    | (?<![\w&])[\#@](?P<handle>\w++)
    | (?P<hyphen>(?<=[^\W\d])[-\u00ad]\ ?\r?\n\ *+(?=[^\W\d]))
    | (?P<newline>\r?\n)
    | (?P<invisible>[\u00ad\u200b\u200e\u200f\u2060\ufe0f\ufeff]++)
    | (?P<composed>[\ufb00-\ufb06] | [^\W\d][\u0300-\u036f]++)
    """,
    re.VERBOSE | re.DOTALL,
)
_WORD_BOUNDARY_IN_HANDLE = re.compile(
    r"_+|(?<=[a-zA-Z][a-z])(?<!Mac)(?<!Mc|Le|De)(?=[A-Z0-9])|(?<=[A-Z])(?=[A-Z][a-z]{2})"
)
_EQUIVALENT_CHARACTERS = re.compile("[’\u00a0\u202f\u2009\u2010\u2011]")
_PLAIN_CHARACTERS = dict(zip("’\u00a0\u202f\u2009\u2010\u2011", "'   --", strict=True))
_LOWERCASE_WORD = re.compile(r"(?:^| )[a-zà-ÿа-яα-ω]{2}")


@dataclass
class CleanText:
    """`text` is the caller's text, in which the range `_source_spans[n]` is replaced by the range `_spans[n]`."""

    text: str
    handles: list[Span] = field(default_factory=list)  # Of hashtags and user names, in `text`
    _source_spans: list[Span] = field(default_factory=list)
    _spans: list[Span] = field(default_factory=list)

    def to_source_span(self, start: int, end: int) -> Span:
        return _convert_span(start, end, self._spans, self._source_spans)

    def from_source_span(self, start: int, end: int) -> Span:
        return _convert_span(start, end, self._source_spans, self._spans)


def _convert_span(start: int, end: int, old_spans: list[Span], new_spans: list[Span]) -> Span:
    """Convert offsets. One inside a replacement moves outwards, and removed text at either edge is excluded."""
    if not old_spans:
        return start, end
    if (index := bisect_right(old_spans, start, key=lambda span: span[0]) - 1) >= 0:
        is_inside = start < old_spans[index][1]
        start = new_spans[index][0] if is_inside else start + new_spans[index][1] - old_spans[index][1]
    if (index := bisect_left(old_spans, end, key=lambda span: span[0]) - 1) >= 0:
        end = new_spans[index][1] + max(end - old_spans[index][1], 0)
    return start, end


def _is_hard_wrap(text: str, start: int, end: int) -> bool:
    """Return whether the line break `text[start:end]` is inside a sentence, rather than after a heading or a row."""
    *earlier_lines, line = text[max(start - 2 * _MAX_WRAPPED_LINE_LENGTH, 0) : start].split("\n")
    next_words = text[end : end + _MAX_WRAPPED_LINE_LENGTH].partition("\n")[0].split()
    words = line.split()
    if not (next_words and next_words[0][0].isalpha() and words and (words[-1][-1].isalnum() or line.endswith(","))):
        return False
    if len(line) > _MAX_WRAPPED_LINE_LENGTH or "  " in line.strip() or not _LOWERCASE_WORD.search(line):
        return False
    has_column_width = len(line) >= _MIN_COLUMN_WIDTH and any(
        abs(len(earlier_line) - len(line)) <= _MAX_LINE_LENGTH_DIFFERENCE for earlier_line in earlier_lines[-1:]
    )
    if next_words[0].islower() or (earlier_lines and len(line) >= _MIN_WRAPPED_LINE_LENGTH) or has_column_width:
        return True
    # A first line may be a headline. One capitalised word on each side, between lower-case words, is a name.
    is_name_start = len(words) > 2 and words[-1].istitle() and words[-2].islower()
    return is_name_start and (len(next_words) < 2 or next_words[1].islower() or not next_words[0][-1].isalpha())


def _generate_replacements(text: str, match: re.Match[str]) -> Iterator[tuple[int, int, str]]:
    start, end = match.span()
    match match.lastgroup:
        case "element":
            yield start, end, "\n"
        case "tag":
            yield start, end, "" if (match["tag_name"] or "").lower() in _INLINE_TAGS else "\n"
        case "address":
            yield start, end, "|"
        case "reference":
            yield start, end, html.unescape(match[0]).replace("\u00ad", "")
        case "handle":
            for boundary in _WORD_BOUNDARY_IN_HANDLE.finditer(text, start + 1, end):
                yield *boundary.span(), " "
        case "hyphen":
            yield start, end, "" if text[end].islower() else "-"
        case "newline" if _is_hard_wrap(text, start, end):
            yield start, end, " "
        case "invisible":
            separates_words = "\u200b" in match[0] and text[end : end + 1].isupper()
            yield start, end, " " if separates_words else ""
        case "composed":
            yield start, end, unicodedata.normalize("NFKC", match[0])


def _find_artifacts(text: str) -> Iterator[re.Match[str]]:
    """Yield the matches of `_ARTIFACT`, which is tried only in the words that contain a trigger."""
    position = 0
    while trigger := _TRIGGER.search(text, position):
        word_end = max(trigger.start() - 1, position)  # One space may separate a word from its trigger.
        word_start = max(text.rfind(" ", position, word_end), position)
        for start in range(word_start, trigger.end()):
            if match := _ARTIFACT.match(text, start):
                yield match
                position = match.end()
                break
        else:
            position = trigger.end()


def clean_text(source: str, given_spans: Sequence[Span] = ()) -> CleanText:
    """Remove markup, addresses and typographic artefacts. Markup and addresses that contain a given span remain."""
    given_spans = sorted(given_spans)
    max_given_ends = list(accumulate((end for _, end in given_spans), max))

    def has_given_edge(start: int, end: int) -> bool:
        index = bisect_left(given_spans, (end,))
        return index > 0 and max_given_ends[index - 1] > start and given_spans[index - 1][0] >= start

    result = CleanText("")
    segments = []
    source_position = 0
    length = 0
    source_handles = []
    for match in _find_artifacts(source):
        if match.lastgroup in ("element", "tag", "address") and has_given_edge(*match.span()):
            continue
        if match.lastgroup == "handle":
            source_handles.append(match.span("handle"))
        for start, end, replacement in _generate_replacements(source, match):
            segments += [source[source_position:start], replacement]
            length += start - source_position + len(replacement)
            source_position = end
            result._source_spans.append((start, end))
            result._spans.append((length - len(replacement), length))
    text = "".join([*segments, source[source_position:]])
    result.text = (
        text if text.isascii() else _EQUIVALENT_CHARACTERS.sub(lambda match: _PLAIN_CHARACTERS[match[0]], text)
    )
    result.handles = [result.from_source_span(*span) for span in source_handles]
    return result
