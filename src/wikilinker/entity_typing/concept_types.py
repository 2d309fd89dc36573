"""The entity types artefact: its files, metadata and reader, and how it is built and updated."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from pydantic import Field

from wikilinker.documents.concept_documents import ConceptDocuments
from wikilinker.entity_typing import classifier, yago_alignment
from wikilinker.kb.statistics import LinkStatistics
from wikilinker.pipeline.stage_context import ShardJob, StageContext
from wikilinker.pipeline.stage_output import StageMetadata, StageOutput
from wikilinker.sources.yago import convert_yago_file
from wikilinker.utils.arrays import IntArray, contains_sorted, load_array, save_arrays
from wikilinker.utils.database import create_parquet_views, fetch_column
from wikilinker.utils.delta_arrays import read_row_blocks
from wikilinker.utils.filesystem import create_hard_links, write_atomically

_TYPE_IDS = "type"
_YAGO_TYPE_IDS = "yago_type"
_INFERRED_TYPE_IDS = "inferred"
_WIKIDATA_IDS = "wikidata"


class TypesMetadata(StageMetadata, frozen=True):
    yago_file_keys: list[str] = Field(alias="yago")
    language: str
    yago_type_count: int = Field(alias="from_yago")
    held_out_yago_types: int
    inferred_type_accuracy: float | None


class ConceptTypes(StageOutput[TypesMetadata]):
    name = "types"
    metadata_type = TypesMetadata

    @property
    def yago_entities_path(self) -> Path:
        """The YAGO entities that have an article in any language. Refreshes align it again without the release."""
        return self.directory / "yago_entities.parquet"

    @property
    def classes_path(self) -> Path:
        """Each concept's YAGO classes, in order of concept."""
        return self.directory / "yago_types.parquet"

    @property
    def model_directory(self) -> Path:
        return self.directory / "model"

    def has_yago_release(self, file_keys: list[str], language: str) -> bool:
        return (self.metadata.yago_file_keys, self.metadata.language) == (file_keys, language)


class TypeReader:
    """Arrays indexed by concept id. A type id is an index in `ENTITY_TYPES`, and 0 means unknown in every array."""

    def __init__(self, types: ConceptTypes) -> None:
        self._types = types

    @cached_property
    def type_ids(self) -> IntArray:
        return load_array(self._types.directory, _TYPE_IDS)

    @cached_property
    def yago_type_ids(self) -> IntArray:
        return load_array(self._types.directory, _YAGO_TYPE_IDS)

    @cached_property
    def wikidata_ids(self) -> IntArray:
        return load_array(self._types.directory, _WIKIDATA_IDS)

    def read_classes(self, concept_ids: IntArray) -> dict[int, list[str]]:
        """Return the YAGO classes of those of the ascending `concept_ids` that have any."""
        if not len(concept_ids):
            return {}
        in_range = [("concept", ">=", concept_ids[0]), ("concept", "<=", concept_ids[-1])]
        table = pq.read_table(self._types.classes_path, filters=in_range)
        rows = table.filter(contains_sorted(concept_ids, table["concept"].to_numpy())).to_pylist()
        return {row["concept"]: row["classes"] or [] for row in rows}


type YagoSource = ConceptTypes | list[Path]
"""An earlier output that has the same YAGO release, or the local files of a release."""


def build_concept_types(
    context: StageContext, documents: ConceptDocuments, yago: YagoSource, yago_file_keys: list[str]
) -> TypesMetadata:
    """Align YAGO, train the classifier, and infer the types of all concepts."""
    return _assign_types(context, documents, yago, yago_file_keys, np.zeros(0, np.uint8))


def update_concept_types(
    context: StageContext, base: ConceptTypes, documents: ConceptDocuments, yago: YagoSource, yago_file_keys: list[str]
) -> TypesMetadata:
    """Align YAGO, and infer the types of the changed concepts with the classifier of `base`."""
    create_hard_links(base.model_directory, ConceptTypes(context.output_directory).model_directory)
    return _assign_types(context, documents, yago, yago_file_keys, load_array(base.directory, _INFERRED_TYPE_IDS))


def _assign_types(
    context: StageContext,
    documents: ConceptDocuments,
    yago: YagoSource,
    yago_file_keys: list[str],
    previous_inferred_ids: IntArray,
) -> TypesMetadata:
    output = ConceptTypes(context.output_directory)
    statistics = documents.statistics
    language = statistics.metadata.site_info.language
    _write_yago_entities(context, output, yago, language)
    with context.connect_database() as database:
        yago_type_ids, wikidata_ids = yago_alignment.align_entities(
            database, output.classes_path, output.yago_entities_path, statistics, documents.pages
        )
    save_arrays(output.directory, {_YAGO_TYPE_IDS: yago_type_ids, _WIKIDATA_IDS: wikidata_ids})

    shard_paths = documents.ensure_shards(context)
    training_arguments = shard_paths, statistics, yago_type_ids
    context.run_jobs([ShardJob(classifier.train_type_classifier, output.model_directory, training_arguments)])
    inferred_shards = context.map_items(classifier.infer_shard_types, shard_paths, statistics, output.model_directory)
    inferred_ids = np.zeros(len(yago_type_ids), np.uint8)
    inferred_ids[: len(previous_inferred_ids)] = previous_inferred_ids
    for concept_ids, type_ids in read_row_blocks(inferred_shards, "type_ids"):
        inferred_ids[concept_ids] = type_ids
    type_ids = np.where(yago_type_ids > 0, yago_type_ids, inferred_ids)
    save_arrays(output.directory, {_INFERRED_TYPE_IDS: inferred_ids, _TYPE_IDS: type_ids})
    return TypesMetadata(
        yago_file_keys=yago_file_keys,
        language=language,
        yago_type_count=np.count_nonzero(yago_type_ids),
        **classifier.read_classifier_scores(output.model_directory),
    )


def _write_yago_entities(context: StageContext, output: ConceptTypes, yago: YagoSource, language: str) -> None:
    if isinstance(yago, ConceptTypes):
        create_hard_links(yago.yago_entities_path, output.yago_entities_path)
    elif not output.yago_entities_path.exists():
        triple_paths = context.map_items(convert_yago_file, yago)
        with context.connect_database() as database, write_atomically(output.yago_entities_path) as temporary_path:
            yago_alignment.write_entities(database, temporary_path, triple_paths, language)


def find_retyped_concepts(
    context: StageContext, base: ConceptTypes, types: ConceptTypes, statistics: LinkStatistics
) -> IntArray:
    """Return the existing concepts whose type or classes differ because `types` has another YAGO release."""
    if base.metadata.yago_file_keys == types.metadata.yago_file_keys:
        return np.zeros(0, np.int32)
    with context.connect_database() as database:
        create_parquet_views(database, old=base.classes_path, new=types.classes_path)
        query = "SELECT concept FROM old FULL JOIN new USING (concept) WHERE old.classes IS DISTINCT FROM new.classes"
        reclassified_ids = fetch_column(database, query)
    old_type_ids = TypeReader(base).type_ids
    retyped_ids = np.flatnonzero(old_type_ids != TypeReader(types).type_ids[: len(old_type_ids)])
    return np.intersect1d(np.union1d(reclassified_ids, retyped_ids), statistics.read_concept_ids())
