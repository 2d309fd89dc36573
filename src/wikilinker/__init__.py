"""Link the names in a text to Wikipedia articles."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wikilinker.config import Method
    from wikilinker.errors import WikilinkerError
    from wikilinker.linking.linker import Linker
    from wikilinker.linking.schema import Candidate, Document, Link, Mention, Result, to_dataframe

__all__ = ["Candidate", "Document", "Link", "Linker", "Mention", "Method", "Result", "WikilinkerError", "to_dataframe"]

_MODULES_BY_NAME = {"Linker": "linking.linker", "Method": "config", "WikilinkerError": "errors"}


def __getattr__(name: str) -> Any:
    """Import public names lazily, so that `--help` and worker processes load only the modules that they use."""
    if name not in __all__:
        raise AttributeError(f"module 'wikilinker' has no attribute {name!r}")
    return getattr(import_module(f"wikilinker.{_MODULES_BY_NAME.get(name, 'linking.schema')}"), name)
