"""Queries on the Lucene index. They are built from analysed text and never parsed, so no character is query syntax."""

import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import orjson

from wikilinker.index.jvm_lock import with_jvm_lock
from wikilinker.index.lucene_writer import DOCUMENT_CONCEPT_IDS, LUCENE_DIRECTORY, build_id_query
from wikilinker.index.search_index import SearchIndex
from wikilinker.utils.arrays import FloatArray, IntArray, load_array

type Query = Any
"""A Lucene query, or None, which matches no document."""


class LuceneSearcher:
    @with_jvm_lock
    def __init__(self, index: SearchIndex, language: str) -> None:
        from wikilinker.index.jvm import get_analyzer, get_java_class, get_lucene_class, open_directory

        reader = get_lucene_class("index.DirectoryReader").open(open_directory(index.directory / LUCENE_DIRECTORY))
        weakref.finalize(self, with_jvm_lock(lambda: reader.close())).atexit = False
        signature = "(Lorg/apache/lucene/index/IndexReader;)V"
        self._searcher = get_lucene_class("search.IndexSearcher")(reader, signature=signature)
        self._searcher.setQueryCache(None)
        self._query_builder = get_lucene_class("util.QueryBuilder")(get_analyzer(language))
        self._concept_ids = load_array(index.directory, DOCUMENT_CONCEPT_IDS)
        self._boolean_builder_class = get_lucene_class("search.BooleanQuery$Builder")
        self._boost_query_class = get_lucene_class("search.BoostQuery")
        occur = get_lucene_class("search.BooleanClause$Occur")
        self._occurrences = occur.MUST, occur.SHOULD, occur.FILTER
        # One call returns all hits as JSON. A Python proxy per hit would cost more than the search.
        self._json_writer = get_java_class("com.fasterxml.jackson.databind.ObjectMapper")().writer()

    @with_jvm_lock
    def build_or_query(self, field: str, terms: Iterable[str]) -> Query:
        """Match any of `terms`: whole names in a name field, or words in a text field."""
        return self._query_builder.createBooleanQuery(field, "\n".join(" ".join(term.split()) for term in terms))

    @with_jvm_lock
    def build_min_should_match_query(self, field: str, text: str, min_share: float) -> Query:
        return self._query_builder.createMinShouldMatchQuery(field, text, min_share)

    @with_jvm_lock
    def build_phrase_query(self, field: str, text: str) -> Query:
        return self._query_builder.createPhraseQuery(field, text)

    @with_jvm_lock
    def build_id_filter(self, concept_ids: IntArray) -> Query:
        """Match `concept_ids`, each with a score of 1."""
        return build_id_query(concept_ids) if len(concept_ids) else None

    @with_jvm_lock
    def build_boost_query(self, query: Query, boost: float) -> Query:
        return None if query is None else self._boost_query_class(query, float(boost))

    @with_jvm_lock
    def build_boolean_query(
        self, must: Sequence[Query] = (), should: Sequence[Query] = (), filters: Sequence[Query] = ()
    ) -> Query:
        if any(query is None for query in (*must, *filters)):
            return None
        builder = self._boolean_builder_class()
        for queries, occurrence in zip((must, should, filters), self._occurrences, strict=True):
            for query in queries:
                if query is not None:
                    builder.add(query, occurrence)
        return builder.build()

    @with_jvm_lock
    def _fetch_hits(self, query: Query, limit: int) -> list[dict[str, Any]]:
        if query is None:
            return []
        top_documents = self._searcher.search(query, limit)
        return orjson.loads(self._json_writer.writeValueAsString(top_documents))["scoreDocs"]

    def search(self, query: Query, limit: int) -> tuple[IntArray, FloatArray]:
        """Return the ids and scores of the top `limit` concepts, in descending order of score."""
        hits = self._fetch_hits(query, limit)
        return self._concept_ids[[hit["doc"] for hit in hits]], np.array([hit["score"] for hit in hits])

    @with_jvm_lock
    def has_match(self, filters: Sequence[Query]) -> bool:
        """Return whether any concept matches all `filters`."""
        query = self.build_boolean_query(filters=filters)
        return query is not None and self._searcher.count(query) > 0

    @with_jvm_lock
    def get_summary(self, concept_id: int) -> str:
        """Return the first sentence of the concept's page, or an empty string."""
        hits = self._fetch_hits(self.build_id_filter(np.array([concept_id])), 1)
        return self._searcher.storedFields().document(hits[0]["doc"]).get("summary") if hits else ""
