"""A snapshot's manifest."""

from datetime import date
from typing import Any

import orjson
from pydantic import BaseModel, Field, ValidationError

from wikilinker.config import BuildConfig
from wikilinker.errors import WikilinkerError, format_validation_error

FORMAT_VERSION = 2


class StoredModel(BaseModel, frozen=True, validate_by_name=True, serialize_by_alias=True):
    """A model that is stored as JSON. A field's alias is its stored name, which must not change."""

    def to_json_value(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class FileEntry(StoredModel, frozen=True):
    size: int
    sha256: str


class GateScore(StoredModel, frozen=True):
    accuracy: float = Field(alias="value")
    mention_count: int = Field(alias="mentions")
    corpus_digest: str = Field(alias="documents")


class Manifest(StoredModel, frozen=True):
    format: int = FORMAT_VERSION
    id: str
    parent: str | None  # The snapshot that was current when this one was published
    restored: str | None = None  # The snapshot that a rollback copied, to combine it with newer custom entities
    created: str
    package_version: str = Field(alias="wikilinker")
    wiki: dict[str, str]
    watermark: date = Field(alias="data_reaches")
    gaps: list[date]
    sources: list[dict[str, Any]]
    config: BuildConfig = Field(alias="settings")
    spacy_model: dict[str, str] | None
    counts: dict[str, int]
    dropped: dict[str, int]
    seconds: dict[str, float]
    stages: dict[str, dict[str, Any]]  # A summary of each output's metadata, by its directory name
    scores: dict[str, GateScore]
    declines: dict[str, float] = {}  # How far each measure of the gate is below its highest value
    overruled_checks: str | None = Field(alias="overruled")
    files: dict[str, FileEntry] = {}


class CorruptManifestError(WikilinkerError):
    """A manifest is missing or can't be parsed."""


def create_corrupt_manifest_error(snapshot_id: str, cause: str) -> CorruptManifestError:
    return CorruptManifestError(
        f"The manifest of snapshot {snapshot_id} is corrupt ({cause}). `wikilinker build` repairs a home, and so does "
        "`wikilinker sync` from an intact copy."
    )


def parse_manifest(content: bytes, snapshot_id: str) -> Manifest:
    try:
        stored = orjson.loads(content)
        if stored["format"] > FORMAT_VERSION:
            raise WikilinkerError(
                f"Snapshot {snapshot_id} has format {stored['format']}, but this wikilinker reads formats up to "
                f"{FORMAT_VERSION}. Upgrade wikilinker."
            )
        return Manifest(**stored)
    except (ValueError, LookupError, TypeError) as error:
        cause = format_validation_error(error) if isinstance(error, ValidationError) else error
        raise create_corrupt_manifest_error(snapshot_id, str(cause)) from None
