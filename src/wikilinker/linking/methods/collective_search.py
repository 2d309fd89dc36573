"""Pilz and Paass's system: Algorithm 1 selects each name's bestFit, and Algorithm 2 retrieves its candidates."""

from functools import cache

import numpy as np

from wikilinker.index.lucene_searcher import Query
from wikilinker.linking.annotations import Annotation, annotate_batch
from wikilinker.linking.candidate_table import CandidateTable, Ranking
from wikilinker.linking.features import registry
from wikilinker.linking.features.common import select_keywords
from wikilinker.linking.methods.protocol import Decision, MethodInputs, calibrate_log_odds, normalize_weights
from wikilinker.linking.relatedness import EnsembleQuery, compute_relatedness, count_shared_inlinks
from wikilinker.linking.window_batch import WindowBatch
from wikilinker.linking.windows import Window
from wikilinker.models.ranker_set import RankerName
from wikilinker.models.vector_math import normalize_rows
from wikilinker.text.tokenizer import hash_phrases, tokenize_texts
from wikilinker.utils.arrays import FloatArray, IntArray, expand_sizes, find_equal_ranges, lookup_sorted

MAX_LINK_TARGETS = 100
KEYWORD_COUNT = 20
MIN_INLINKS = 5  # The paper's inlink prior
BOOST = 5  # For the direct match, the bestFit concept, and local nouns in topic inference
PRIOR_BOOST = 20  # p(c|m) = 1 weighs about as much as two matching name fields.
SCORE_THRESHOLD = 10  # The paper's τ = 1 on BM25's scale: about one matching name field
_EXTRA_HITS = 50  # The inlink prior filters the hits afterwards, since inlink counts are not in the index.
_TITLE_FIELDS = ("titleLong", "title", "redirect")
_NAME_FIELDS = (*_TITLE_FIELDS, "abbreviation", "meantBy")


def _create_table(concept_ids_by_form: list[IntArray]) -> CandidateTable:
    return CandidateTable(expand_sizes(list(map(len, concept_ids_by_form))), np.concatenate(concept_ids_by_form))


def compute_cross_coherence(candidates: CandidateTable, similarities: FloatArray, form_count: int) -> FloatArray:
    """Equation 4: each candidate's mean similarity to each other name's candidates, averaged over `form_count` names.

    `similarities` is a (rows, rows) matrix. Names with identical candidate lists do not support each other.
    """
    form_ids = candidates.form_ids
    concept_ids = candidates.concept_ids
    list_keys = {form_id: concept_ids[form_ids == form_id].tobytes().hex() for form_id in np.unique(form_ids)}
    _, list_ids = np.unique([list_keys[form_id] for form_id in form_ids], return_inverse=True)
    is_counted = (list_ids[:, None] != list_ids) & (concept_ids[:, None] != concept_ids)
    return (similarities * is_counted) @ candidates.groups.normalize_per_group(np.ones(len(candidates))) / form_count


