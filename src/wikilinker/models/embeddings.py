"""The embeddings artefact: LSA vectors of each concept's page and of the words around its inlinks."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from wikilinker.documents.concept_documents import ConceptDocuments, read_document_shard, read_documents
from wikilinker.kb.knowledge_base import KnowledgeBase
from wikilinker.kb.statistics import LinkStatistics
from wikilinker.models.vector_math import normalize_rows, sum_rows_per_group
from wikilinker.models.vocabulary import HashedVocabulary, select_frequent_hashes
from wikilinker.pipeline.stage_context import ShardJob, StageContext
from wikilinker.pipeline.stage_output import StageMetadata, StageOutput
from wikilinker.text.tokenizer import tokenize_texts
from wikilinker.utils.arrays import (
    FloatArray,
    HashArray,
    IntArray,
    expand_offsets,
    load_array,
    save_array_blocks,
    save_arrays,
)
from wikilinker.utils.arrow import flatten_lists
from wikilinker.utils.delta_arrays import DeltaMatrix, create_shard_block, read_row_blocks
from wikilinker.utils.filesystem import create_hard_links

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

SAMPLE_SIZE = 25_000  # Of the most linked concepts
VOCABULARY_SAMPLE_SIZE = 6000
DIMENSION_COUNT = 128
VOCABULARY_SIZE = 60_000
DOCUMENT_COLUMNS = ["text", "left_context", "right_context"]
_VECTORS = "words"
QUANTIZATION_SCALE = 250  # Unit vectors are stored as int8, and almost no component exceeds 0.5.


class TokenBags(NamedTuple):
    hashes: HashArray
    bag_ids: IntArray  # Parallel to `hashes`


class Embeddings(StageOutput[StageMetadata]):
    name = "embeddings"

    @property
    def model_directory(self) -> Path:
        return self.directory / "models" / "words"


class LsaModel:
    """Latent semantic analysis: a bag's vector is the projection of its tf-idf vector."""

    def __init__(self, directory: Path) -> None:
        self._vocabulary = HashedVocabulary(directory)
        self._token_vectors = load_array(directory, "vectors")
        self._idf = load_array(directory, "idf")  # The last entry is for tokens outside the vocabulary.
        self.max_idf = self._idf[-1]

    def embed_bags(self, hashes: HashArray, bag_ids: IntArray, bag_count: int) -> FloatArray:
        """Return a unit vector per bag. `bag_ids` is parallel to `hashes`."""
        rows = self._vocabulary.lookup_rows(hashes)
        return normalize_rows(sum_rows_per_group(self._token_vectors, rows, bag_ids, bag_count))

    def get_idf(self, hashes: HashArray) -> FloatArray:
        return self._idf[self._vocabulary.lookup_rows(hashes)]


class ConceptEmbeddings(LsaModel):
    """The model, with the stored vector of each concept."""

    def __init__(self, embeddings: Embeddings) -> None:
        super().__init__(embeddings.model_directory)
        self._concept_vectors = DeltaMatrix(embeddings.directory, _VECTORS)

    def get_vectors(self, concept_ids: IntArray) -> FloatArray:
        return self._concept_vectors[concept_ids] * np.float32(1 / QUANTIZATION_SCALE)


def build_embeddings(context: StageContext, documents: ConceptDocuments) -> StageMetadata:
    shard_paths = documents.ensure_shards(context)
    model_directory = Embeddings(context.output_directory).model_directory
    context.run_jobs([ShardJob(fit_lsa_model, model_directory, (shard_paths, documents.statistics))])
    return _write_concept_vectors(context, shard_paths, None)


def update_embeddings(context: StageContext, base: Embeddings, documents: ConceptDocuments) -> StageMetadata:
    """Embed `documents` with the model of `base`."""
    create_hard_links(base.model_directory, Embeddings(context.output_directory).model_directory)
    return _write_concept_vectors(context, documents.ensure_shards(context), base.directory)


def _write_concept_vectors(
    context: StageContext, shard_paths: list[Path], base_directory: Path | None
) -> StageMetadata:
    vector_shards = context.map_items(embed_document_shard, shard_paths, Embeddings(context.output_directory))
    DeltaMatrix.write(context.output_directory, _VECTORS, read_row_blocks(vector_shards, _VECTORS), base_directory)
    return StageMetadata()


