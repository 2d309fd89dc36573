"""The custom entities artefact: the user's entities and overrides, validated and resolved to concepts."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from pydantic import Field

from wikilinker.config import DISABLED, BuildConfig
from wikilinker.entity_types import normalize_entity_type
from wikilinker.errors import WikilinkerError
from wikilinker.kb.knowledge_base import KnowledgeBase
from wikilinker.pipeline.stage_context import StageContext
from wikilinker.pipeline.stage_output import StageMetadata, StageOutput
from wikilinker.snapshots.home import Home
from wikilinker.snapshots.manifest import StoredModel
from wikilinker.snapshots.snapshot import find_manifest
from wikilinker.text.normalization import normalize_tokens
from wikilinker.utils.arrays import lookup_sorted
from wikilinker.utils.filesystem import read_json, write_json
from wikilinker.utils.hashing import compute_checksum
from wikilinker.utils.progress import logger
from wikilinker.utils.tables import read_table
from wikilinker.wikitext.titles import remove_qualifier

CUSTOM_FILE_FIELDS = ("entities", "overrides")  # Fields of BuildConfig


class CustomEntity(StoredModel, frozen=True):
    title: str
    id: str | None
    names: list[str]
    description: str
    type: str | None
    url: str | None


class Override(StoredModel, frozen=True):
    """Forces `mention` to link to `title`, or to NIL if that is empty, in documents with all `context` words."""

    mention: str
    title: str
    context: str
    line_number: int = Field(alias="line")
    concept_id: int | None = Field(default=None, alias="concept")
    entity_index: int | None = Field(default=None, alias="entity")
    page_id: int | None = None
    current_title: str | None = Field(default=None, alias="now")
    is_deleted: bool = Field(default=False, alias="gone")  # The concept was deleted, so the override is inactive.


class CustomData(StoredModel, frozen=True):
    entities: list[CustomEntity] = Field(default_factory=list)
    overrides: list[Override] = Field(default_factory=list)

    @property
    def cache_inputs(self) -> Any:
        content = self.to_json_value()
        return content["entities"], content["overrides"]

    def has_same_rows(self, other: CustomData) -> bool:
        """Return whether both have the same content, regardless of the concepts that the overrides resolve to."""
        rows, other_rows = ([(row.mention, row.title, row.context) for row in data.overrides] for data in (self, other))
        return self.entities == other.entities and rows == other_rows


class CustomEntitiesMetadata(StageMetadata, frozen=True):
    entity_count: int = Field(alias="entities")
    override_count: int = Field(alias="overrides")


class CustomEntities(StageOutput[CustomEntitiesMetadata]):
    name = "own"
    metadata_type = CustomEntitiesMetadata

    @property
    def data_path(self) -> Path:
        return self.directory / "own.json"

    def read_data(self) -> CustomData:
        try:
            return CustomData(**read_json(self.data_path))
        except FileNotFoundError, ValueError:
            raise WikilinkerError(f"{self.data_path} is corrupt. `wikilinker build` or `sync` repairs it.") from None


@dataclass(frozen=True)
class CustomFiles:
    """The content of the user's files. An invalid file has an entry in `errors`, and its previous content in `data`."""

    data: CustomData
    errors: dict[str, str]  # By field of BuildConfig


def normalize_custom_name(name: str) -> str:
    """Return a key that ignores case and accents, but distinguishes "C++" from "C"."""
    return " ".join(normalize_tokens(name)) + "".join(character for character in name if character in "+#")


def read_entities(path: Path) -> list[CustomEntity]:
    entities = []
    line_numbers: dict[str, int] = {}
    for line_number, row in read_table(path, ["title"], ["id", "aliases", "description", "type", "url"]):
        if not row["title"]:
            raise WikilinkerError(f"{path}, line {line_number}: the title is empty.")
        identifier = row["id"] or row["title"]
        if (first_line := line_numbers.setdefault(identifier, line_number)) != line_number:
            raise WikilinkerError(
                f"{path}, line {line_number}: {identifier!r} is also on line {first_line}. Use unique ids."
            )
        names = [row["title"], remove_qualifier(row["title"]), *map(str.strip, row["aliases"].split("|"))]
        entities.append(
            CustomEntity(
                title=row["title"],
                id=row["id"] or None,
                names=list(dict.fromkeys(filter(None, names))),
                description=row["description"],
                type=normalize_entity_type(row["type"]) or row["type"].lower() or None,
                url=row["url"] or None,
            )
        )
    return entities


def read_overrides(path: Path) -> list[Override]:
    overrides = []
    overrides_by_condition: dict[tuple[str, frozenset[str]], Override] = {}
    for line_number, row in read_table(path, ["mention", "title"], ["context"]):
        if not row["mention"]:
            raise WikilinkerError(f"{path}, line {line_number}: the mention is empty.")
        override = Override(mention=row["mention"], title=row["title"], context=row["context"], line_number=line_number)
        condition = normalize_custom_name(override.mention), frozenset(normalize_tokens(override.context))
        first = overrides_by_condition.setdefault(condition, override)
        if first.title != override.title:
            raise WikilinkerError(
                f"{path}, line {line_number}: line {first.line_number} gives {override.mention!r} another title."
            )
        overrides.append(override)
    return overrides


