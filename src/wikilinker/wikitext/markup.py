"""Markup other than links and templates: comments, tags, tables, lists, headings and emphasis.

Every pattern runs in linear time, also on unclosed markup.
"""

import re

# Control characters can't occur in a dump's XML, so they can mark positions in the text.
REMOVAL_MARKER = "\x02"  # Replaces removed markup. It is not displayed, but ends a link trail.
LEAD_END_MARKER = "\x03"

_LITERAL_TAGS = ("nowiki", "pre")
_AUXILIARY_TAGS = ("ref", "references", "gallery", "imagemap", "indicator")
_HIDDEN_TAGS = (
    "includeonly math chem ce timeline score hiero graph syntaxhighlight source templatedata templatestyles inputbox "
    "categorytree mapframe maplink charinsert section script style"
).split()
_EXTENSION_TAG = re.compile(
    rf"<(?:!--|({'|'.join([*_LITERAL_TAGS, *_AUXILIARY_TAGS, *_HIDDEN_TAGS])})(?=[\s/>])([^<>]*+)>)", re.I
)
_CLOSING_TAGS = {name: re.compile(rf"</{name}\s*>", re.I) for name in (*_LITERAL_TAGS, *_AUXILIARY_TAGS, *_HIDDEN_TAGS)}
_ENTITY_OR_MARKUP = re.compile(r"&#?\w{1,30};|([\[\]{}<>|'*#:;=_!-])")
_UNPARSED = re.compile(r"<!--.*?(?:-->|\Z)|<nowiki>.*?(?:</nowiki>|\Z)", re.S)

_BLOCK_TAGS = "br|p|div|li|ul|ol|dl|dd|dt|tr|td|th|table|caption|blockquote|center|hr|h[1-6]|poem"
_INLINE_TAGS = (
    "a|b|i|u|s|em|strong|span|font|small|big|sub|sup|code|tt|var|kbd|samp|cite|abbr|del|ins|strike|q|dfn|mark|bdi|bdo|"
    "time|data|wbr|ruby|rb|rp|rt|tbody|thead|tfoot|noinclude|onlyinclude|translate|"
    + "|".join([*_LITERAL_TAGS, *_AUXILIARY_TAGS, *_HIDDEN_TAGS])
)
_BLOCK_TAG = re.compile(rf"</?(?:{_BLOCK_TAGS})(?=[\s/>])[^<>]*+>", re.I)
_INLINE_TAG = re.compile(rf"</?(?:{_INLINE_TAGS})(?=[\s/>])[^<>]*+>", re.I)
_MALFORMED_REF = re.compile(r"""</?ref\b(?: *name *= *(?:"[^"\n]{0,100}"|[^\s{}]{0,100}))?/?""")

_TABLE_LINE = re.compile(r"\n[ \t:\x02]*+(\{\||\|\}|\|-|\|\+|\||!)(.*)")
_CELL_ATTRIBUTES = re.compile(r"[^|\[\]]*+\|")
_HEADING = re.compile(r"\n(=.*=)[ \t\x02]*+(?=\n)")
_LIST_PREFIX = re.compile(r"\n(?:[*#:;]+|-{4,})")
_EMPHASIS = re.compile(r"''+")
_POSSESSIVE = re.compile(r"''(?<!''')([^'\n]++)'''s\b")
_ELISION = re.compile(r"'''(?<=\b\w''')([^'\n]++)''(?!')")
_BEHAVIOR_SWITCH = re.compile(r"__[A-Z]{3,30}__")
_EXTERNAL_LINK = re.compile(
    r"\[(?:https?://|ftp://|//|mailto:|news:|irc://)[^\s\[\]<>]*+[ \t]*+((?:[^\[\]\n]++|\[\[[^\[\]\n]*+\]\])*+)\]"
)
_EMPTY_PARENTHESES = re.compile(r"\((?:[ \x02]*+[;,])++[ \x02]*+(\))?|\([ \x02]++(\))")


def remove_extensions(text: str, auxiliary_texts: list[str]) -> str:
    """Remove comments and extension tags as MediaWiki does. Footnotes with links are added to `auxiliary_texts`."""
    output = []
    position = 0
    unclosed_tags = set()
    while match := _EXTENSION_TAG.search(text, position):
        output.append(text[position : match.start()])
        position = match.end()
        if not match[1]:
            end = text.find("-->", position)
            position = len(text) if end < 0 else end + 3
            continue
        name = match[1].lower()
        output.append(REMOVAL_MARKER)
        if match[2].endswith("/") or name in unclosed_tags:
            continue
        if not (closing_tag := _CLOSING_TAGS[name].search(text, position)):
            unclosed_tags.add(name)
            continue
        body = text[position : closing_tag.start()]
        position = closing_tag.end()
        if name in _LITERAL_TAGS:
            output.append(_ENTITY_OR_MARKUP.sub(_escape_markup, body))
        elif name in _AUXILIARY_TAGS and "[[" in body:
            auxiliary_texts.append(_UNPARSED.sub("", body))
    output.append(text[position:])
    return "".join(output)


def _escape_markup(match: re.Match[str]) -> str:
    return f"&#{ord(match[1])};" if match[1] else match[0]


def remove_tags(text: str) -> str:
    return _MALFORMED_REF.sub("", _INLINE_TAG.sub(REMOVAL_MARKER, _BLOCK_TAG.sub(" ", text)))


def remove_emphasis(text: str) -> str:
    """Remove bold and italic quotes. One of four quotes is an apostrophe, and so is one of three next to italics."""
    text = text.replace("'''''", REMOVAL_MARKER).replace("''''", "&#39;'''")
    if "'''s" in text:
        text = _POSSESSIVE.sub(rf"{REMOVAL_MARKER}\1&#39;s", text)
    return _EMPHASIS.sub(REMOVAL_MARKER, _ELISION.sub(rf"&#39;\1{REMOVAL_MARKER}", text))


def remove_layout(text: str) -> str:
    """Remove the markup of tables, headings, lists and external links, and keep their text."""
    text = _TABLE_LINE.sub(_extract_cell_texts, f"\n{text}\n")
    if first_heading := _HEADING.search(text):
        body = _HEADING.sub(lambda heading: "\n" + heading[1].strip("="), text[first_heading.start() :])
        text = text[: first_heading.start()] + LEAD_END_MARKER + body
    text = _EXTERNAL_LINK.sub(r"\1", _BEHAVIOR_SWITCH.sub("", _LIST_PREFIX.sub("\n", text)))
    return _EMPTY_PARENTHESES.sub(lambda match: "" if match[1] or match[2] else "(", text)


def _extract_cell_texts(line: re.Match[str]) -> str:
    prefix, content = line.groups()
    if prefix in ("{|", "|-"):
        return "\n"
    cells = (content.replace("!!", "||") if prefix == "!" else content).split("||")
    texts = (cell[attributes.end() :] if (attributes := _CELL_ATTRIBUTES.match(cell)) else cell for cell in cells)
    return "\n" + " ".join(texts)