def _tokenize_column(documents: pa.RecordBatch, column: str) -> TokenBags:
    if column == "text":
        tokens = tokenize_texts(documents[column].fill_null(""))
        return TokenBags(tokens.hashes, tokens.text_ids)
    items, offsets = flatten_lists(documents[column])
    document_rows = expand_offsets(offsets)
    tokens = tokenize_texts(items)
    return TokenBags(tokens.hashes, document_rows[tokens.text_ids])


def tokenize_documents(documents: pa.RecordBatch) -> TokenBags:
    """Return one bag per document, with the tokens of all `DOCUMENT_COLUMNS`."""
    hash_blocks, id_blocks = zip(*(_tokenize_column(documents, column) for column in DOCUMENT_COLUMNS), strict=True)
    return TokenBags(np.concatenate(hash_blocks), np.concatenate(id_blocks))


def fit_lsa_model(output_directory: Path, shard_paths: list[Path], statistics: LinkStatistics) -> None:
    """Fit the model on the documents of the most linked concepts and of some random articles."""
    from scipy.sparse import vstack

    kb = KnowledgeBase(statistics)
    most_linked_ids = np.argsort(-kb.count_inlinks(np.arange(len(kb))), kind="stable")[:SAMPLE_SIZE]
    sample = np.union1d(most_linked_ids, kb.shuffled_articles[: SAMPLE_SIZE // 4])
    vocabulary_sample = sample[:: 1 + len(sample) // VOCABULARY_SAMPLE_SIZE]
    hash_blocks = [
        tokenize_documents(documents).hashes
        for documents in read_documents(shard_paths, vocabulary_sample, DOCUMENT_COLUMNS)
    ]
    keys = select_frequent_hashes(np.concatenate(hash_blocks), VOCABULARY_SIZE)
    del hash_blocks
    vocabulary = HashedVocabulary.create_files(output_directory, keys)
    count_blocks = [
        vocabulary.build_count_matrix(*tokenize_documents(documents), len(documents))
        for documents in read_documents(shard_paths, sample, DOCUMENT_COLUMNS)
    ]
    token_vectors, idf = _factorize_counts(vstack(count_blocks, "csr"), DIMENSION_COUNT)
    save_arrays(output_directory, {"vectors": token_vectors, "idf": idf})


def _factorize_counts(counts: csr_matrix, dimension_count: int) -> tuple[FloatArray, FloatArray]:
    """Return the (tokens, dimension_count) projection and the idf of a (bags, tokens) matrix, which is overwritten."""
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    bag_count, token_count = counts.shape
    document_frequencies = np.bincount(counts.indices, minlength=token_count + 1)
    idf = np.log((bag_count + 1) / (document_frequencies + 0.5)).astype(np.float32)
    token_vectors = np.zeros((token_count, dimension_count), np.float32)
    if min(counts.shape) > 2:
        counts.data = np.log1p(counts.data) * idf[counts.indices]
        rank = min(dimension_count + 1, *counts.shape)
        _, _, components = randomized_svd(
            normalize(counts), rank, n_iter=2, power_iteration_normalizer="LU", random_state=0
        )
        token_vectors[:, : rank - 1] = components[1:].T * idf[:-1, None]  # The first component is common to all bags.
    return token_vectors, idf


def embed_document_shard(output_directory: Path, shard_path: Path, embeddings: Embeddings) -> None:
    """Write the quantised vectors of one shard of documents. Each column has equal weight."""
    model = LsaModel(embeddings.model_directory)

    def generate_blocks() -> Iterator[dict[str, IntArray]]:
        for documents in read_document_shard(shard_path, DOCUMENT_COLUMNS):
            bags = (_tokenize_column(documents, column) for column in DOCUMENT_COLUMNS)
            vectors = np.asarray(sum(model.embed_bags(*column_bags, len(documents)) for column_bags in bags))
            quantized = (normalize_rows(vectors) * QUANTIZATION_SCALE).round().clip(-127, 127).astype(np.int8)
            yield create_shard_block(documents["concept"].to_numpy(), **{_VECTORS: quantized})

    save_array_blocks(output_directory, generate_blocks())
