"""Converting a method's decision to one `Link` per surface form, with the user's entities and overrides applied."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from wikilinker.config import LinkOptions
from wikilinker.entity_types import ENTITY_TYPES
from wikilinker.kb.custom_entities import CustomEntity, Override
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.methods.protocol import Decision
from wikilinker.linking.nil_clustering import compute_nil_cluster
from wikilinker.linking.schema import Candidate, ExplainedCandidate, Link
from wikilinker.linking.surface_forms import SurfaceForm
from wikilinker.utils.arrays import FloatArray, IntArray

_PROBABILITY_DIGITS = 4
_REASON_DIGITS = 3


class WikiAnswer(NamedTuple):
    """The method's answer for one surface form. `concept_id` is None for NIL."""

    concept_id: int | None
    confidence: float
    nil_probability: float
    candidates: list[Candidate]


def describe_concept(artifacts: SnapshotArtifacts, concept_id: int) -> dict[str, Any]:
    kb = artifacts.kb
    title = kb.get_title(concept_id)
    wikidata_id = artifacts.types.wikidata_ids[concept_id]
    return {
        "title": title,
        "url": kb.site_info.get_url(title),
        "page_id": int(kb.page_ids[concept_id]) or None,
        "wikidata": f"Q{wikidata_id}" if wikidata_id else None,
        "type": ENTITY_TYPES[artifacts.types.type_ids[concept_id]],
    }


def describe_custom_entity(entity: CustomEntity) -> dict[str, Any]:
    return {"title": entity.title, "url": entity.url, "type": entity.type, "id": entity.id}


def list_candidates(artifacts: SnapshotArtifacts, decision: Decision, rows: IntArray, explain: bool) -> list[Candidate]:
    concept_ids = decision.ranking.candidates.concept_ids[rows]
    titles = artifacts.kb.get_titles(concept_ids)
    scores = decision.probabilities[rows].round(_PROBABILITY_DIGITS).tolist()
    if not explain:
        return list(map(Candidate, titles, scores, strict=True))
    return [
        ExplainedCandidate(
            title=title,
            score=score,
            url=artifacts.kb.site_info.get_url(title),
            summary=artifacts.searcher.get_summary(concept_id),
            reasons={
                name: round(float(values[row]), _REASON_DIGITS) for name, values in decision.ranking.reasons.items()
            },
        )
        for row, concept_id, title, score in zip(rows, concept_ids, titles, scores, strict=True)
    ]


def extract_wiki_answers(
    artifacts: SnapshotArtifacts, decision: Decision, options: LinkOptions
) -> Iterator[WikiAnswer]:
    """Yield the answer for each surface form of the batch."""
    table = decision.ranking.candidates
    listed_rows = np.flatnonzero(table.groups.ranks < options.top_k)
    listed_candidates = list_candidates(artifacts, decision, listed_rows, options.explain)
    form_boundaries = np.arange(len(decision.is_nil) + 1)
    listed_offsets = table.form_ids[listed_rows].searchsorted(form_boundaries).tolist()
    top_rows = table.form_ids.searchsorted(form_boundaries).tolist()
    for form_id, nil_probability in enumerate(decision.nil_probabilities.tolist()):
        candidates = listed_candidates[listed_offsets[form_id] : listed_offsets[form_id + 1]]
        if decision.is_nil[form_id]:
            yield WikiAnswer(None, nil_probability, nil_probability, candidates)
        else:
            row = top_rows[form_id]
            yield WikiAnswer(
                int(table.concept_ids[row]), float(decision.probabilities[row]), nil_probability, candidates
            )


def create_link(form: SurfaceForm, target: dict[str, Any], confidence: float, candidates: list[Candidate]) -> Link:
    """Return a link to `target`, whose offsets the caller sets for each mention."""
    target = target | {"type": target["type"] or form.type or form.predicted_type}
    return Link(
        0, 0, form.text, confidence=round(float(confidence), _PROBABILITY_DIGITS), candidates=candidates, **target
    )


def create_nil_link(form: SurfaceForm, confidence: float, candidates: list[Candidate]) -> Link:
    return Link(
        start=0,
        end=0,
        text=form.text,
        type=form.expanded_type,
        confidence=round(confidence, _PROBABILITY_DIGITS),
        nil_cluster=compute_nil_cluster(form),
        candidates=candidates,
    )


def create_overridden_link(
    artifacts: SnapshotArtifacts, form: SurfaceForm, override: Override, candidates: list[Candidate]
) -> Link:
    if override.concept_id is not None:
        target = describe_concept(artifacts, override.concept_id)
    elif override.entity_index is not None:
        target = describe_custom_entity(artifacts.custom_data.entities[override.entity_index])
    else:
        return replace(create_nil_link(form, 1, candidates), overridden=True)
    other_candidates = [replace(candidate, score=0.0) for candidate in candidates if candidate.title != target["title"]]
    return replace(create_link(form, target, 1, [Candidate(target["title"], 1.0), *other_candidates]), overridden=True)


def merge_custom_entities(
    form: SurfaceForm, wiki_link: Link, entities: list[CustomEntity], probabilities: FloatArray, explain: bool
) -> Link:
    """Return the most probable of `entities` and `wiki_link`, whose probability is the last of `probabilities`."""
    wiki_probability = float(probabilities[-1])
    candidates = [
        replace(candidate, score=round(candidate.score * wiki_probability, _PROBABILITY_DIGITS))
        for candidate in wiki_link.candidates
    ]
    for entity, score in zip(entities, probabilities[:-1].round(_PROBABILITY_DIGITS).tolist(), strict=True):
        if explain:
            candidates.append(
                ExplainedCandidate(entity.title, score, entity.url, entity.description, {"context": score})
            )
        else:
            candidates.append(Candidate(entity.title, score))
    candidates.sort(key=lambda candidate: -candidate.score)
    best_index = int(probabilities[:-1].argmax())
    wiki_confidence = wiki_link.confidence * wiki_probability
    if probabilities[best_index] <= wiki_confidence:
        return replace(wiki_link, confidence=round(wiki_confidence, _PROBABILITY_DIGITS), candidates=candidates)
    return create_link(form, describe_custom_entity(entities[best_index]), probabilities[best_index], candidates)
