"""Removing templates. Those that contribute words to a sentence are replaced by those words."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import mwparserfromhell
from mwparserfromhell.nodes import Template

from wikilinker.wikitext.markup import REMOVAL_MARKER

MAX_DEPTH = 40  # MediaWiki's own limit
MAX_PARSED_CHARACTERS = (
    4000  # mwparserfromhell is quadratic on unclosed markup, so it parses only short, balanced templates
)

_LINK = re.compile(r"\[\[[^\[\]]*+\]\]")
_MARKUP = re.compile(r"[\[<{]|\|\s*+(?:\d++|text)\s*+=")
_PARAMETER_REFERENCE = re.compile(r"\{\{\{[^{}]*\}\}\}")
_DISAMBIGUATION = re.compile(
    r"(?!r |redirect|italic |.*needed)(?:.* )?disambiguation(?: cleanup| page)?|(?:tla|geo|hn|road|number|school)?"
    r"(?:disambig|disamb|dis|dab)(?:-cleanup)?|[234]cc|begriffsklärung|homonymie|desambiguación|desambiguação|"
    r"disambigua|ujednoznacznienie|неоднозначность|многозначность|пояснение|αποσαφήνιση|توضيح|消歧义|消歧義|aimai"
)
_MONTHS = "January February March April May June July August September October November December".split()
_RANGE_SEPARATORS = {
    "-": "–",
    "–": "–",
    "to": " to ",
    "to(-)": " to ",
    "and": " and ",
    "or": " or ",
    "x": " × ",
    "by": " by ",
}

type Renderer = Callable[[list[str]], str]


def _render_measurement(arguments: list[str]) -> str:
    amount, *remaining = arguments
    while len(remaining) > 2 and remaining[0] in _RANGE_SEPARATORS:
        amount += _RANGE_SEPARATORS[remaining[0]] + remaining[1]
        remaining = remaining[2:]
    has_two_units = len(remaining) > 2 and remaining[1].replace(".", "").isdigit() and remaining[2].isalpha()
    return " ".join([amount, *remaining[: 3 if has_two_units else 1]])  # As in "6 ft 2 in"


def _render_date(arguments: list[str]) -> str:
    if len(arguments) > 1 and arguments[1].isdecimal() and len(arguments[1]) < 3 and 1 <= int(arguments[1]) <= 12:
        return " ".join([*arguments[2:3], _MONTHS[int(arguments[1]) - 1], arguments[0]])
    return arguments[0]


def _assign_renderer(renderer: Renderer, names: str) -> dict[str, Renderer]:
    return dict.fromkeys(names.split(","), renderer)


_RENDERERS: dict[str, Renderer] = {
    **_assign_renderer(
        lambda arguments: arguments[0],
        "nowrap,nobr,nobreak,small,smaller,big,larger,sic,em,strong,abbr,tooltip,unicode,iast,ipa,math,mvar,var,code,sub,"
        "sup,nihongo,nihongo2,nihongo foot,sc,smallcaps,small caps,noitalic,nobold,nts,val,flag,flagcountry,flagu,"
        "flagathlete,ill,interlanguage link,quote,cquote,blockquote,quotation,polytonic,not a typo,typo,proper name,"
        "anchor text,vanchor,visible anchor,keypress,gloss,linktext,center,formatnum,citation needed span",
    ),
    **_assign_renderer(
        lambda arguments: arguments[-1], "lang,langx,transl,translit,transliteration,script,sort,color,resize,rtl-lang"
    ),
    **_assign_renderer(_render_measurement, "convert,cvt"),
    **_assign_renderer(
        _render_date, "birth date,death date,birth date and age,death date and age,start date,end date,dts,date"
    ),
    **_assign_renderer(lambda arguments: " ".join(arguments[:2]), "sortname"),
    **_assign_renderer(
        lambda arguments: " ".join([*arguments[:-2], "/".join(["1", *arguments][-2:])]), "frac,sfrac,fraction"
    ),
    **_assign_renderer("".join, "chem"),
    **_assign_renderer(lambda arguments: f"c. {arguments[0]}", "circa,c."),
    **_assign_renderer(lambda arguments: f"${arguments[0]}", "us$,usd"),
    "as of": lambda arguments: f"As of {_render_date(arguments)}",
    "uss": lambda arguments: f"USS {arguments[0]}",
    "hms": lambda arguments: f"HMS {arguments[0]}",
    "ship": lambda arguments: " ".join(arguments[:2]),
}
_SYMBOLS = {
    "nbsp": "&nbsp;", "spaces": " ", "'": "&#39;", "'s": "&#39;s", "' \"": "&#39;\"", "!": "|", "=": "=", "ndash": "–",
    "mdash": "—", "snd": " – ", "spnd": " – ", "spaced ndash": " – ", "·": " · ", "dot": " · ", "okina": "ʻ",
}  # fmt: skip


class _TemplateInfo(NamedTuple):
    symbol: str | None
    renderer: Renderer | None
    infobox: str
    is_disambiguation: bool


@lru_cache(1 << 14)
def _classify_template(raw_name: str) -> _TemplateInfo:
    name = raw_name.replace("_", " ").replace(REMOVAL_MARKER, "").strip().lower().removeprefix("template:")
    is_infobox = "infobox" in name or name.endswith(("taxobox", "speciesbox"))
    renderer = _RENDERERS.get("lang" if name.startswith("lang-") else name)
    return _TemplateInfo(
        _SYMBOLS.get(name), renderer, name if is_infobox else "", bool(_DISAMBIGUATION.fullmatch(name))
    )


@dataclass
class TemplateRemover:
    """Removes one page's templates in a single pass. Removed text that contains links goes to `auxiliary_texts`."""

    auxiliary_texts: list[str]
    infobox: str = ""  # The name of the first infobox
    is_disambiguation: bool = False

    def remove_templates(self, text: str) -> str:
        if "{{{" in text:
            text = _PARAMETER_REFERENCE.sub("", text)
        prefix, *segments = text.split("{{")
        output = [prefix.replace("}}", "")]
        open_templates = []  # For each unclosed template, the index in `output` at which its body starts
        for segment in segments:
            open_templates.append(len(output))
            *body_endings, suffix = segment.split("}}")
            for body_ending in body_endings:
                if open_templates:
                    start = open_templates.pop()
                    body = "".join(output[start:]) + body_ending
                    output[start:] = [self._render_template(body, len(open_templates))]
                else:
                    output.append(body_ending)
            output.append(suffix)
        return "".join(output)

    def _render_template(self, body: str, depth: int) -> str:
        if body[9:10] == ":" and body[:9].lower() == "formatnum":
            body = body.replace(":", "|", 1)
        symbol, renderer, infobox, is_disambiguation = _classify_template(body[:100].partition("|")[0])
        if symbol:
            return symbol
        if renderer and depth < MAX_DEPTH and (arguments := _parse_arguments(body)):
            rendered = renderer(arguments)
            self.auxiliary_texts += [link for link in _LINK.findall(body) if link not in rendered]
            return rendered
        self.infobox = self.infobox or infobox
        self.is_disambiguation |= is_disambiguation
        if "[[" in body:
            self.auxiliary_texts.append(body)
        return REMOVAL_MARKER


def _parse_arguments(body: str) -> list[str]:
    """Return the template's non-empty positional arguments and its `text` argument."""
    if not _MARKUP.search(body):  # Fast path for templates without nested markup
        return [value for argument in body.split("|")[1:] if (value := argument.strip()) and "=" not in value]
    if (
        len(body) > MAX_PARSED_CHARACTERS
        or body.count("[") != body.count("]")
        or body.count("<") + body.count("{") > 20
    ):
        return []
    template = mwparserfromhell.parse("{{" + body + "}}", skip_style_tags=True).nodes[0]
    if not isinstance(template, Template):
        return []
    values = (
        str(parameter.value).strip()
        for parameter in template.params
        if str(parameter.name).strip().isdigit() or parameter.name == "text"
    )
    return [value for value in values if value]
