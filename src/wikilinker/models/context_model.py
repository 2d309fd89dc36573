"""The context model artefact: vectors of context features and of concepts, whose product scores their agreement."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from wikilinker.documents.concept_documents import ConceptDocuments, read_document_shard
from wikilinker.entity_typing.concept_types import ConceptTypes, TypeReader
from wikilinker.models import context_examples
from wikilinker.models.context_features import (
    NO_FEATURE,
    POSITION_COLUMN_COUNT,
    WINDOW_COLUMN_COUNT,
    hash_concept_features,
)
from wikilinker.models.factorization import CONTEXT_FEATURE_WEIGHT, RANK, TrainingLinks, fit_factorization
from wikilinker.models.vector_math import sum_rows_per_group
from wikilinker.models.vocabulary import HashedVocabulary
from wikilinker.pipeline.stage_context import ShardJob, StageContext
from wikilinker.pipeline.stage_output import StageMetadata, StageOutput
from wikilinker.text.pipelines import SpacyModel
from wikilinker.utils.arrays import (
    Array,
    FloatArray,
    HashArray,
    IntArray,
    expand_sizes,
    load_array,
    lookup_sorted,
    save_array_blocks,
    save_arrays,
)
from wikilinker.utils.delta_arrays import DeltaMatrix, create_shard_block, read_row_blocks
from wikilinker.utils.filesystem import create_hard_links, read_json, write_json

MAX_TRAINING_LINKS = 3_000_000
EPOCH_COUNT = 2
MAX_CONTEXT_FEATURES = 400_000
MAX_CONCEPT_FEATURES = 600_000
MIN_CONTEXT_FEATURE_COUNT = 4
MIN_CONCEPT_FEATURE_LINKS = 4
_VOCABULARY_SAMPLE_LINKS = 600_000
_STOP_WORD_SHARE = 0.02  # A token in a higher share of the bags is omitted from them.
_QUANTIZATION_SCALE = 32  # Vectors are stored as int8, and almost no component exceeds 4.
_LOSS_FILE = ".loss.json"
_VECTORS = "vectors"
_CONCEPT_VECTORS = "concept_vectors"


class ContextModelMetadata(StageMetadata, frozen=True):
    spacy_model: SpacyModel | None
    has_dependency_features: bool = False
    embedded_concept_count: int = 0  # In this run
    training_link_count: int = 0
    training_loss: float = 0


class ContextModel(StageOutput[ContextModelMetadata]):
    name = "context"
    version = 2
    metadata_type = ContextModelMetadata

    @property
    def model_directory(self) -> Path:
        return self.directory / "factors"


class FeatureVectors:
    def __init__(self, directory: Path) -> None:
        self.vocabulary = HashedVocabulary(directory)
        self._vectors = load_array(directory, _VECTORS)

    def sum_vectors(self, rows: IntArray, group_ids: IntArray, group_count: int) -> FloatArray:
        return sum_rows_per_group(self._vectors, rows, group_ids, group_count) * np.float32(1 / _QUANTIZATION_SCALE)


class ContextModelReader:
    """A snapshot of format 1 has no such model, so all of its vectors are zero."""

    def __init__(self, model: ContextModel) -> None:
        self._is_trained = model.model_directory.exists()
        if self._is_trained:
            self._context_features = FeatureVectors(model.model_directory / "contexts")
            self._concept_vectors = DeltaMatrix(model.directory, _CONCEPT_VECTORS)

    def embed_contexts(self, feature_hashes: HashArray) -> FloatArray:
        """Return one vector for each row of the matrix `feature_hashes`."""
        row_count, column_count = feature_hashes.shape
        if not self._is_trained:
            return np.zeros((row_count, RANK), np.float32)
        rows = self._context_features.vocabulary.lookup_rows(feature_hashes.ravel())
        sums = self._context_features.sum_vectors(rows, np.arange(len(rows)) // column_count, row_count)
        return sums * np.float32(CONTEXT_FEATURE_WEIGHT)

    def get_concept_vectors(self, concept_ids: IntArray) -> FloatArray:
        if not self._is_trained:
            return np.zeros((len(concept_ids), RANK), np.float32)
        return self._concept_vectors[concept_ids] * np.float32(1 / _QUANTIZATION_SCALE)


def _quantize_vectors(vectors: FloatArray) -> IntArray:
    return (vectors * _QUANTIZATION_SCALE).round().clip(-127, 127).astype(np.int8)


def build_context_model(
    context: StageContext,
    documents: ConceptDocuments,
    types: ConceptTypes,
    spacy_model: SpacyModel | None,
    token_budget: int,
) -> ContextModelMetadata:
    """Fit the model on a sample of the links. `token_budget` of the tokens around them are also parsed."""
    output = ContextModel(context.output_directory)
    statistics = documents.statistics
    page_shards = documents.pages.list_shard_directories()
    sampling_rate = MAX_TRAINING_LINKS / max(statistics.metadata.counts["links"], 1)
    parser = (
        context_examples.ParserSettings(spacy_model.name, token_budget // len(page_shards))
        if spacy_model and token_budget
        else None
    )
    link_shards = context.map_items(
        context_examples.sample_link_contexts, page_shards, statistics, sampling_rate, parser
    )
    feature_shards = context.map_items(write_concept_features, documents.ensure_shards(context), types)
    context.run_jobs([ShardJob(fit_context_model, output.model_directory, (link_shards, feature_shards))])
    _write_concept_vectors(context, feature_shards, None)
    return ContextModelMetadata(
        spacy_model=spacy_model,
        has_dependency_features=bool(parser),
        embedded_concept_count=len(documents.concept_ids),
        **read_json(output.model_directory / _LOSS_FILE),
    )


def update_context_model(
    context: StageContext, base: ContextModel, documents: ConceptDocuments, types: ConceptTypes
) -> ContextModelMetadata:
    """Compute the vectors of the changed concepts from their features."""
    create_hard_links(base.model_directory, ContextModel(context.output_directory).model_directory)
    feature_shards = context.map_items(write_concept_features, documents.ensure_shards(context), types)
    _write_concept_vectors(context, feature_shards, base.directory)
    return base.metadata.model_copy(update={"embedded_concept_count": len(documents.concept_ids)})


def write_concept_features(output_directory: Path, shard_path: Path, types: ConceptTypes) -> None:
    """Write the arrays `concept_ids`, `sizes` and `hashes` for one shard of documents."""
    reader = TypeReader(types)
    batches = list(read_document_shard(shard_path, ["title", "categories"], batch_size=1 << 16))
    classes = reader.read_classes(np.concatenate([batch["concept"].to_numpy() for batch in batches]))

    def generate_blocks() -> Iterator[dict[str, Array]]:
        for batch in batches:
            hashes, rows = hash_concept_features(batch, reader, classes)
            yield {"concept_ids": batch["concept"].to_numpy(), "sizes": np.bincount(rows), "hashes": hashes}

    save_array_blocks(output_directory, generate_blocks())


def _read_concept_features(feature_shards: list[Path], concept_ids: IntArray) -> tuple[HashArray, IntArray]:
    """Return the feature hashes of the ascending `concept_ids`, and each one's index in `concept_ids`."""
    hash_blocks = [np.zeros(0, np.uint64)]
    index_blocks = [np.zeros(0, int)]
    for shard in feature_shards:
        indices = lookup_sorted(concept_ids, np.arange(len(concept_ids)), load_array(shard, "concept_ids"), -1)
        feature_indices = np.repeat(indices, load_array(shard, "sizes"))
        hash_blocks.append(load_array(shard, "hashes")[feature_indices >= 0])
        index_blocks.append(feature_indices[feature_indices >= 0])
    return np.concatenate(hash_blocks), np.concatenate(index_blocks)


