"""The reader of the link statistics."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from wikilinker.kb.statistics import REDIRECT_FLAG, TITLE_FLAG, ArrayName, LinkStatistics
from wikilinker.utils.arrays import HashArray, IntArray, find_equal_ranges, load_array
from wikilinker.utils.hashing import hash_name
from wikilinker.wikitext.titles import parse_article_title

MIN_HELD_OUT_ARTICLES = 150  # With fewer, almost every link is to an unseen concept, and trees learn little else.
MAX_HELD_OUT_ARTICLES = 1500


def hash_names(names: Sequence[str]) -> HashArray:
    return np.array([hash_name(name) for name in names], np.uint64)


class KnowledgeBase:
    """Memory-mapped arrays, indexed by concept id or by row of the surface form table."""

    def __init__(self, statistics: LinkStatistics) -> None:
        load = partial(load_array, statistics.directory)
        self.statistics = statistics
        self.site_info = statistics.metadata.site_info
        self.article_count = statistics.metadata.counts["articles"]

        # Indexed by concept id
        self.page_ids = load(ArrayName.PAGE_IDS)  # 0 for a concept without a page
        self.link_counts = load(ArrayName.LINK_COUNTS)
        self.piped_link_counts = load(ArrayName.PIPED_LINK_COUNTS)
        self.lowercase_link_counts = load(ArrayName.LOWERCASE_LINK_COUNTS)
        self.anchor_counts = load(ArrayName.ANCHOR_COUNTS)  # Of distinct anchors

        # Concept c has the entries offsets[c]:offsets[c + 1]. Inlinks and outlinks are ascending concept ids.
        self.inlinks = load(ArrayName.INLINKS)
        self.inlink_offsets = load(ArrayName.INLINK_OFFSETS)
        self.outlinks = load(ArrayName.OUTLINKS)
        self.outlink_offsets = load(ArrayName.OUTLINK_OFFSETS)
        self._title_bytes = load(ArrayName.TITLE_BYTES).data
        self._title_offsets = load(ArrayName.TITLE_OFFSETS)

        # One row per pair of surface form and concept, sorted by the surface form's hash
        self.name_hashes = load(ArrayName.NAME_HASHES)
        self.name_concept_ids = load(ArrayName.NAME_CONCEPT_IDS)
        self.name_flags = load(ArrayName.NAME_FLAGS)
        self.name_link_counts = load(ArrayName.NAME_LINK_COUNTS)
        self.name_piped_counts = load(ArrayName.NAME_PIPED_COUNTS)

    def __len__(self) -> int:
        return len(self.page_ids)

    def get_titles(self, concept_ids: IntArray) -> list[str]:
        starts = self._title_offsets[concept_ids].tolist()
        ends = self._title_offsets[concept_ids + 1].tolist()
        return [str(self._title_bytes[start:end], "utf-8") for start, end in zip(starts, ends, strict=True)]

    def get_title(self, concept_id: int) -> str:
        return self.get_titles(np.array([concept_id]))[0]

    def count_inlinks(self, concept_ids: IntArray) -> IntArray:
        return self.inlink_offsets[concept_ids + 1] - self.inlink_offsets[concept_ids]

    def lookup_titles(self, titles: Sequence[str]) -> IntArray:
        """Return the concept id of each exact title or redirect, or -1."""
        return self.lookup_title_hashes(hash_names(titles))

    def lookup_title_hashes(self, title_hashes: HashArray) -> IntArray:
        name_rows, title_indices = find_equal_ranges(self.name_hashes, title_hashes, limit=1)
        is_title = self.name_flags[name_rows] & (TITLE_FLAG | REDIRECT_FLAG)
        concept_ids = np.full(len(title_hashes), -1)
        concept_ids[title_indices] = np.where(is_title, self.name_concept_ids[name_rows], -1)
        return concept_ids

    def find_concept(self, title: str) -> int | None:
        """Return the concept id of `title`, which is normalised like a link target and resolved through redirects."""
        concept_ids = self.lookup_titles([title, parse_article_title(title, self.site_info) or ""]).tolist()
        return next((concept_id for concept_id in concept_ids if concept_id >= 0), None)

    @cached_property
    def shuffled_articles(self) -> IntArray:
        """The ids of the concepts that have a page, in a pseudo-random order that depends only on page ids."""
        concept_ids = np.flatnonzero(self.page_ids)
        mixed = self.page_ids[concept_ids].astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        sort_keys = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
        return concept_ids[np.argsort(sort_keys, kind="stable")]

    @property
    def held_out_articles(self) -> IntArray:
        """The articles whose links train and test the rankers. Their text is excluded from anchor contexts."""
        return self.shuffled_articles[: min(MAX_HELD_OUT_ARTICLES, self.article_count // 4)]

    @property
    def training_articles(self) -> IntArray:
        """The held-out articles, or none if they are too few to train on."""
        return self.held_out_articles if len(self.held_out_articles) >= MIN_HELD_OUT_ARTICLES else np.zeros(0, int)
