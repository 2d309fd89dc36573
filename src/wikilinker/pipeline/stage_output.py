"""The base classes of stage outputs and their metadata."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field

from wikilinker.snapshots.manifest import StoredModel
from wikilinker.utils.filesystem import read_json

METADATA_FILE = "stage.json"  # It is written last, so it marks an output as complete.


class StageMetadata(StoredModel, frozen=True):
    """The content of an output's metadata file. The stage cache sets these fields, and subclasses add their own."""

    key: str = ""  # Identifies the output's content
    input_digest: str = Field(default="", alias="inputs")
    code_version: int = 1  # Of the code that built the output, or the output that it was updated from
    is_updated: bool = Field(default=False, alias="patched")  # Whether a refresh derived it from an earlier output

    fields_omitted_from_summary: ClassVar[set[str]] = set()

    def summarize_fields(self) -> dict[str, Any]:
        """Return this output's entry in the manifest."""
        return self.model_dump(mode="json", exclude={"input_digest", *self.fields_omitted_from_summary})


@dataclass(frozen=True)
class StageOutput[M: StageMetadata]:
    """An immutable directory that one stage wrote. Each artefact's subclass declares its files and metadata."""

    directory: Path
    elapsed_seconds: float | None = None  # None unless this run computed the output

    name: ClassVar[str]  # Of the directory in a snapshot
    version: ClassVar[int] = 1  # Increment it when a code change alters the output for the same inputs.
    metadata_type: ClassVar[type[StageMetadata]] = StageMetadata

    @classmethod
    def from_directories(cls, directories: Mapping[str, Path]) -> Self:
        return cls(directories[cls.name])

    @cached_property
    def metadata(self) -> M:
        return self.metadata_type(**read_json(self.directory / METADATA_FILE))  # type: ignore[return-value]

    @property
    def key(self) -> str:
        return self.metadata.key

    @property
    def is_outdated(self) -> bool:
        return self.metadata.code_version != self.version

    @property
    def is_cached(self) -> bool:
        return self.elapsed_seconds is None


def collect_directories(*outputs: StageOutput[Any]) -> dict[str, Path]:
    return {output.name: output.directory for output in outputs}
