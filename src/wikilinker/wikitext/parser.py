"""Parsing one page's wikitext into plain text and links."""

import re
from dataclasses import dataclass, field
from itertools import accumulate
from urllib.parse import unquote

from wikilinker.wikitext import markup
from wikilinker.wikitext.markup import LEAD_END_MARKER, REMOVAL_MARKER
from wikilinker.wikitext.site_info import CATEGORY_NAMESPACE, FILE_NAMESPACE, LANGUAGE_PREFIX, SiteInfo
from wikilinker.wikitext.templates import TemplateRemover
from wikilinker.wikitext.titles import decode_entities, parse_title

_ANCHOR_MARKER = "\x01"  # Delimits each anchor until the text is final
_WHITESPACE = " \t\n" + REMOVAL_MARKER
_INVISIBLE_NAMESPACES = (CATEGORY_NAMESPACE, FILE_NAMESPACE, LANGUAGE_PREFIX)
_MAX_BOLD_OFFSET = 2000
_BOLD = re.compile(r"'''(?!')(.{1,200}?)'''")
_MEDIA_TARGET = r"[^\[\]|:\n]{1,30}+:[^\[\]|\n]{1,250}\.(?:jpe?g|png|svg|gif|tiff?|ogg|ogv|webm) *(?=\|)"
_CAPTION = r"((?:[^\[\]]++|\[(?!\[)|\](?!\])|\[\[(?:[^\[\]]++|\[(?!\[)|\](?!\]))*+\]\])*+)\]\]+"


@dataclass
class ParsedPage:
    """Link n has `anchors[n]` and `targets[n]`. The first `len(starts)` links are in `text`.

    The other links are auxiliary: they are in infoboxes, footnotes or captions.
    """

    text: str = ""
    targets: list[str] = field(default_factory=list)
    anchors: list[str] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)
    lead_end: int = 0
    bold: str = ""
    infobox: str = ""
    categories: list[str] = field(default_factory=list)
    is_disambiguation: bool = False