def _resolve_overrides(
    overrides: list[Override], entities: list[CustomEntity], previous: CustomData, kb: KnowledgeBase, path: str | None
) -> list[Override]:
    """Resolve each override's title to a custom entity or a concept. A title in `previous` follows its page."""
    if not overrides:
        return []
    previous_by_title = {override.title: override for override in previous.overrides}
    entity_indices = {entity.id: index for index, entity in enumerate(entities)}
    entity_indices |= {entity.title: index for index, entity in enumerate(entities)}
    concept_ids = np.argsort(kb.page_ids)
    sorted_page_ids = kb.page_ids[concept_ids]

    def find_target(title: str, previous_override: Override | None) -> int | None:
        page_id = previous_override and previous_override.page_id
        if page_id and (concept_id := lookup_sorted(sorted_page_ids, concept_ids, np.array([page_id]), -1)[0]) >= 0:
            return int(concept_id)
        titles = (
            (previous_override and previous_override.current_title) or title,
            unquote(title.rpartition("/wiki/")[2]),
        )
        return next((concept_id for concept_id in map(kb.find_concept, titles) if concept_id is not None), None)

    def resolve_override(override: Override) -> Override:
        title = override.title
        previous_override = previous_by_title.get(title)
        unresolved = Override(**override.model_dump(include={"mention", "title", "context", "line_number"}))
        if not title or title in entity_indices:
            return unresolved.model_copy(update={"entity_index": entity_indices.get(title)})
        if (concept_id := find_target(title, previous_override)) is not None:
            page_id = int(kb.page_ids[concept_id]) or None
            target = {"concept_id": concept_id, "page_id": page_id, "current_title": kb.get_title(concept_id)}
            return unresolved.model_copy(update=target)
        if not previous_override:
            raise WikilinkerError(f"{path}, line {override.line_number}: the wiki has no concept {title!r}.")
        logger.info("The override on line %d is inactive: %r was deleted from the wiki.", override.line_number, title)
        target = {"page_id": previous_override.page_id, "current_title": previous_override.current_title}
        return unresolved.model_copy(update=target | {"is_deleted": True})

    return list(map(resolve_override, overrides))


def resolve_custom_data(data: CustomData, kb: KnowledgeBase) -> CustomData:
    """Resolve stored overrides to the concepts of `kb`. An override whose concept `kb` lacks becomes inactive."""
    return data.model_copy(update={"overrides": _resolve_overrides(data.overrides, data.entities, data, kb, None)})


def read_custom_files(
    config: BuildConfig, previous_config: BuildConfig | None, previous: CustomData, kb: KnowledgeBase
) -> CustomFiles:
    """Read the files that `config` names. A file that is invalid, or was read before and is missing, keeps its rows."""
    errors = {}

    def read_rows[T](field: str, read: Callable[[Path], list[T]], resolve: Callable[[list[T]], list[T]]) -> list[T]:
        path = getattr(config, field)
        if path == DISABLED:
            return []
        if path is None:  # The settings were lost with a corrupt manifest, or there has never been a file.
            return resolve(getattr(previous, field))
        if Path(path).exists() or path != getattr(previous_config, field, None):
            try:
                rows = read(Path(path))
                if not rows and getattr(previous, field):
                    raise WikilinkerError(f"{path} has no rows. To remove all {field}, give `--{field} none`.")
                return resolve(rows)
            except WikilinkerError as error:
                errors[field] = str(error)
        return resolve(getattr(previous, field))

    entities = read_rows("entities", read_entities, list)
    overrides = read_rows(
        "overrides", read_overrides, lambda rows: _resolve_overrides(rows, entities, previous, kb, config.overrides)
    )
    return CustomFiles(CustomData(entities=entities, overrides=overrides), errors)


def recover_custom_data(home: Home, snapshot_id: str) -> CustomData | None:
    """Return the entities and overrides of a snapshot that may be corrupt, or None if their file is."""
    output = CustomEntities(home.snapshots_directory / snapshot_id / CustomEntities.name)
    manifest = find_manifest(home, snapshot_id)
    entry = manifest.files.get(f"{output.name}/{output.data_path.name}") if manifest else None
    try:
        return None if entry and compute_checksum(output.data_path) != entry.sha256 else output.read_data()
    except OSError, WikilinkerError:
        return None


def build_custom_entities(context: StageContext, data: CustomData) -> CustomEntitiesMetadata:
    write_json(CustomEntities(context.output_directory).data_path, data.to_json_value())
    return CustomEntitiesMetadata(entity_count=len(data.entities), override_count=len(data.overrides))
