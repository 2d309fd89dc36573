"""LDA over link texts. gensim trains the model; inference has a fixed initialisation, so that it is deterministic.

A sparse topic vector has the shape (2, TOPICS_PER_VECTOR) and the type uint16: topic ids, and weights in 65,535ths.
"""

import logging
from pathlib import Path

import numpy as np
import pyarrow as pa
from numba import njit

from wikilinker.documents.concept_documents import read_documents
from wikilinker.kb.knowledge_base import KnowledgeBase
from wikilinker.kb.statistics import LinkStatistics
from wikilinker.models.vocabulary import HashedVocabulary, select_frequent_hashes
from wikilinker.text.tokenizer import hash_phrases
from wikilinker.utils.arrays import FloatArray, HashArray, IntArray, expand_sizes, load_array, save_arrays
from wikilinker.utils.arrow import flatten_lists

TOPICS_PER_VECTOR = 8
TOPICS_PER_TERM = 16
WEIGHT_SCALE = 65535
# Between these limits, a third of the wiki's pages is sampled.
MIN_SAMPLE_PAGES = 5_000
MAX_SAMPLE_PAGES = 50_000
VOCABULARY_SIZE = 20_000
_INFERENCE_ITERATIONS = 8


def hash_link_texts(documents: pa.RecordBatch) -> tuple[HashArray, IntArray]:
    """Return the hashes of all link texts, and each document's offsets in them."""
    link_texts, offsets = flatten_lists(documents["link_texts"])
    return hash_phrases(link_texts), offsets


