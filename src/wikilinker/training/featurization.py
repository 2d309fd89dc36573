"""Computing the rankers' training rows, in shards."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wikilinker.config import Method
from wikilinker.linking.annotations import annotate_batch
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.candidate_table import CandidateTable
from wikilinker.linking.features.registry import FEATURES, Group
from wikilinker.linking.leave_one_out import LeaveOneOutStatistics
from wikilinker.linking.methods.collective_search import CollectiveSearchMethod
from wikilinker.linking.methods.two_pass import TwoPassMethod
from wikilinker.linking.redirect_inference import infer_redirect_targets
from wikilinker.linking.surface_forms import MentionSpan
from wikilinker.linking.window_batch import WindowBatch, batch_windows
from wikilinker.linking.windows import split_into_windows
from wikilinker.models.ranker_set import RankerName, RankerSet
from wikilinker.training.augmentation import NIL
from wikilinker.training.examples import ExampleGenerator, TrainingExample
from wikilinker.training.splits import HeldOutArticles, Split
from wikilinker.utils.arrays import BoolArray, FloatArray, IntArray, load_array, save_arrays

MEAN_MASKING_RATE = 0.25  # Of a concept without other inlinks. Masked concepts are examples of NIL.
CORPUS_WEIGHT = 3  # Of the user's labels, relative to the wiki's
_MASKING_EXPONENT = 0.8  # A wiki rarely lacks a concept that is linked often.
_TARGET_ARTICLE_COUNT = 600  # With fewer held-out articles, each yields more examples.
_MAX_EXAMPLE_MULTIPLIER = 6
_LABEL_COLUMNS = ("group_ids", "is_correct", "is_nil", "weights")


@dataclass(frozen=True)
class TrainingConfig:
    """The defaults are those of a build. Each ablation changes one."""

    excluded_groups: Group = Group.NONE
    use_all_match_types: bool = True
    augment: bool = True
    use_trees: bool = True


@dataclass
class TrainingRows:
    """One row per candidate. `group_ids` ascends, and identifies the surface form."""

    features: dict[str, FloatArray]
    group_ids: IntArray
    is_correct: BoolArray
    is_nil: BoolArray  # Whether the surface form's label is NIL
    weights: FloatArray

    def select_rows(self, keep_mask: BoolArray | IntArray) -> TrainingRows:
        features = {name: values[keep_mask] for name, values in self.features.items()}
        return TrainingRows(features, *(getattr(self, column)[keep_mask] for column in _LABEL_COLUMNS))

    @staticmethod
    def concatenate_blocks(blocks: list[TrainingRows]) -> TrainingRows:
        """Concatenate at least one block, with the features in the registry's order."""
        names = [name for name in FEATURES if name in blocks[0].features]
        features = {name: np.concatenate([block.features[name] for block in blocks]) for name in names}
        labels = (np.concatenate([getattr(block, column) for block in blocks]) for column in _LABEL_COLUMNS)
        return TrainingRows(features, *labels)

    def save_arrays(self, directory: Path) -> None:
        save_arrays(directory / "features", self.features)
        save_arrays(directory, {column: getattr(self, column) for column in _LABEL_COLUMNS})

    @staticmethod
    def load_arrays(directory: Path) -> TrainingRows:
        features = {path.stem: load_array(path.parent, path.stem) for path in (directory / "features").iterdir()}
        return TrainingRows(features, *(load_array(directory, column) for column in _LABEL_COLUMNS))


def load_training_rows(shard_directories: list[Path], ranker_name: RankerName) -> TrainingRows | None:
    """Return one ranker's rows from the outputs of `featurize_examples`, or None if there are none."""
    blocks = []
    first_group_id = 0
    for directory in shard_directories:
        if (directory / ranker_name).exists():
            block = TrainingRows.load_arrays(directory / ranker_name)
            block.group_ids = block.group_ids + first_group_id
            first_group_id = block.group_ids.max(initial=first_group_id) + 1
            blocks.append(block)
    return TrainingRows.concatenate_blocks(blocks) if blocks else None


def batch_examples(examples: Iterable[TrainingExample]) -> Iterator[tuple[WindowBatch, IntArray]]:
    """Yield batches of the examples' windows, each with the correct concept id of each surface form."""
    tagged_windows = (
        (example, window)
        for example in examples
        for window in split_into_windows(
            example.text, [MentionSpan(mention.start, mention.end, mention.type) for mention in example.mentions]
        )
    )
    for window_examples, batch in batch_windows(tagged_windows):
        gold_ids = [
            example.mentions[form.mention_indices[0]].concept_id
            for example, window in zip(window_examples, batch.windows, strict=True)
            for form in window.surface_forms
        ]
        yield batch, np.array(gold_ids)


