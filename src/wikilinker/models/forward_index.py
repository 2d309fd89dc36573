"""The forward index artefact: each concept's terms with the highest BM25 weights, from its document.

Only a few candidates are ever scored, whereas an inverted index would visit every query term in every segment. An
entry is a uint32 with the top 24 bits of the term's hash, followed by 8 bits of quantised weight.
"""

from pathlib import Path

import numpy as np

from wikilinker.documents.concept_documents import ConceptDocuments, read_document_shard
from wikilinker.models.embeddings import DOCUMENT_COLUMNS, Embeddings, LsaModel, TokenBags, tokenize_documents
from wikilinker.pipeline.stage_context import StageContext
from wikilinker.pipeline.stage_output import StageMetadata, StageOutput
from wikilinker.utils.arrays import FloatArray, HashArray, IntArray, contains_sorted, expand_ranges, save_array_blocks
from wikilinker.utils.delta_arrays import DeltaRaggedArray, create_shard_block

MAX_TERMS = 200  # Per concept
BM25_K1 = 1.2
BM25_B = 0.75
AVERAGE_DOCUMENT_LENGTH = 150
MIN_RELATIVE_IDF = 0.2
QUANTIZATION_SCALE = 16  # Stored units per unit of BM25

_ARRAY_NAME = "signatures"
_TERM_BITS = 24
_TERM_MASK = (1 << _TERM_BITS) - 1
_WEIGHT_BITS = 8
_MAX_WEIGHT = (1 << _WEIGHT_BITS) - 1


class ForwardIndex(StageOutput[StageMetadata]):
    name = "forward_index"


class ForwardIndexReader:
    def __init__(self, forward_index: ForwardIndex) -> None:
        self._entries = DeltaRaggedArray(forward_index.directory, _ARRAY_NAME)

    def score_concepts(self, concept_ids: IntArray, query_ids: IntArray, queries: TokenBags) -> FloatArray:
        """Return the BM25 score of `concept_ids[n]` for the bag `query_ids[n]` of `queries`."""
        entries, rows = self._entries[concept_ids]
        query_terms = np.unique(_pack_terms(queries.bag_ids, queries.hashes))
        is_match = contains_sorted(query_terms, query_ids[rows] << _TERM_BITS | entries >> _WEIGHT_BITS)
        return np.bincount(rows, is_match * (entries & _MAX_WEIGHT), len(concept_ids)) / QUANTIZATION_SCALE


def build_forward_index(context: StageContext, documents: ConceptDocuments, embeddings: Embeddings) -> StageMetadata:
    return update_forward_index(context, None, documents, embeddings)


def update_forward_index(
    context: StageContext, base: ForwardIndex | None, documents: ConceptDocuments, embeddings: Embeddings
) -> StageMetadata:
    """Replace the entries of `documents` in `base`. The idf is that of the word embeddings."""
    shards = context.map_items(write_forward_index_shard, documents.ensure_shards(context), embeddings)
    DeltaRaggedArray.write(context.output_directory, _ARRAY_NAME, shards, base.directory if base else None)
    return StageMetadata()


def write_forward_index_shard(output_directory: Path, shard_path: Path, embeddings: Embeddings) -> None:
    model = LsaModel(embeddings.model_directory)

    def create_block(concept_ids: IntArray, bags: TokenBags) -> dict[str, IntArray]:
        entries, sizes = _select_top_terms(bags, len(concept_ids), model)
        return create_shard_block(concept_ids, items=entries, sizes=sizes)

    blocks = (
        create_block(documents["concept"].to_numpy(), tokenize_documents(documents))
        for documents in read_document_shard(shard_path, DOCUMENT_COLUMNS)
    )
    save_array_blocks(output_directory, blocks)


def _pack_terms(bag_ids: IntArray, hashes: HashArray) -> IntArray:
    return bag_ids << _TERM_BITS | (hashes >> np.uint64(64 - _TERM_BITS)).astype(np.int64)


def _select_top_terms(bags: TokenBags, bag_count: int, model: LsaModel) -> tuple[IntArray, IntArray]:
    """Return the concatenated entries of all bags, and the entry count per bag.

    Fields are packed into int64 values, since one plain sort is several times faster than a sort by several keys.
    """
    lengths = np.bincount(bags.bag_ids, minlength=bag_count)
    saturations = BM25_K1 * (1 - BM25_B + BM25_B * lengths / AVERAGE_DOCUMENT_LENGTH)
    idf = model.get_idf(bags.hashes)
    keep_mask = idf > MIN_RELATIVE_IDF * model.max_idf
    quantized_idf = (idf[keep_mask] * QUANTIZATION_SCALE).clip(1, _MAX_WEIGHT).astype(np.int64)

    # Fields: bag, term, idf
    occurrences = _pack_terms(bags.bag_ids[keep_mask], bags.hashes[keep_mask]) << _WEIGHT_BITS | quantized_idf
    postings, frequencies = np.unique(occurrences, return_counts=True)
    bag_ids = postings >> 32
    terms = postings >> _WEIGHT_BITS & _TERM_MASK
    weights = np.ceil((postings & _MAX_WEIGHT) * frequencies / (frequencies + saturations[bag_ids])).astype(np.int64)

    # Fields: bag, inverted weight, term
    ranked_postings = np.sort(bag_ids << 32 | (_MAX_WEIGHT - weights) << _TERM_BITS | terms)
    term_counts = np.bincount(bag_ids, minlength=bag_count)
    starts = term_counts.cumsum() - term_counts
    sizes = np.minimum(term_counts, MAX_TERMS)
    top_postings = ranked_postings[expand_ranges(starts, starts + sizes)[0]]
    top_weights = _MAX_WEIGHT - (top_postings >> _TERM_BITS & _MAX_WEIGHT)
    return ((top_postings & _TERM_MASK) << _WEIGHT_BITS | top_weights).astype(np.uint32), sizes
