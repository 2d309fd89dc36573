"""The settings for building and for linking. Field names are flags, flow parameters and manifest keys."""

import os
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ByteSize, ConfigDict, Field, TypeAdapter, ValidationError, field_validator

from wikilinker.entity_types import TYPE_NAMES, normalize_entity_type
from wikilinker.errors import WikilinkerError, format_validation_error

WIKIMEDIA_DUMP_SITE = "https://dumps.wikimedia.org"
DEFAULT_KEEP_DAYS = 7
DEFAULT_MAX_AGE_DAYS = 7
DISABLED = "none"  # The value that disables an optional source or schedule

Stage = Literal["download", "extract", "statistics", "types", "index", "topics", "context", "ranker", "publish"]
STAGES: tuple[Stage, ...] = get_args(Stage)

_MIN_MEMORY_BYTES = 2e9
_FLOW_MEMORY_BYTES = 1.6e9  # The flow's process and its Prefect server
_WORKER_MEMORY_BYTES = 1.1e9


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @classmethod
    def validate_values(cls, **values: Any) -> Self:
        """Construct the settings from user input. An invalid value raises a WikilinkerError that names its field."""
        try:
            return cls(**values)
        except ValidationError as error:
            raise WikilinkerError(format_validation_error(error)) from None

    def replace_fields(self, **changes: Any) -> Self:
        return self.validate_values(**self.model_dump() | changes)


class BuildConfig(Settings):
    """The sources and model settings of a linker. An unset field keeps the value that the home has recorded."""

    wiki: str | None = Field(
        default=None, pattern=r"^\w[\w-]*$", description="The wiki's database name, such as enwiki"
    )
    mirror: str | None = Field(default=None, description="The dump site's URL or directory; by default Wikimedia's")
    date: str | None = Field(
        default=None, pattern=r"^\d{4}-?\d\d-?\d\d$", description="The dump's date; by default the newest"
    )
    dumps: list[str] = Field(default=[], description="Local dump files, instead of a wiki's name")
    yago: str | None = Field(default=None, description="A YAGO release: URL, zip file or directory, or 'none'")
    entities: str | None = Field(default=None, description="A CSV or JSON-lines file of custom entities")
    overrides: str | None = Field(default=None, description="A CSV or JSON-lines file of forced links")
    gate_corpus: str | None = Field(
        default=None, description="A labelled corpus on which the quality gate scores each new snapshot"
    )
    partial: bool | None = Field(default=None, description="Whether link targets without a page are concepts")
    topics: int | None = Field(
        default=None, ge=2, le=5000, description="Number of LDA topics; by default 500, or fewer for a small wiki"
    )
    context_tokens: int | None = Field(
        default=None, ge=0, description="Number of tokens to parse for the features of --syntax; by default none"
    )
    spacy_model: str | None = Field(
        default=None, description="A spaCy model whose names are added to the tagger's: a name, a directory, or 'none'"
    )
    keep_days: float | None = Field(
        default=None, ge=0, description=f"Days to keep old snapshots and downloads; by default {DEFAULT_KEEP_DAYS}"
    )

    @property
    def dump_site(self) -> str:
        return self.mirror or WIKIMEDIA_DUMP_SITE

    @property
    def retention_days(self) -> float:
        return DEFAULT_KEEP_DAYS if self.keep_days is None else self.keep_days


class ResourceLimits(Settings):
    """The resources that a run may use. They do not affect its result."""

    workers: int | None = Field(
        default=None, ge=1, le=1024, description="Number of processes; by default one per core, within the memory limit"
    )
    memory: str = Field(default="4GB", description="Memory limit, summed over all processes")
    dask_address: str | None = Field(default=None, description="A Dask scheduler that shares the home's file system")

    @field_validator("memory")
    @classmethod
    def _validate_memory(cls, memory: str) -> str:
        if TypeAdapter(ByteSize).validate_python(memory) < _MIN_MEMORY_BYTES:
            raise ValueError(f"a build needs at least 2GB, got {memory}")
        return memory

    @property
    def memory_bytes(self) -> int:
        return int(TypeAdapter(ByteSize).validate_python(self.memory))

    @property
    def process_count(self) -> int:
        max_by_memory = int((self.memory_bytes - _FLOW_MEMORY_BYTES) / _WORKER_MEMORY_BYTES)
        return self.workers or max(1, min(os.process_cpu_count() or 1, max_by_memory))


class Method(Settings):
    """How mentions are disambiguated. The default is the most accurate; `Method.paper()` is Pilz and Paass's system."""

    search: Literal["wide", "paper"] = Field(
        default="wide", description="Candidate generation: by alias tables (wide), or by Pilz and Paass's search"
    )
    ranker: Literal["trained", "none", "prior", "completion"] = Field(
        default="trained",
        description="Rank by the trained model, retrieval order, p(c|m), or Ling, Singh and Weld's context model",
    )
    candidates: int = Field(default=20, ge=1, le=100, description="Maximum number of candidates to rank")
    expansion: bool = Field(default=True, description="Whether 'Gore' is searched as an earlier 'Al Gore'")
    syntax: bool = Field(default=False, description="Whether the default method also uses dependency features")
    coverage: Literal["name", "type", "context", "topics"] = Field(
        default="topics", description="Query fields that `--method paper` uses"
    )
    best_fit: Literal["none", "ngd", "topics", "cosine-ngd", "cosine"] = Field(
        default="cosine-ngd", description="Concept similarity with which `--method paper` selects bestFit concepts"
    )

    @classmethod
    def paper(cls, **changes: Any) -> Method:
        return cls.validate_values(**{"search": "paper", "candidates": 5} | changes)


class LinkOptions(Settings):
    """Which mentions and fields a result contains."""

    top_k: int = Field(default=5, ge=0, le=100, description="Maximum number of candidates to list per mention")
    types: list[str] = Field(default=[], max_length=20, description="Link only mentions of these types")
    min_confidence: float = Field(default=0, ge=0, le=1, description="Minimum confidence of an answer")
    mentions: Literal["names", "concepts"] = Field(
        default="names", description="Detect only names, or general concepts too"
    )
    explain: bool = Field(default=False, description="Whether to add each candidate's reasons and first sentence")

    @field_validator("types")
    @classmethod
    def _normalize_types(cls, labels: list[str]) -> list[str]:
        entity_types = []
        for label in labels:
            if not (entity_type := normalize_entity_type(label)):
                raise ValueError(f"{label!r} is not a type; choose from {', '.join(TYPE_NAMES)}")
            entity_types.append(entity_type)
        return entity_types


class InboxConfig(Settings):
    """How an inbox is read and an outbox is written."""

    id_field: str = Field(default="id", description="The JSON or Parquet field that identifies a document")
    text_field: str = Field(default="text", description="The field that contains the document's text")
    format: Literal["jsonl", "parquet"] = Field(default="jsonl", description="The outbox's format")
    relink: bool = Field(default=False, description="Link processed documents again with each new snapshot")
    settle_seconds: float = Field(
        default=5, ge=0, le=3600, description="Seconds that a local file must be unmodified before it is read"
    )


class DeploymentConfig(Settings):
    """How the flows are deployed. An unset field keeps its value on the Prefect server."""

    name: str = Field(default="wikilinker", pattern=r"^[\w.-]+$", description="The deployments' name")
    crons: dict[str, str] = Field(default={}, description="Cron schedules by flow")
    max_age_days: float | None = Field(default=None, ge=0)
    inbox: str | None = None
    outbox: str | None = None
    inbox_config: InboxConfig | None = None
