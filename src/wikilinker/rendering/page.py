"""The page that displays linked text, served with a form or written as a file. It loads no external resources."""

import base64
import hashlib
from importlib.resources import files

import orjson

from wikilinker.linking.schema import OutputItem
from wikilinker.rendering.templates import render_template

_DOCUMENTS_MARKER = "<!-- documents -->"  # In page.html


def render_page_frame(is_interactive: bool) -> tuple[str, str]:
    """Return `(head, tail)`: the HTML before and after the embedded documents. `is_interactive` shows the form."""
    script = files(__package__).joinpath("page.js").read_text("utf-8")
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = render_template("rendering/page.html", is_interactive=is_interactive, script=script, script_hash=script_hash)
    head, tail = page.split(_DOCUMENTS_MARKER)
    return head, tail


def embed_document(text: str, result: OutputItem) -> str:
    """Return a <script> element with `text` and `result` as JSON. "<" is escaped, so no text can close the element."""
    payload = orjson.dumps({"text": text, "answer": result}).decode().replace("<", "\\u003c")
    return f'<script type="application/json" class="linked">{payload}</script>\n'
