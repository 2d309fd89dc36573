"""Generating each surface form's candidates from the alias index, with the evidence of each match type."""

from typing import NamedTuple

import numpy as np

from wikilinker.index.alias_index import MatchType, generate_full_keys, generate_short_form_keys, hash_keys
from wikilinker.kb.knowledge_base import hash_names
from wikilinker.kb.statistics import BASE_TITLE_FLAG, DISAMBIGUATION_FLAG, REDIRECT_FLAG, TITLE_FLAG
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.candidate_table import CandidateTable
from wikilinker.linking.features import registry
from wikilinker.linking.leave_one_out import LeaveOneOutStatistics
from wikilinker.linking.surface_forms import SurfaceForm
from wikilinker.text.closed_classes import is_english
from wikilinker.text.names import remove_stop_words, tokenize_name
from wikilinker.text.tokenizer import hash_phrases
from wikilinker.utils.arrays import Array, FloatArray, IntArray, find_equal_ranges
from wikilinker.wikitext.titles import remove_qualifier

MIN_CANDIDATE_LIMIT = 32  # Per surface form
_MAX_NAMES_PER_KEY = 24
_MAX_CONCEPTS_PER_CLOSE_MATCH = 48  # Per name that matches exactly, folded or loosely
_MAX_CONCEPTS_PER_OTHER_MATCH = 6
_MAX_SEARCH_HITS = 10
_MAX_SEARCH_TOKENS = 8

_RETRIEVAL_WEIGHTS = {
    MatchType.EXACT: 4,
    MatchType.FOLDED: 4,
    MatchType.LOOSE: 3,
    MatchType.STEM: 1,
    MatchType.SKELETON: 0.5,
    MatchType.LAST: 1,
    MatchType.FIRST: 0.7,
    MatchType.ACRONYM: 0.7,
    MatchType.CLIPPED: 0.5,
    MatchType.FULL_NAME: 4,
    MatchType.LONGER: 2,
    MatchType.PART: 0.5,
    MatchType.SEARCH: 1,
}
_RETRIEVAL_WEIGHT_VECTOR = np.array([_RETRIEVAL_WEIGHTS[match_type] for match_type in MatchType])
_FLAGS_BY_FEATURE = {
    registry.TITLE_MATCH: TITLE_FLAG,
    registry.REDIRECT_MATCH: REDIRECT_FLAG,
    registry.BASE_TITLE_MATCH: BASE_TITLE_FLAG,
    registry.DISAMBIGUATION_MATCH: DISAMBIGUATION_FLAG,
}


class _NameMatches(NamedTuple):
    """Surface form `form_ids[n]` matched the row `name_rows[n]` of the knowledge base's surface form table."""

    form_ids: IntArray
    name_rows: IntArray
    match_types: IntArray


class _Evidence(NamedTuple):
    form_ids: IntArray
    concept_ids: IntArray
    match_types: IntArray
    weights: FloatArray


def get_match_strength(match_types: IntArray | MatchType) -> Array:
    """Return 5 for an exact match, down to 1 for a match by consonants, and 0 for a match of a part of a name."""
    return np.maximum(MatchType.SKELETON + 1 - match_types, 0)


def _generate_query_keys(form: SurfaceForm) -> list[tuple[MatchType, str]]:
    if not form.tokens:
        return []
    keys = [*generate_full_keys(form.tokens).items(), *generate_short_form_keys(form.tokens).items()]
    variants = [(MatchType.FULL_NAME, tokenize_name(name.removesuffix("'s"))) for name in form.full_names]
    variants += [(MatchType.LONGER, tokenize_name(name.removesuffix("'s"))) for name in form.longer_names]
    if 1 < len(content_tokens := remove_stop_words(form.tokens)) < 9:
        variants += [(MatchType.PART, content_tokens[:-1]), (MatchType.PART, content_tokens[1:])]
        if "," in form.text:
            variants.append((MatchType.PART, tokenize_name(form.text.partition(",")[0])))
    keys += [(match_type, generate_full_keys(tokens)[MatchType.LOOSE]) for match_type, tokens in variants if tokens]
    return list(dict.fromkeys(keys))


