"""spaCy models: downloaded on first use, cached, and shared between threads."""

import asyncio
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel

from wikilinker.config import DISABLED
from wikilinker.errors import WikilinkerError
from wikilinker.utils.filesystem import acquire_file_lock, get_cache_directory, read_json, write_atomically
from wikilinker.utils.progress import logger

if TYPE_CHECKING:
    from spacy.tokens import Doc

_MODEL_VERSIONS = ">=3.8,<3.9"
_MAX_CACHED_WORDS = 20_000  # Later words are freed after each call, which bounds the vocabulary's memory.
_NEWS_MODEL_LANGUAGES = "ca da de el es fi fr hr it lt mk nb nl pl pt ro sl sv".split()
_COMPONENTS_BY_LAYER = {
    "entities": {"ner", "entity_ruler"},
    "syntax": {"tok2vec", "tagger", "morphologizer", "parser", "attribute_ruler"},
}


class ModelNotFoundError(WikilinkerError):
    pass


class SpacyModel(BaseModel):
    name: str
    version: str


def _get_default_model_name(language: str) -> str:
    if language in ("en", "simple"):
        return "en_core_web_sm"
    return f"{language}_core_news_sm" if language in _NEWS_MODEL_LANGUAGES else DISABLED


def select_spacy_model(language: str, requested_name: str | None) -> SpacyModel | None:
    """Return the requested model, or else the default model of `language`, or None if there is none."""
    name = requested_name or _get_default_model_name(language)
    if name == DISABLED:
        return None
    try:
        return SpacyModel(name=name, version=read_json(locate(name) / "meta.json")["version"])
    except ModelNotFoundError:
        if requested_name:
            raise
        logger.info("There is no spaCy model for %r, so nothing is parsed.", language)
        return None


def locate(name: str) -> Path:
    """Return the directory of the model `name`: a path, an installed package, or a download from conda-forge."""
    if not name.isidentifier():
        if not (Path(name) / "meta.json").is_file():
            raise ModelNotFoundError(f"{name} is not the directory of a spaCy model.")
        return Path(name)
    if (package := find_spec(name)) and package.origin:
        directory = Path(package.origin).parent
    elif not (directory := get_cache_directory() / "spacy" / name).exists():
        # The download runs in its own thread, since the caller's thread may already run an event loop.
        with acquire_file_lock(directory.with_suffix(".lock")), ThreadPoolExecutor(1) as thread:
            if not directory.exists():
                thread.submit(asyncio.run, _download_model(name, directory)).result()
    if not (config_path := next(directory.rglob("config.cfg"), None)):
        raise ModelNotFoundError(f"{directory} contains no spaCy model.")
    return config_path.parent


async def _download_model(name: str, directory: Path) -> None:
    import rattler
    from rattler.package_streaming import download_and_extract

    try:
        specifications = [f"spacy-model-{name} {_MODEL_VERSIONS}"]
        results = await rattler.Gateway().query(["conda-forge"], ["noarch"], specifications, recursive=False)
        if packages := [package for result in results for package in result]:
            logger.info("Downloading the spaCy model %s from conda-forge", name)
            newest = max(packages, key=lambda package: package.version)
            with write_atomically(directory) as temporary_path:
                await download_and_extract(rattler.Client(), newest.url, temporary_path, newest.sha256)
    except Exception as error:  # rattler's exceptions share no base class.
        raise WikilinkerError(
            f"Could not download the spaCy model {name} from conda-forge ({error}). Install it with pip, or set "
            "--spacy-model to a model's directory or 'none'."
        ) from None
    if not packages:
        raise ModelNotFoundError(
            f"The spaCy model {name} is neither installed nor on conda-forge. Install it with pip."
        )


class Pipeline:
    def __init__(self, name: str) -> None:
        import spacy

        with warnings.catch_warnings(action="ignore"):
            self._nlp = spacy.load(locate(name), exclude=["lemmatizer", "senter"])
        self._lock = threading.Lock()

    def _list_unused_components(self, layers: Sequence[str]) -> list[str]:
        required = {component for layer in layers for component in _COMPONENTS_BY_LAYER[layer]} | {"transformer"}
        if "tok2vec" in self._nlp.pipe_names and required & set(self._nlp.get_pipe("tok2vec").listener_map):  # type: ignore[attr-defined]
            required.add("tok2vec")
        return [name for name in self._nlp.pipe_names if name not in required]

    def annotate_texts[T](
        self, texts: Sequence[str], layers: Sequence[str], extract: Callable[[int, Doc], T]
    ) -> list[T]:
        """Return `extract(text_index, doc)` for each text. It must not retain `doc`, whose strings may be freed."""
        unused_components = self._list_unused_components(layers)
        with self._lock, self._nlp.memory_zone() if len(self._nlp.vocab) > _MAX_CACHED_WORDS else nullcontext():
            docs = self._nlp.pipe(texts, disable=unused_components, batch_size=32)
            return [extract(index, doc) for index, doc in enumerate(docs)]


_load_lock = threading.Lock()
_load_cached_pipeline = cache(Pipeline)


def load_pipeline(name: str) -> Pipeline:
    with _load_lock:
        return _load_cached_pipeline(name)
