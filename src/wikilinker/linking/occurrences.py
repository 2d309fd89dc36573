"""Answering each occurrence of a surface form.

A short form has the answer of its full name, and all occurrences have one answer. Both are strong evidence but not
rules: an occurrence takes another sense if its own context outweighs them.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wikilinker.config import LinkOptions
from wikilinker.entity_types import ENTITY_TYPES
from wikilinker.linking.answers import WikiAnswer, list_candidates
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.features.context import embed_mentions
from wikilinker.linking.methods.protocol import Decision
from wikilinker.linking.redirect_inference import estimate_redirect_probability
from wikilinker.linking.schema import Candidate
from wikilinker.linking.surface_forms import SurfaceForm
from wikilinker.linking.window_batch import WindowBatch
from wikilinker.models.vector_math import compute_dot_products, compute_sigmoid
from wikilinker.utils.arrays import find_equal_ranges

OTHER_SENSE_PROBABILITY = 0.25  # Before its context is seen, that an occurrence differs from the document's sense
CONTEXT_WEIGHT = 1.5
SAME_TYPE_PENALTY = 1.5  # In log-odds
MIN_OTHER_SENSE_PRIOR = 0.03
MAX_SWITCH_CONFIDENCE = 0.8
_MAX_REDIRECT_PROBABILITY = 0.01  # In a partial dump, a title that may be a redirect is not another sense.
_NIL_CONTEXT_SCORE = 3.0  # That of a typical right answer, since an unknown name has no vector
_PERSON = ENTITY_TYPES.index("person")


def _replace_answer(
    answer: WikiAnswer, concept_id: int | None, confidence: float, first: list[Candidate]
) -> WikiAnswer:
    """Return `answer` for another concept, whose candidate is `first`. The others share the remaining probability."""
    titles = {candidate.title for candidate in first}
    others = [candidate for candidate in answer.candidates if candidate.title not in titles]
    scale = min(1 - confidence, confidence if first else 1)
    candidates = [replace(candidate, score=round(confidence, 4)) for candidate in first]
    candidates += [replace(candidate, score=round(candidate.score * scale, 4)) for candidate in others]
    nil_probability = confidence if concept_id is None else answer.nil_probability * (1 - confidence)
    return WikiAnswer(concept_id, confidence, nil_probability, candidates)


def adopt_antecedent_answer(
    artifacts: SnapshotArtifacts, form: SurfaceForm, answer: WikiAnswer, antecedent_answer: WikiAnswer
) -> WikiAnswer:
    """Return the answer of a short form. That of a person, and an acronym, have their full name's."""
    concept_id = antecedent_answer.concept_id
    if concept_id == answer.concept_id:
        return answer
    if concept_id is None:
        is_coreferent = form.expanded_type == "person" or (form.is_acronym and answer.confidence < 0.5)
    else:
        is_coreferent = artifacts.types.type_ids[concept_id] == _PERSON or form.is_acronym
    if not is_coreferent:
        return answer
    first = [] if concept_id is None else antecedent_answer.candidates[:1]
    return _replace_answer(answer, concept_id, antecedent_answer.confidence, first)


def find_other_senses(
    artifacts: SnapshotArtifacts,
    batch: WindowBatch,
    decision: Decision,
    answers: Sequence[WikiAnswer],
    options: LinkOptions,
) -> dict[int, WikiAnswer]:
    """Return the answers that differ from their surface form's, by index in `batch.mention_tokens`."""
    table = decision.ranking.candidates
    priors = decision.ranking.reasons["prior"]
    sense_ids = np.array([-1 if answer.concept_id is None else answer.concept_id for answer in answers])
    # A form with one mention and no full name was already ranked by that mention's context.
    is_shared = np.array([len(form.spans) > 1 or form.antecedent_index is not None for form in batch.surface_forms])
    is_alternative = (priors >= MIN_OTHER_SENSE_PRIOR) & (table.concept_ids != sense_ids[table.form_ids])
    is_alternative &= estimate_redirect_probability(artifacts, table.concept_ids) < _MAX_REDIRECT_PROBABILITY
    rows = np.flatnonzero(is_shared[table.form_ids] & is_alternative)
    if not len(rows):
        return {}
    mentions, row_indices = find_equal_ranges(batch.mention_tokens.form_ids, table.form_ids[rows])
    form_ids = table.form_ids[rows][row_indices]
    model = artifacts.context_model
    mention_vectors = embed_mentions(artifacts, batch)
    scores = compute_dot_products(
        model.get_concept_vectors(table.concept_ids[rows]), row_indices, mention_vectors, mentions
    )
    sense_scores = compute_dot_products(
        model.get_concept_vectors(sense_ids.clip(0)), form_ids, mention_vectors, mentions
    )
    sense_scores = np.where(sense_ids[form_ids] < 0, _NIL_CONTEXT_SCORE, sense_scores)
    log_odds = CONTEXT_WEIGHT * (scores - sense_scores) + np.log(OTHER_SENSE_PROBABILITY * priors[rows][row_indices])
    # Two concepts of one type have similar contexts, so a difference between their scores is mostly noise.
    type_ids = artifacts.types.type_ids
    has_same_type = (type_ids[table.concept_ids[rows]][row_indices] == type_ids[sense_ids[form_ids]]) & (
        sense_ids[form_ids] >= 0
    )
    log_odds -= SAME_TYPE_PENALTY * (has_same_type & (type_ids[sense_ids[form_ids]] > 0))
    other_senses = {}
    for pair in sorted(np.flatnonzero(log_odds > 0), key=lambda pair: log_odds[pair]):
        row = rows[row_indices[pair : pair + 1]]
        confidence = MAX_SWITCH_CONFIDENCE * float(compute_sigmoid(log_odds[pair]))
        first = list_candidates(artifacts, decision, row, options.explain)
        concept_id = int(table.concept_ids[row[0]])
        other_senses[int(mentions[pair])] = _replace_answer(answers[form_ids[pair]], concept_id, confidence, first)
    return other_senses