def _compute_ranker_inputs(
    split: Split, method: TwoPassMethod, batch: WindowBatch, candidates: CandidateTable
) -> dict[RankerName, CandidateTable]:
    """Return the candidates and features of each ranker that is trained on `split`."""
    if split == Split.FIRST_PASS:
        return {RankerName.FIRST_PASS: candidates}
    if split == Split.SECOND_PASS:
        return {RankerName.SECOND_PASS: method.select_shortlist(batch, candidates).candidates}
    annotations = annotate_batch(method.artifacts, batch)
    collective_search = CollectiveSearchMethod(method.artifacts, method.statistics, method.rankers, Method.paper())
    return {RankerName.PAPER: collective_search.generate_candidates(batch, annotations)}


def _relabel_redirects(
    artifacts: SnapshotArtifacts, candidates: CandidateTable, gold_ids: IntArray, generator: np.random.Generator
) -> None:
    """Replace each label that is a probable redirect by its target, as a complete dump would."""
    target_rows, probabilities = infer_redirect_targets(artifacts, candidates)
    is_redirect = generator.random(len(candidates)) < probabilities
    is_relabelled = is_redirect & (candidates.concept_ids == gold_ids[candidates.form_ids])
    gold_ids[candidates.form_ids[is_relabelled]] = candidates.concept_ids[target_rows[is_relabelled]]


@dataclass(frozen=True)
class FeaturizationTask:
    """What all shards of one split share."""

    split: Split
    articles: HeldOutArticles
    directories: Mapping[str, Path]
    rankers: RankerSet
    config: TrainingConfig


def _generate_article_examples(
    artifacts: SnapshotArtifacts, task: FeaturizationTask, article_rows: list[int]
) -> Iterator[tuple[LeaveOneOutStatistics, list[TrainingExample]]]:
    multiplier = min(_MAX_EXAMPLE_MULTIPLIER, max(1, _TARGET_ARTICLE_COUNT // max(task.articles.count, 1)))
    passage_count, post_count = (1, 1) if task.split == Split.PAPER else (2, 5)
    for article in task.articles.read_rows(article_rows):
        generator = ExampleGenerator(artifacts, article)
        examples = generator.generate_examples(passage_count * multiplier, post_count * multiplier, task.config.augment)
        yield generator.statistics, list(examples)


def featurize_examples(
    output_directory: Path, article_rows: list[int], user_examples: list[TrainingExample], task: FeaturizationTask
) -> None:
    """Write one subdirectory of rows per ranker, for either some held-out articles or some of the user's examples."""
    artifacts = SnapshotArtifacts(task.directories)
    generator = np.random.default_rng([*article_rows[:1], sum(len(example.text) for example in user_examples)])
    example_groups = [(LeaveOneOutStatistics(artifacts.kb), [example]) for example in user_examples]
    example_groups += _generate_article_examples(artifacts, task, article_rows)
    relabel_redirects = article_rows and Group.INFERRED_REDIRECTS not in task.config.excluded_groups
    blocks: dict[RankerName, list[TrainingRows]] = defaultdict(list)
    form_count = 0
    for statistics, examples in example_groups:
        masking_rate = 2 * MEAN_MASKING_RATE * generator.beta(0.4, 0.4)  # The wiki's coverage varies by subject.
        for batch, gold_ids in batch_examples(examples):
            concept_ids = np.unique(gold_ids[gold_ids != NIL])
            masking_probabilities = masking_rate / (1 + statistics.count_inlinks(concept_ids)) ** _MASKING_EXPONENT
            masked_ids = concept_ids[generator.random(len(concept_ids)) < masking_probabilities]
            method = TwoPassMethod(artifacts, statistics.mask_concepts(masked_ids), task.rankers, Method())
            candidates = method.generate_candidates(batch)
            if relabel_redirects:
                _relabel_redirects(artifacts, candidates, gold_ids, generator)
            is_nil = (gold_ids == NIL) | np.isin(gold_ids, masked_ids)
            for ranker_name, table in _compute_ranker_inputs(task.split, method, batch, candidates).items():
                rows = TrainingRows(
                    features={name: values.astype(np.float32) for name, values in table.features.items()},
                    group_ids=table.form_ids + form_count,
                    is_correct=table.concept_ids == gold_ids[table.form_ids],
                    is_nil=is_nil[table.form_ids],
                    weights=np.full(len(table), CORPUS_WEIGHT if user_examples else 1, np.float32),
                )
                blocks[ranker_name].append(rows)
            form_count += len(gold_ids)
    output_directory.mkdir()
    for ranker_name, ranker_blocks in blocks.items():
        TrainingRows.concatenate_blocks(ranker_blocks).save_arrays(output_directory / ranker_name)