def _match_names(artifacts: SnapshotArtifacts, forms: list[SurfaceForm]) -> _NameMatches:
    texts = [form.text for form in forms]
    all_form_ids = np.arange(len(forms))
    queries = [(form_id, *key) for form_id, form in enumerate(forms) for key in _generate_query_keys(form)]
    key_hashes = np.concatenate([hash_phrases(texts), hash_keys([key for _, _, key in queries])])
    key_form_ids = np.array([*all_form_ids, *(form_id for form_id, _, _ in queries)])
    key_match_types = np.array([MatchType.FOLDED] * len(forms) + [match_type for _, match_type, _ in queries])
    alias_hashes, key_indices = artifacts.alias_index.find_names(key_hashes, _MAX_NAMES_PER_KEY)

    name_hashes = np.concatenate([hash_names(texts), alias_hashes])
    form_ids = np.concatenate([all_form_ids, key_form_ids[key_indices]])
    match_types = np.concatenate([np.full(len(forms), MatchType.EXACT), key_match_types[key_indices]])
    limits = np.where(match_types <= MatchType.LOOSE, _MAX_CONCEPTS_PER_CLOSE_MATCH, _MAX_CONCEPTS_PER_OTHER_MATCH)
    name_rows, name_indices = find_equal_ranges(artifacts.kb.name_hashes, name_hashes, limits)
    return _NameMatches(form_ids[name_indices], name_rows, match_types[name_indices])


def _search_inflected_forms(
    artifacts: SnapshotArtifacts, forms: list[SurfaceForm], matches: _NameMatches
) -> list[_Evidence]:
    """Match the surface forms without a close match by their stems, through the language's Lucene analyzer."""
    close_match_counts = np.bincount(matches.form_ids[matches.match_types <= MatchType.LOOSE], minlength=len(forms))
    evidence = []
    for form_id in np.flatnonzero(close_match_counts == 0):
        if 0 < len(tokens := forms[form_id].tokens) <= _MAX_SEARCH_TOKENS:
            query = artifacts.searcher.build_min_should_match_query("nameWords", forms[form_id].text, 1.0)
            concept_ids, _ = artifacts.searcher.search(query, _MAX_SEARCH_HITS)
            titles = artifacts.kb.get_titles(concept_ids)
            is_whole_name = np.array(
                [len(tokenize_name(remove_qualifier(title))) == len(tokens) for title in titles], bool
            )
            match_types = np.where(is_whole_name, MatchType.LOOSE, MatchType.SEARCH)
            weights = 1.0 + artifacts.kb.link_counts[concept_ids]
            evidence.append(_Evidence(np.full(len(concept_ids), form_id), concept_ids, match_types, weights))
    return evidence