def _select_context_features(feature_blocks: list[HashArray]) -> HashArray:
    stride = 1 + sum(map(len, feature_blocks)) // _VOCABULARY_SAMPLE_LINKS
    sample = np.concatenate([block[::stride] for block in feature_blocks])
    bag_hashes, bag_counts = np.unique(sample[::8, POSITION_COLUMN_COUNT:WINDOW_COLUMN_COUNT], return_counts=True)
    stop_words = bag_hashes[bag_counts > _STOP_WORD_SHARE * 4 * len(sample[::8]) + 100]
    hashes, counts = np.unique(sample, return_counts=True)
    counts[(hashes == NO_FEATURE) | np.isin(hashes, stop_words)] = 0
    order = np.argsort(-counts, kind="stable")[:MAX_CONTEXT_FEATURES]
    return hashes[order[counts[order] * stride >= max(MIN_CONTEXT_FEATURE_COUNT, 2 * stride)]]


def fit_context_model(output_directory: Path, link_shards: list[Path], feature_shards: list[Path]) -> None:
    feature_blocks = [load_array(shard, "features") for shard in link_shards]
    contexts = HashedVocabulary.create_files(output_directory / "contexts", _select_context_features(feature_blocks))
    context_rows = np.empty((sum(map(len, feature_blocks)), feature_blocks[0].shape[1]), np.int32)
    for block, end in zip(feature_blocks, np.cumsum(list(map(len, feature_blocks))), strict=True):
        context_rows[end - len(block) : end] = contexts.lookup_rows(block)
    target_ids, anchor_hashes = (
        np.concatenate([load_array(shard, name) for shard in link_shards]) for name in ("concept_ids", "anchors")
    )
    concept_ids, targets, link_counts = np.unique(target_ids, return_inverse=True, return_counts=True)

    hashes, concept_indices = _read_concept_features(feature_shards, concept_ids)
    distinct_hashes, hash_indices = np.unique(hashes, return_inverse=True)
    feature_links = np.bincount(hash_indices, link_counts[concept_indices], len(distinct_hashes))
    order = np.argsort(-feature_links, kind="stable")[:MAX_CONCEPT_FEATURES]
    frequent_hashes = distinct_hashes[order[feature_links[order] >= MIN_CONCEPT_FEATURE_LINKS]]
    concepts = HashedVocabulary.create_files(output_directory / "concepts", frequent_hashes)
    concept_rows = concepts.lookup_rows(hashes)
    offsets = np.r_[0, np.bincount(concept_indices[concept_rows >= 0], minlength=len(concept_ids)).cumsum()]
    links = TrainingLinks(context_rows, targets, concept_rows[concept_rows >= 0], offsets)

    # A concept's second feature is the first word of its title, which a city shares with its teams.
    first_words = hashes[np.minimum(concept_indices.searchsorted(targets) + 1, len(hashes) - 1)]
    context_vectors, concept_vectors, loss = fit_factorization(
        links, [anchor_hashes, first_words], (len(contexts), len(concepts)), EPOCH_COUNT
    )
    write_json(output_directory / _LOSS_FILE, {"training_link_count": len(targets), "training_loss": round(loss, 4)})
    save_arrays(output_directory / "contexts", {_VECTORS: _quantize_vectors(context_vectors)})
    save_arrays(output_directory / "concepts", {_VECTORS: _quantize_vectors(concept_vectors)})


def embed_concept_features(output_directory: Path, feature_shard: Path, model: ContextModel) -> None:
    features = FeatureVectors(model.model_directory / "concepts")
    concept_ids = load_array(feature_shard, "concept_ids")
    rows = features.vocabulary.lookup_rows(load_array(feature_shard, "hashes"))
    concept_indices = expand_sizes(load_array(feature_shard, "sizes"))
    feature_counts = np.bincount(concept_indices, rows >= 0, len(concept_ids)).clip(1)
    vectors = features.sum_vectors(rows, concept_indices, len(concept_ids)) / np.sqrt(feature_counts)[:, None]
    save_arrays(output_directory, create_shard_block(concept_ids, **{_CONCEPT_VECTORS: _quantize_vectors(vectors)}))


def _write_concept_vectors(context: StageContext, feature_shards: list[Path], base_directory: Path | None) -> None:
    shards = context.map_items(embed_concept_features, feature_shards, ContextModel(context.output_directory))
    DeltaMatrix.write(
        context.output_directory, _CONCEPT_VECTORS, read_row_blocks(shards, _CONCEPT_VECTORS), base_directory
    )