def fit_lda_model(
    output_directory: Path, topic_count: int, shard_paths: list[Path], statistics: LinkStatistics
) -> None:
    from gensim.matutils import Sparse2Corpus
    from gensim.models import LdaModel

    article_ids = KnowledgeBase(statistics).shuffled_articles
    sample = article_ids[: np.clip(len(article_ids) // 3, MIN_SAMPLE_PAGES, MAX_SAMPLE_PAGES)]
    blocks = [hash_link_texts(documents) for documents in read_documents(shard_paths, sample, ["link_texts"])]
    hashes = np.concatenate([block_hashes for block_hashes, _ in blocks])
    document_ids = expand_sizes(np.concatenate([np.diff(offsets) for _, offsets in blocks]))
    vocabulary = HashedVocabulary.create_files(output_directory, select_frequent_hashes(hashes, VOCABULARY_SIZE))
    term_weights = np.ones((len(vocabulary), topic_count))
    if len(vocabulary):
        logging.getLogger("gensim").setLevel(logging.ERROR)
        model = LdaModel(
            Sparse2Corpus(vocabulary.build_count_matrix(hashes, document_ids, len(sample)), documents_columns=False),
            num_topics=topic_count,
            id2word=dict.fromkeys(range(len(vocabulary)), ""),
            passes=max(1, min(10, MIN_SAMPLE_PAGES // len(sample))),
            iterations=20,
            eval_every=None,
            random_state=0,
        )
        term_weights = model.get_topics().T
    save_term_weights(output_directory, term_weights)


def save_term_weights(model_directory: Path, term_weights: FloatArray) -> None:
    """Store the top topics of each term, from a (terms, topics) matrix. Inference ignores the scale of a term's row."""
    top_topics = np.argsort(-term_weights, axis=1, kind="stable")[:, :TOPICS_PER_TERM]
    top_weights = np.take_along_axis(term_weights, top_topics, axis=1)
    relative_weights = (top_weights / top_weights[:, :1]).astype(np.float32)
    arrays = {"topics": top_topics.astype(np.uint16), "weights": relative_weights, "count": term_weights.shape[1]}
    save_arrays(model_directory, arrays)


# These kernels use plain loops, because Numba takes seconds to compile a sort or an array expression.
@njit(cache=True, nogil=True)
def _pop_top_topics(mixture: FloatArray, vector: IntArray) -> None:
    """Write the top topics of the dense `mixture` to the sparse `vector`, and reset `mixture` to zeros."""
    top_weights = np.zeros(TOPICS_PER_VECTOR)
    total = 1e-12
    for topic in range(len(mixture)):
        weight = mixture[topic]
        mixture[topic] = 0
        rank = TOPICS_PER_VECTOR - 1
        if weight > top_weights[rank]:
            total += weight - top_weights[rank]
            while rank and weight > top_weights[rank - 1]:
                top_weights[rank] = top_weights[rank - 1]
                vector[0, rank] = vector[0, rank - 1]
                rank -= 1
            top_weights[rank] = weight
            vector[0, rank] = topic
    for rank in range(TOPICS_PER_VECTOR):
        vector[1, rank] = WEIGHT_SCALE * top_weights[rank] / total


@njit(cache=True, nogil=True)
def _infer_vectors(
    topics: IntArray, weights: FloatArray, terms: IntArray, offsets: IntArray, topic_count: int, vectors: IntArray
) -> None:
    """Run EM on each document `terms[offsets[n]:offsets[n + 1]]`, into `vectors[n]`.

    `topics` and `weights` have the shape (terms, TOPICS_PER_TERM).
    """
    mixture = np.zeros(topic_count)
    next_mixture = np.zeros(topic_count)
    for document in range(len(vectors)):
        if offsets[document] == offsets[document + 1]:
            continue
        mixture.fill(1)
        for _ in range(_INFERENCE_ITERATIONS):
            next_mixture.fill(0)
            for term in terms[offsets[document] : offsets[document + 1]]:
                if term >= 0:
                    total = 1e-9
                    for rank in range(topics.shape[1]):
                        total += weights[term, rank] * mixture[topics[term, rank]]
                    for rank in range(topics.shape[1]):
                        next_mixture[topics[term, rank]] += weights[term, rank] * mixture[topics[term, rank]] / total
            mixture, next_mixture = next_mixture, mixture
        _pop_top_topics(mixture, vectors[document])


@njit(cache=True, nogil=True)
def _average_vectors(vectors: IntArray, offsets: IntArray, topic_count: int, means: IntArray) -> None:
    mixture = np.zeros(topic_count)
    for group in range(len(means)):
        for row in range(offsets[group], offsets[group + 1]):
            for rank in range(TOPICS_PER_VECTOR):
                mixture[vectors[row, 0, rank]] += vectors[row, 1, rank]
        _pop_top_topics(mixture, means[group])


class TopicModel:
    def __init__(self, directory: Path) -> None:
        self._vocabulary = HashedVocabulary(directory)
        self._topics = load_array(directory, "topics")
        self._weights = load_array(directory, "weights")
        self.topic_count = int(load_array(directory, "count"))

    def infer_topics(self, phrase_hashes: HashArray, offsets: IntArray) -> IntArray:
        """Return a sparse vector for each document `phrase_hashes[offsets[n]:offsets[n + 1]]`."""
        vectors = np.zeros((len(offsets) - 1, 2, TOPICS_PER_VECTOR), np.uint16)
        terms = self._vocabulary.lookup_rows(phrase_hashes)
        _infer_vectors(self._topics, self._weights, terms, offsets, self.topic_count, vectors)
        return vectors

    def compute_group_means(self, vectors: IntArray, offsets: IntArray) -> IntArray:
        """Return the sparse mean of each group `vectors[offsets[n]:offsets[n + 1]]`."""
        means = np.zeros((len(offsets) - 1, 2, TOPICS_PER_VECTOR), np.uint16)
        _average_vectors(vectors, offsets, self.topic_count, means)
        return means

    def compute_square_roots(self, vectors: IntArray) -> FloatArray:
        """Return dense square roots of sparse vectors. Their dot product is 1 minus equation 5's Hellinger distance."""
        roots = np.zeros((len(vectors), self.topic_count), np.float32)
        rows, ranks = np.nonzero(vectors[:, 1])
        roots[rows, vectors[rows, 0, ranks]] = np.sqrt(vectors[rows, 1, ranks] / WEIGHT_SCALE)
        return roots
