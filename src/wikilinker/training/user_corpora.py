"""The user's labelled documents, which the home keeps for later trainings."""

from pathlib import Path

from wikilinker.corpora.labels import LabelledDocument
from wikilinker.corpora.reader import read_corpus
from wikilinker.errors import WikilinkerError
from wikilinker.snapshots.home import Home
from wikilinker.utils.filesystem import write_atomically
from wikilinker.utils.hashing import compute_digest
from wikilinker.utils.records import encode_json_lines


def write_corpus(path: Path, documents: list[LabelledDocument]) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(encode_json_lines(documents))


def _get_corpus_path(home: Home, corpus_digest: str) -> Path:
    return home.corpora_directory / f"{corpus_digest}.jsonl"


def store_user_corpora(home: Home, paths: list[str]) -> str | None:
    """Copy the corpora at `paths` into `home` for this and later trainings. Return their digest, or None if empty."""
    documents = [document for path in paths for document in read_corpus(Path(path))]
    if not documents:
        return None
    corpus_digest = compute_digest(documents)
    write_corpus(_get_corpus_path(home, corpus_digest), documents)
    return corpus_digest


def read_user_corpus(home: Home, corpus_digest: str | None) -> list[LabelledDocument]:
    if not corpus_digest:
        return []
    if not (path := _get_corpus_path(home, corpus_digest)).exists():
        raise WikilinkerError(
            "The models were trained on a corpus that this home lacks. Run `wikilinker train` with --corpus or "
            "--no-corpus."
        )
    return read_corpus(path)
