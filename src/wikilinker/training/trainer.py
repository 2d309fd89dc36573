"""Fitting and calibrating the rankers. Each pass is trained on articles that the previous pass has not seen."""

import math
from collections.abc import Mapping
from itertools import batched
from pathlib import Path

import numpy as np

from wikilinker.kb.knowledge_base import MIN_HELD_OUT_ARTICLES
from wikilinker.linking.candidate_table import RowGroups
from wikilinker.linking.features import registry
from wikilinker.models.calibration import fit_calibration
from wikilinker.models.ranker_set import RankerName, RankerSet
from wikilinker.models.rankers import Ranker, fit_ranking_svm, fit_trees
from wikilinker.pipeline.stage_context import ShardJob, StageContext
from wikilinker.training.default_rankers import create_default_rankers
from wikilinker.training.examples import TrainingExample
from wikilinker.training.featurization import (
    FeaturizationTask,
    TrainingConfig,
    TrainingRows,
    featurize_examples,
    load_training_rows,
)
from wikilinker.training.splits import HeldOutArticles, Split
from wikilinker.utils.arrays import select_top_k_per_group

MIN_POSITIVE_ROWS = 300  # With fewer, a ranker keeps its default weights.
MIN_NEGATIVE_ROWS = 100
FIRST_PASS_TREES = 100
SECOND_PASS_TREES = 220
MAX_PAPER_DOCUMENTS = 48
_ARTICLES_PER_SHARD = 100
_PAPER_ARTICLES_PER_SHARD = 33
_USER_EXAMPLES_PER_SHARD = 200
# Every sixth block of 50 surface forms is reserved for the calibration.
_CALIBRATION_BLOCK_SIZE = 50
_CALIBRATION_PERIOD = 6


class RankerTrainer:
    """Trains `rankers` in place. `directories` has the outputs of the stages that features are computed from."""

    def __init__(
        self,
        context: StageContext,
        directories: Mapping[str, Path],
        articles: HeldOutArticles,
        user_examples: list[TrainingExample],
        config: TrainingConfig,
    ) -> None:
        self._context = context
        self._directories = directories
        self._articles = articles
        self._user_examples = user_examples
        self._config = config
        self.rankers = RankerSet(create_default_rankers(), uses_all_match_types=config.use_all_match_types)

    def train_two_pass_rankers(self) -> int:
        """Train the default method's rankers, and return the number of surface forms that they were trained on."""
        form_count = 0
        if rows := _load_sufficient_rows(self._featurize_split(Split.FIRST_PASS), RankerName.FIRST_PASS):
            self.rankers.models[RankerName.FIRST_PASS] = self._fit_pass(rows, FIRST_PASS_TREES)
            form_count += len(np.unique(rows.group_ids))
        if rows := _load_sufficient_rows(self._featurize_split(Split.SECOND_PASS), RankerName.SECOND_PASS):
            is_reserved = rows.group_ids // _CALIBRATION_BLOCK_SIZE % _CALIBRATION_PERIOD == 0
            ranker = self._fit_pass(rows.select_rows(~is_reserved), SECOND_PASS_TREES)
            self._add_calibrated_ranker(RankerName.SECOND_PASS, ranker, rows.select_rows(is_reserved))
            form_count += len(np.unique(rows.group_ids))
        return form_count

    def train_paper_rankers(self) -> None:
        """Train the rankers of `--method paper`."""
        shards = self._featurize_split(Split.PAPER)
        if rows := _load_sufficient_rows(shards, RankerName.PAPER):
            without_topics = {name: values for name, values in rows.features.items() if name != registry.TOPIC_DISTANCE}
            for name, features in (
                (RankerName.PAPER, rows.features),
                (RankerName.PAPER_WITHOUT_TOPICS, without_topics),
            ):
                self._add_calibrated_ranker(name, fit_ranking_svm(features, rows.group_ids, rows.is_correct), rows)

    def _featurize_split(self, split: Split) -> list[Path]:
        article_rows = self._articles.list_rows(split)
        user_examples = self._user_examples[::2] if split == Split.FIRST_PASS else self._user_examples
        articles_per_shard = _ARTICLES_PER_SHARD
        if split == Split.PAPER:
            article_rows = article_rows[:MAX_PAPER_DOCUMENTS]
            user_examples = user_examples[:MAX_PAPER_DOCUMENTS]
            articles_per_shard = _PAPER_ARTICLES_PER_SHARD
        elif self._articles.count < MIN_HELD_OUT_ARTICLES:
            article_rows = []
        shard_count = math.ceil(len(article_rows) / articles_per_shard)
        shards: list[tuple[list[int], list[TrainingExample]]] = [
            (article_rows[index::shard_count], []) for index in range(shard_count)
        ]
        shards += [([], list(examples)) for examples in batched(user_examples, _USER_EXAMPLES_PER_SHARD, strict=False)]
        task = FeaturizationTask(split, self._articles, self._directories, self.rankers, self._config)
        directory = self._context.temporary_directory / split.name.lower()
        jobs = [
            ShardJob(featurize_examples, directory / str(index), (*shard, task)) for index, shard in enumerate(shards)
        ]
        return self._context.run_jobs(jobs)

    def _fit_pass(self, rows: TrainingRows, tree_count: int) -> Ranker:
        excluded_groups = self._config.excluded_groups
        features = {
            name: values
            for name, values in rows.features.items()
            if not registry.FEATURES[name].groups & excluded_groups
        }
        if not self._config.use_trees:
            return fit_ranking_svm(features, rows.group_ids, rows.is_correct)
        constraints = [int(registry.FEATURES[name].constraint) for name in features]
        return fit_trees(features, rows.is_correct, rows.weights, tree_count, constraints)

    def _add_calibrated_ranker(self, name: RankerName, ranker: Ranker, rows: TrainingRows) -> None:
        self.rankers.models[name] = ranker
        scores = ranker.score(rows.features)
        top_two_rows = select_top_k_per_group(rows.group_ids, scores, np.arange(len(scores)), 2)
        groups = RowGroups(rows.group_ids[top_two_rows])
        top_rows = top_two_rows[groups.offsets]
        features = groups.compute_calibration_features(scores[top_two_rows], rows.select_rows(top_two_rows).features)
        if calibration := fit_calibration(features, rows.is_correct[top_rows], rows.is_nil[top_rows]):
            self.rankers.calibrations[name] = calibration


def _load_sufficient_rows(shard_directories: list[Path], ranker_name: RankerName) -> TrainingRows | None:
    rows = load_training_rows(shard_directories, ranker_name)
    if rows and rows.is_correct.sum() >= MIN_POSITIVE_ROWS and (~rows.is_correct).sum() >= MIN_NEGATIVE_ROWS:
        return rows
    return None
