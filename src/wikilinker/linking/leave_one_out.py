"""Link statistics without one article, so that its links can serve as unseen training examples."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from wikilinker.kb.knowledge_base import KnowledgeBase, hash_names
from wikilinker.utils.arrays import Array, BoolArray, FloatArray, IntArray, find_equal_ranges, lookup_sorted

NO_ARTICLE = -1


class LeaveOneOutStatistics:
    """The counts of `kb`, minus those of the article `article_id`, whose link n is `anchors[n]` to `target_ids[n]`.

    Without an article, they are the counts of `kb` itself.
    """

    def __init__(
        self,
        kb: KnowledgeBase,
        article_id: int = NO_ARTICLE,
        anchors: Sequence[str] = (),
        target_ids: Sequence[int] = (),
    ) -> None:
        self.kb = kb
        self.article_id = article_id
        self._masked_ids = np.zeros(0, int)
        name_rows, link_indices = find_equal_ranges(kb.name_hashes, hash_names(anchors))
        is_target = kb.name_concept_ids[name_rows] == np.array(target_ids, np.int32)[link_indices]
        self._name_rows, first_indices, self._name_link_counts = np.unique(
            name_rows[is_target], return_index=True, return_counts=True
        )
        self._target_ids, target_indices = np.unique(kb.name_concept_ids[self._name_rows], return_inverse=True)

        def sum_per_target(values: Array) -> FloatArray:
            return np.bincount(target_indices, values, len(self._target_ids))

        is_lowercase = np.array([anchors[index][0].islower() for index in link_indices[is_target][first_indices]])
        total_counts = kb.name_link_counts[self._name_rows]
        piped_counts = self._name_link_counts * kb.name_piped_counts[self._name_rows] / np.maximum(total_counts, 1)
        self._link_counts = sum_per_target(self._name_link_counts)
        self._piped_link_counts = sum_per_target(piped_counts)
        self._lowercase_link_counts = sum_per_target(self._name_link_counts * is_lowercase)
        self._anchor_counts = sum_per_target(self._name_link_counts == total_counts)

    @classmethod
    def for_article(cls, kb: KnowledgeBase, article: dict[str, Any]) -> LeaveOneOutStatistics:
        """Return the statistics without a row of `HeldOutArticles`."""
        links = article["links"]
        return cls(kb, article["concept"], [link["anchor"] for link in links], [link["concept"] for link in links])

    def mask_concepts(self, concept_ids: IntArray) -> LeaveOneOutStatistics:
        """Return a copy in which `concept_ids` do not exist."""
        masked = copy.copy(self)
        masked._masked_ids = concept_ids
        return masked

    def count_name_links(self, name_rows: IntArray) -> IntArray:
        """Return the link count of each row of the surface form table."""
        return self.kb.name_link_counts[name_rows] - lookup_sorted(self._name_rows, self._name_link_counts, name_rows)

    def _subtract_article(self, totals: Array, article_counts: Array, concept_ids: IntArray) -> Array:
        return totals[concept_ids] - lookup_sorted(self._target_ids, article_counts, concept_ids)

    def count_links(self, concept_ids: IntArray) -> FloatArray:
        return self._subtract_article(self.kb.link_counts, self._link_counts, concept_ids)

    def count_piped_links(self, concept_ids: IntArray) -> FloatArray:
        return self._subtract_article(self.kb.piped_link_counts, self._piped_link_counts, concept_ids)

    def count_lowercase_links(self, concept_ids: IntArray) -> FloatArray:
        return self._subtract_article(self.kb.lowercase_link_counts, self._lowercase_link_counts, concept_ids)

    def count_anchors(self, concept_ids: IntArray) -> FloatArray:
        return self._subtract_article(self.kb.anchor_counts, self._anchor_counts, concept_ids)

    def count_inlinks(self, concept_ids: IntArray) -> IntArray:
        article_inlinks = lookup_sorted(self._target_ids, np.ones(len(self._target_ids), int), concept_ids)
        return self.kb.count_inlinks(concept_ids) - article_inlinks

    def contains_concepts(self, concept_ids: IntArray) -> BoolArray:
        """Return False for red links, masked concepts, the article, and concepts that exist only through its links."""
        is_concept = concept_ids >= 0
        if self.article_id == NO_ARTICLE and not len(self._masked_ids):
            return is_concept
        valid_ids = np.maximum(concept_ids, 0)
        is_only_linked_here = (self.count_inlinks(valid_ids) == 0) & (self.kb.count_inlinks(valid_ids) > 0)
        depends_on_article = is_only_linked_here & (self.kb.page_ids[valid_ids] == 0)
        is_masked = (concept_ids[:, None] == self._masked_ids).any(axis=1)
        return is_concept & (concept_ids != self.article_id) & ~depends_on_article & ~is_masked
