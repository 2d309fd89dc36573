"""Cluster ids for mentions that have no concept."""

from wikilinker.linking.surface_forms import SurfaceForm
from wikilinker.text.names import remove_stop_words, tokenize_name
from wikilinker.utils.hashing import compute_digest


def compute_nil_cluster(form: SurfaceForm) -> str:
    """Return an id that is equal for mentions with the same expanded name, in any document."""
    tokens = remove_stop_words(tokenize_name(form.expanded_text))
    return "NIL-" + compute_digest(tokens or form.expanded_text, None)