def generate_candidates(
    artifacts: SnapshotArtifacts,
    statistics: LeaveOneOutStatistics,
    forms: list[SurfaceForm],
    limit: int,
    use_all_match_types: bool = True,
) -> CandidateTable:
    """Return each surface form's top candidates. Without `use_all_match_types`, only exact and folded matches count."""
    kb = artifacts.kb
    all_matches = _match_names(artifacts, forms)
    concept_ids = kb.name_concept_ids[all_matches.name_rows]
    link_counts = statistics.count_name_links(all_matches.name_rows)
    flags = kb.name_flags[all_matches.name_rows]
    is_red_link = (concept_ids < 0) & (all_matches.match_types == MatchType.FOLDED)
    red_link_counts = np.bincount(all_matches.form_ids[is_red_link], link_counts[is_red_link], len(forms))

    keep_mask = statistics.contains_concepts(concept_ids) & ((link_counts > 0) | (flags > 0))
    # The keys of "C#" and "C++" are those of "C", so an exact match of such a name excludes the others.
    is_exact = keep_mask & (all_matches.match_types == MatchType.EXACT)
    has_symbol = np.array([form.text.endswith(("#", "+")) for form in forms])
    needs_exact_match = has_symbol & (np.bincount(all_matches.form_ids[is_exact], minlength=len(forms)) > 0)
    if needs_exact_match.any():
        match_keys = all_matches.form_ids << 32 | all_matches.name_rows
        keep_mask &= ~needs_exact_match[all_matches.form_ids] | np.isin(match_keys, match_keys[is_exact])
    if not use_all_match_types:
        keep_mask &= all_matches.match_types <= MatchType.FOLDED
    matches = _NameMatches(*(column[keep_mask] for column in all_matches))
    link_counts = link_counts[keep_mask]
    flags = flags[keep_mask]
    pseudocounts = np.where(flags & (TITLE_FLAG | REDIRECT_FLAG), 1, 0.5 * (flags > 0))
    blocks = [_Evidence(matches.form_ids, concept_ids[keep_mask], matches.match_types, link_counts + pseudocounts)]
    if use_all_match_types and not is_english(kb.site_info.language):  # English has its stems in the alias index.
        blocks += _search_inflected_forms(artifacts, forms, matches)
    evidence = _Evidence(*map(np.concatenate, zip(*blocks, strict=True)))

    pair_keys, evidence_pairs = np.unique(evidence.form_ids << 32 | evidence.concept_ids, return_inverse=True)
    pairs = CandidateTable(pair_keys >> 32, pair_keys & 0xFFFFFFFF)
    cells = evidence_pairs * len(MatchType) + evidence.match_types
    weights = np.bincount(cells, evidence.weights, len(pairs) * len(MatchType)).reshape(-1, len(MatchType))
    candidates, pair_rows = _select_candidates(pairs, weights, statistics, max(limit, MIN_CANDIDATE_LIMIT))

    match_pairs = evidence_pairs[: len(matches.form_ids)]
    match_strengths = get_match_strength(matches.match_types)
    for feature, flag in _FLAGS_BY_FEATURE.items():
        has_flag = flags & flag > 0
        max_strengths = np.zeros(len(pairs))
        np.maximum.at(max_strengths, match_pairs[has_flag], match_strengths[has_flag])
        candidates.features[feature] = max_strengths[pair_rows]
    is_folded = matches.match_types == MatchType.FOLDED
    match_piped_counts = np.where(is_folded, np.minimum(kb.name_piped_counts[matches.name_rows], link_counts), 0)
    piped_counts = np.bincount(match_pairs, match_piped_counts, len(pairs))[pair_rows]
    candidates.features |= {
        registry.PIPED_LINKS: np.log1p(piped_counts),
        registry.PIPED_SHARE: candidates.groups.normalize_per_group(piped_counts, 0.5),
        registry.RED_LINKS: np.log1p(red_link_counts)[candidates.form_ids],
    }
    return candidates


def _select_candidates(
    pairs: CandidateTable, weights: FloatArray, statistics: LeaveOneOutStatistics, limit: int
) -> tuple[CandidateTable, IntArray]:
    """Return the top `limit` pairs per surface form, and their rows in `pairs`. `weights` is (pairs, match types)."""
    totals = pairs.groups.reduce_per_group(np.add, weights)
    shares = weights / (totals + 0.5)
    log_inlinks = np.log1p(statistics.count_inlinks(pairs.concept_ids))
    popularity_scores = 0.02 * log_inlinks * (1 + 3 * (weights[:, MatchType.FOLDED] > 0))
    retrieval_scores = (shares * _RETRIEVAL_WEIGHT_VECTOR).sum(axis=1) + popularity_scores
    rows = pairs.select_top_rows(retrieval_scores, limit)
    rows = rows[statistics.contains_concepts(pairs.concept_ids[rows])]
    candidates = pairs.select_rows(rows)
    candidates.features |= zip(registry.MATCH_LINKS.values(), np.log1p(weights[rows]).T, strict=True)
    candidates.features |= zip(registry.MATCH_SHARE.values(), shares[rows].T, strict=True)
    candidates.features |= {
        name: np.log1p(totals[rows, match_type]) for match_type, name in registry.MATCH_TOTAL.items()
    }
    candidates.features |= {
        registry.RETRIEVAL_SCORE: retrieval_scores[rows],
        registry.INLINKS: log_inlinks[rows],
        registry.PRIOR: pairs.groups.normalize_per_group(weights[:, MatchType.FOLDED])[rows],
    }
    return candidates, rows