class CollectiveSearchMethod(MethodInputs):
    def disambiguate_batch(self, batch: WindowBatch) -> Decision:
        candidates = self.generate_candidates(batch, annotate_batch(self.artifacts, batch))
        features = candidates.features
        reasons = {
            "prior": features[registry.PRIOR],
            "coherence": features[registry.CROSS_COHERENCE],
            "context": features[registry.RELATIVE_SEARCH_SCORE],
        }
        if self.config.ranker == "none":
            ranking = Ranking(candidates, features[registry.SEARCH_SCORE_SHARE], reasons)
            return normalize_weights(batch, ranking.sort_by_score(self.config.candidates))
        ranker_name = RankerName.PAPER if self.config.coverage == "topics" else RankerName.PAPER_WITHOUT_TOPICS
        scores = self.rankers.models[ranker_name].score(features)
        ranking = Ranking(candidates, scores, reasons).sort_by_score(self.config.candidates)
        decision = calibrate_log_odds(self.artifacts, batch, ranking, self.rankers.calibrations.get(ranker_name))
        top_rows = ranking.candidates.groups.offsets
        decision.is_nil[ranking.candidates.form_ids[top_rows]] = ranking.scores[top_rows] < 0  # The SVM scores NIL 0.
        return decision

    def generate_candidates(self, batch: WindowBatch, annotations: list[Annotation]) -> CandidateTable:
        """Return each surface form's candidates in the search's order, with the features of the Ranking SVM."""
        form_slices = batch.split_rows_by_window(np.arange(len(batch.surface_forms)))
        tables = [
            self._generate_window_candidates(window, annotations[forms])
            for window, forms in zip(batch.windows, form_slices, strict=True)
        ]
        return CandidateTable(
            np.concatenate([table.form_ids + forms.start for table, forms in zip(tables, form_slices, strict=True)]),
            np.concatenate([table.concept_ids for table in tables]),
            {name: np.concatenate([table.features[name] for table in tables]) for name in tables[0].features},
        )

    def _generate_window_candidates(self, window: Window, annotations: list[Annotation]) -> CandidateTable:
        searcher = self.artifacts.searcher
        coverage = self.config.coverage
        names = [form.expanded_text for form in window.surface_forms]
        best_fits = self.find_best_fits(names) if self.config.best_fit != "none" else {}
        uses_context = coverage in ("context", "topics")
        context_words = self._select_context_words(window, names, annotations) if uses_context else [[]] * len(names)
        id_blocks = []
        score_blocks = []
        prior_blocks = []
        for form_id, name in enumerate(names):
            entity_type = window.surface_forms[form_id].expanded_type or annotations[form_id].type
            type_query = searcher.build_or_query("type", [entity_type] if entity_type and coverage != "name" else [])
            context_query = searcher.build_or_query("context", context_words[form_id])
            concept_ids, scores = self._search_name(name, best_fits.get(form_id), [type_query, context_query])
            id_blocks.append(concept_ids)
            score_blocks.append(scores)
            prior_blocks.append(lookup_sorted(*self._compute_priors(name), concept_ids))
        candidates = _create_table(id_blocks)
        scores = np.concatenate(score_blocks)
        similarities = self._compute_similarities(candidates.concept_ids)
        candidates.features = {
            registry.LOG_SEARCH_SCORE: np.log(scores + 1e-6),
            registry.SEARCH_SCORE_SHARE: candidates.groups.normalize_per_group(scores),
            registry.RELATIVE_SEARCH_SCORE: scores / candidates.groups.reduce_per_group(np.maximum, scores + 1e-9),
            registry.PRIOR: np.concatenate(prior_blocks),
            registry.CROSS_COHERENCE: compute_cross_coherence(candidates, similarities, len(names)),
        }
        if coverage == "topics":
            candidates.features[registry.TOPIC_DISTANCE] = self._compute_topic_distances(names, annotations, candidates)
        return candidates

    def find_best_fits(self, names: list[str]) -> dict[int, int]:
        """Algorithm 1: return the bestFit concept id of each name that has one, by the name's index."""
        searcher = self.artifacts.searcher
        ensemble = EnsembleQuery(self.artifacts, self.statistics, names)
        target_ids = ensemble.list_link_targets()
        top_ids = target_ids[np.argsort(-ensemble.compute_weights(target_ids), kind="stable")[:MAX_LINK_TARGETS]]
        id_filter = searcher.build_id_filter(top_ids[self.statistics.contains_concepts(top_ids)])
        queries = [
            searcher.build_boolean_query(must=[searcher.build_phrase_query("nameWords", name)], filters=[id_filter])
            for name in names
        ]
        candidates = _create_table([np.sort(searcher.search(query, MAX_LINK_TARGETS)[0]) for query in queries])
        coherence = compute_cross_coherence(candidates, self._compute_similarities(candidates.concept_ids), len(names))
        rows = candidates.select_top_rows(ensemble.compute_weights(candidates.concept_ids) * (coherence + 1e-9), 1)
        return dict(zip(candidates.form_ids[rows].tolist(), candidates.concept_ids[rows].tolist(), strict=True))

    def _compute_similarities(self, concept_ids: IntArray) -> FloatArray:
        """Return the pairwise similarity matrix that the setting `best_fit` selects."""
        measure = self.config.best_fit
        vectors = normalize_rows(self.artifacts.word_embeddings.get_vectors(concept_ids))
        cosines = (vectors @ vectors.T).clip(0, 1)
        if measure == "cosine":
            return cosines
        left_ids, right_ids = concept_ids[np.indices(cosines.shape).reshape(2, -1)]
        shared_counts = count_shared_inlinks(self.statistics, left_ids, right_ids)[0].reshape(cosines.shape)
        inlink_counts = self.statistics.count_inlinks(concept_ids)
        article_count = self.artifacts.kb.article_count
        relatedness = compute_relatedness(shared_counts, inlink_counts[:, None], inlink_counts, article_count)
        if measure == "topics":
            topic_roots = self.artifacts.topics.get_square_roots(concept_ids)
            return relatedness * (topic_roots @ topic_roots.T)
        return relatedness * cosines if measure == "cosine-ngd" else relatedness

    def _compute_priors(self, name: str) -> tuple[IntArray, FloatArray]:
        """Equation 1: return the ascending ids of the concepts that `name` is an anchor of, and their p(c|m)."""
        kb = self.artifacts.kb
        name_hashes, _ = self.artifacts.alias_index.find_names(hash_phrases([name]), limit=20)
        name_rows, _ = find_equal_ranges(kb.name_hashes, name_hashes, limit=50)
        row_concept_ids = kb.name_concept_ids[name_rows]
        link_counts = self.statistics.count_name_links(name_rows) * self.statistics.contains_concepts(row_concept_ids)
        is_linked = link_counts > 0
        concept_ids, indices = np.unique(row_concept_ids[is_linked], return_inverse=True)
        return concept_ids, np.bincount(indices, link_counts[is_linked]) / max(link_counts.sum(), 1)

    def _search_existing(self, query: Query, limit: int) -> tuple[IntArray, FloatArray]:
        concept_ids, scores = self.artifacts.searcher.search(query, limit)
        keep_mask = self.statistics.contains_concepts(concept_ids)
        return concept_ids[keep_mask], scores[keep_mask]

    def _find_direct_match(self, name: str) -> int | None:
        searcher = self.artifacts.searcher
        exact_ids = self.artifacts.kb.lookup_titles([name])
        if self.statistics.contains_concepts(exact_ids)[0]:
            return int(exact_ids[0])
        query = searcher.build_boolean_query(should=[searcher.build_or_query(field, [name]) for field in _TITLE_FIELDS])
        return next(iter(self._search_existing(query, 2)[0].tolist()), None)

    def _extract_keywords(self, text: str) -> list[str]:
        tokens = tokenize_texts([text])
        keyword_indices = select_keywords(self.artifacts, tokens, KEYWORD_COUNT)
        return [text[tokens.starts[index] : tokens.ends[index]] for index in keyword_indices]

    def _select_context_words(self, window: Window, names: list[str], annotations: list[Annotation]) -> list[list[str]]:
        """Return each name's nouns and the window's keywords that occur in the text of a concept with that title."""
        searcher = self.artifacts.searcher
        keywords = self._extract_keywords(window.text) + self._extract_keywords(window.headline)
        get_word_query = cache(lambda word: searcher.build_or_query("context", [word]))
        words_by_name = []
        for name, annotation in zip(names, annotations, strict=True):
            title_query = searcher.build_or_query("title", [name])
            words = list(dict.fromkeys(annotation.nouns + keywords))
            if not searcher.has_match([title_query, searcher.build_or_query("context", words)]):
                words = []
            words_by_name.append([word for word in words if searcher.has_match([title_query, get_word_query(word)])])
        return words_by_name

    def _search_name(
        self, name: str, best_fit_id: int | None, optional_queries: list[Query]
    ) -> tuple[IntArray, FloatArray]:
        """Lines 2 to 12 of Algorithm 2: return the concept ids and scores of the candidates of `name`."""
        searcher = self.artifacts.searcher
        limit = self.config.candidates
        optional_ids = self._find_direct_match(name), best_fit_id
        boosted_ids = np.array([concept_id for concept_id in optional_ids if concept_id is not None], np.int64)
        clauses = [searcher.build_or_query(field, [name]) for field in _NAME_FIELDS]
        clauses.append(searcher.build_min_should_match_query("nameWords", name, 1.0))
        for title in self.artifacts.kb.get_titles(boosted_ids):
            clauses.append(searcher.build_boost_query(searcher.build_or_query("titleLong", [title]), BOOST))
        prior_ids, priors = self._compute_priors(name)
        for row in np.argsort(-priors, kind="stable")[:limit]:
            id_query = searcher.build_id_filter(prior_ids[row : row + 1])
            clauses.append(searcher.build_boost_query(id_query, PRIOR_BOOST * priors[row]))
        query = searcher.build_boolean_query(
            must=[searcher.build_boolean_query(should=clauses)], should=optional_queries
        )
        concept_ids, scores = self._search_existing(query, _EXTRA_HITS + limit)
        min_inlinks = self.statistics.count_inlinks(boosted_ids).min(initial=MIN_INLINKS)
        is_popular = self.statistics.count_inlinks(concept_ids) >= min_inlinks
        if scores[is_popular].max(initial=0) > SCORE_THRESHOLD:
            return concept_ids[is_popular][:limit], scores[is_popular][:limit]
        return concept_ids[:limit], scores[:limit]

    def _compute_topic_distances(
        self, names: list[str], annotations: list[Annotation], candidates: CandidateTable
    ) -> FloatArray:
        """Equation 5. A name's topics are inferred from all `names`, and from its nouns with the weight `BOOST`."""
        topics = self.artifacts.topics
        bags = [names + annotation.nouns * BOOST for annotation in annotations]
        phrase_hashes = hash_phrases([phrase for bag in bags for phrase in bag])
        form_roots = topics.compute_square_roots(topics.infer_topics(phrase_hashes, np.cumsum([0, *map(len, bags)])))
        return 1 - (form_roots[candidates.form_ids] * topics.get_square_roots(candidates.concept_ids)).sum(axis=1)