class PageParser:
    def __init__(self, site_info: SiteInfo) -> None:
        self.site_info = site_info
        file_prefixes = (prefix for prefix, namespace in site_info.prefixes.items() if namespace == FILE_NAMESPACE)
        file_target = rf" *(?:{'|'.join(map(re.escape, file_prefixes))}) *:|(?!media){_MEDIA_TARGET}"
        self._file_link = re.compile(rf"\[\[(?=[^\[\]|:]{{1,30}}+:)(?:{file_target}){_CAPTION}", re.I)

    def parse_page(self, wikitext: str) -> ParsedPage:
        page = ParsedPage()
        auxiliary_texts: list[str] = []
        templates = TemplateRemover(auxiliary_texts)
        for character in (_ANCHOR_MARKER, REMOVAL_MARKER, LEAD_END_MARKER, "\r"):
            wikitext = wikitext.replace(character, "")
        text = templates.remove_templates(markup.remove_tags(markup.remove_extensions(wikitext, auxiliary_texts)))
        page.infobox = templates.infobox
        page.is_disambiguation = templates.is_disambiguation or "__DISAMBIG__" in text
        text = markup.remove_layout(self._remove_file_links(text, auxiliary_texts))
        if bold := _BOLD.search(text.partition(LEAD_END_MARKER)[0][:_MAX_BOLD_OFFSET]):
            page.bold = self._render_links(bold[1], ParsedPage()).replace(_ANCHOR_MARKER, "")

        lead, _, body = self._render_links(text, page).partition(LEAD_END_MARKER)
        # Segments at odd indices are anchors.
        segments = (lead.rstrip(" ") + body if lead else body.lstrip()).split(_ANCHOR_MARKER)
        page.text = "".join(segments)
        page.lead_end = len(lead.replace(_ANCHOR_MARKER, "").rstrip())
        page.anchors = segments[1::2]
        page.starts = list(accumulate(map(len, segments)))[:-1:2]
        if auxiliary_texts:
            page.anchors += self._parse_auxiliary_links("\n".join(auxiliary_texts), page)
        _strip_anchors(page)
        return page

    def _parse_auxiliary_links(self, text: str, page: ParsedPage) -> list[str]:
        """Return the anchors in footnotes, templates and captions, which may be nested. Targets are added to `page`."""
        template_bodies: list[str] = []
        text = TemplateRemover(template_bodies).remove_templates(markup.remove_tags(text))
        captions: list[str] = []
        text = self._remove_file_links("\n".join([text, *template_bodies]), captions)
        return self._render_links("\n".join([text, *captions]), page).split(_ANCHOR_MARKER)[1::2]

    def _remove_file_links(self, text: str, captions: list[str]) -> str:
        """Remove images from `text`, and append their captions to `captions` if they contain links."""
        segments = self._file_link.split(text)
        captions.extend(caption for caption in segments[1::2] if "[[" in caption)
        return "".join(segments[::2])

    def _render_links(self, text: str, page: ParsedPage) -> str:
        """Return the displayed text with each anchor between markers. Targets and categories are added to `page`."""
        prefix, *segments = markup.remove_emphasis(text).split("[[")
        output = [prefix.replace("]]", "")]
        has_invalid_link = False  # Closing brackets are displayed only after the opening brackets of an invalid link.
        site_info = self.site_info
        match_trail = site_info.link_trail.match
        for segment in segments:
            link, closing_brackets, suffix = segment.partition("]]")
            target, pipe, label = link.partition("|")
            parsed_title = parse_title(target.replace(REMOVAL_MARKER, ""), site_info)
            if not parsed_title or not closing_brackets or (pipe and not label):
                is_file = parsed_title and parsed_title[0] == FILE_NAMESPACE
                output.append(segment.partition("\n")[2] if is_file else "[[" + segment)
                has_invalid_link = True
                continue
            if not has_invalid_link:
                suffix = suffix.replace("]]", "")
            namespace, title = parsed_title
            if namespace in _INVISIBLE_NAMESPACES and not target.lstrip().startswith(":"):
                if namespace == CATEGORY_NAMESPACE:
                    page.categories.append(title)
                output.append(suffix)
                continue
            if not label.strip(REMOVAL_MARKER):  # The label is absent, or consisted of templates.
                label = unquote(target).replace(_ANCHOR_MARKER, "") if "%" in target else target
                label = label.lstrip().removeprefix(":")
            elif "[" in label and suffix.startswith("]"):
                label += "]"
                suffix = suffix[1:]
            if namespace or not title:
                output.append(label + suffix)
                continue
            if trail := match_trail(suffix):
                label += trail[0]
                suffix = suffix[trail.end() :]
            anchor = label.strip(_WHITESPACE)
            if len(anchor) != len(label):
                output.append(label[: len(label) - len(label.lstrip(_WHITESPACE))])
                suffix = label[len(label.rstrip(_WHITESPACE)) :] + suffix
            page.targets.append(title)
            output.append(_ANCHOR_MARKER + anchor.replace("\n", " ") + _ANCHOR_MARKER + suffix)
        text = decode_entities("".join(output).replace(REMOVAL_MARKER, "")).replace("\t", " ")
        return "\n".join(filter(None, [_collapse_spaces(line) for line in text.split("\n") if line]))


def _collapse_spaces(line: str) -> str:
    while "  " in line:
        line = line.replace("  ", " ")
    return line.strip(" ")


def _strip_anchors(page: ParsedPage) -> None:
    """Strip the white space that character references left around anchors, and drop links with an empty anchor."""
    stripped_anchors = [anchor.strip() for anchor in page.anchors]
    if stripped_anchors != page.anchors or not all(stripped_anchors):
        page.starts = [
            start + len(anchor) - len(anchor.lstrip())
            for start, anchor in zip(page.starts, page.anchors, strict=False)
            if anchor.strip()
        ]
        page.targets = [target for target, anchor in zip(page.targets, stripped_anchors, strict=True) if anchor]
        page.anchors = list(filter(None, stripped_anchors))
