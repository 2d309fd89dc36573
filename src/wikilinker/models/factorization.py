"""Ling, Singh and Weld's low-rank factorisation of the matrix of concepts and context features.

A context's vector is the sum of its features' vectors, and so is a concept's. The training objective is a softmax
over the other concepts of a mini-batch and one concept with a similar name, so a dot product estimates the pointwise
mutual information of the context and the concept.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from wikilinker.utils.arrays import FloatArray, IntArray
from wikilinker.utils.progress import Progress

RANK = 64
CONTEXT_FEATURE_WEIGHT = 0.25
_BATCH_SIZE = 24
_LEARNING_RATE = 0.07
_WEIGHT_DECAY = 0.01
_INITIAL_SCALE = 0.05
_INITIAL_SQUARED_GRADIENT = 0.02


class TrainingLinks(NamedTuple):
    """Link n has the features `context_rows[n]`, of which -1 is none, and leads to the concept `targets[n]`.

    Concept c has the features `concept_rows[concept_offsets[c]:concept_offsets[c + 1]]`.
    """

    context_rows: IntArray
    targets: IntArray
    concept_rows: IntArray
    concept_offsets: IntArray


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _sum_vectors(vectors: FloatArray, rows: IntArray, weight: float, output: FloatArray) -> None:
    output[:] = 0
    for row in rows:
        if row >= 0:
            for dimension in range(RANK):
                output[dimension] += np.float32(weight) * vectors[row, dimension]


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _apply_gradient(
    vectors: FloatArray, squares: FloatArray, rows: IntArray, weight: float, gradient: FloatArray
) -> None:
    """Take one Adagrad step. Each vector has one sum of squared gradients."""
    square = np.float32(0)
    for dimension in range(RANK):
        square += gradient[dimension] * gradient[dimension]
    for row in rows:
        if row >= 0:
            squares[row] += square * weight * weight / RANK
            step = np.float32(_LEARNING_RATE * weight / np.sqrt(squares[row]))
            decay = np.float32(step * _WEIGHT_DECAY)
            for dimension in range(RANK):
                vectors[row, dimension] += step * gradient[dimension] - decay * vectors[row, dimension]


@njit(cache=True, nogil=True, fastmath=True)
def _train_batches(
    links: TrainingLinks,
    order: IntArray,
    negatives: IntArray,
    context_vectors: FloatArray,
    context_squares: FloatArray,
    concept_vectors: FloatArray,
    concept_squares: FloatArray,
) -> float:
    """Train on the links in `order`. `negatives` is by link. Return the sum of the losses."""
    contexts = np.empty((_BATCH_SIZE, RANK), np.float32)
    concepts = np.empty((2 * _BATCH_SIZE, RANK), np.float32)  # The targets, followed by the negatives
    concept_ids = np.empty(2 * _BATCH_SIZE, np.int64)
    concept_gradients = np.empty_like(concepts)
    context_gradient = np.empty(RANK, np.float32)
    odds = np.empty(_BATCH_SIZE + 1, np.float32)
    loss = 0.0
    for start in range(0, len(order) - _BATCH_SIZE + 1, _BATCH_SIZE):
        batch = order[start : start + _BATCH_SIZE]
        for index, link in enumerate(batch):
            _sum_vectors(context_vectors, links.context_rows[link], CONTEXT_FEATURE_WEIGHT, contexts[index])
            concept_ids[index] = links.targets[link]
            concept_ids[_BATCH_SIZE + index] = negatives[link]
        for index, concept in enumerate(concept_ids):
            rows = links.concept_rows[links.concept_offsets[concept] : links.concept_offsets[concept + 1]]
            _sum_vectors(concept_vectors, rows, 1 / np.sqrt(max(len(rows), 1)), concepts[index])
        concept_gradients[:] = 0
        for index, link in enumerate(batch):
            for choice in range(_BATCH_SIZE + 1):
                other = choice if choice < _BATCH_SIZE else _BATCH_SIZE + index
                score = np.float32(0)
                for dimension in range(RANK):
                    score += contexts[index, dimension] * concepts[other, dimension]
                is_duplicate = other != index and concept_ids[other] == concept_ids[index]
                odds[choice] = 0 if is_duplicate else np.exp(min(max(score, np.float32(-30)), np.float32(30)))
            total = odds.sum()
            loss -= np.log(odds[index] / total)
            context_gradient[:] = 0
            for choice in range(_BATCH_SIZE + 1):
                other = choice if choice < _BATCH_SIZE else _BATCH_SIZE + index
                error = np.float32(other == index) - odds[choice] / total
                for dimension in range(RANK):
                    context_gradient[dimension] += error * concepts[other, dimension]
                    concept_gradients[other, dimension] += error * contexts[index, dimension]
            _apply_gradient(
                context_vectors, context_squares, links.context_rows[link], CONTEXT_FEATURE_WEIGHT, context_gradient
            )
        for index, concept in enumerate(concept_ids):
            rows = links.concept_rows[links.concept_offsets[concept] : links.concept_offsets[concept + 1]]
            _apply_gradient(
                concept_vectors, concept_squares, rows, 1 / np.sqrt(max(len(rows), 1)), concept_gradients[index]
            )
    return loss


def _sample_negatives(generator: np.random.Generator, targets: IntArray, group_keys: list[IntArray]) -> IntArray:
    """Return for each link the target of a random link of its group, in the first grouping where that differs."""
    negatives = targets.copy()
    for keys in group_keys:
        order = np.argsort(keys, kind="stable")
        _, starts, sizes = np.unique(keys[order], return_index=True, return_counts=True)
        positions = np.repeat(starts, sizes) + (generator.random(len(keys)) * np.repeat(sizes, sizes)).astype(int)
        is_unset = (negatives == targets)[order]
        negatives[order[is_unset]] = targets[order[positions[is_unset]]]
    return negatives


def fit_factorization(
    links: TrainingLinks, group_keys: list[IntArray], feature_counts: tuple[int, int], epoch_count: int
) -> tuple[FloatArray, FloatArray, float]:
    """Return the vectors of the context features and of the concept features, and the last epoch's mean loss.

    Links with the same key in one of `group_keys` have similar names. One thread runs, so the result is reproducible.
    """
    generator = np.random.default_rng(0)
    parameters = []
    for count in feature_counts:
        parameters.append(generator.standard_normal((count, RANK), np.float32) * np.float32(_INITIAL_SCALE))
        parameters.append(np.full(count, _INITIAL_SQUARED_GRADIENT, np.float32))
    progress = Progress("context (fit_factorization)", epoch_count * len(links.targets))
    loss = 0.0
    for _ in range(epoch_count):
        negatives = _sample_negatives(generator, links.targets, group_keys)
        order = generator.permutation(len(links.targets))
        loss = 0.0
        for block in np.array_split(order, 1 + len(order) // 200_000):
            loss += _train_batches(links, block, negatives, *parameters)
            progress.add_completed(len(block))
    return parameters[0], parameters[2], loss / max(len(links.targets), 1)
