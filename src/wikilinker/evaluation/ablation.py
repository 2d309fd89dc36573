"""Ablations: Pilz and Paass's tables, and the default method without each of its additions."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from wikilinker.config import Method, ResourceLimits
from wikilinker.evaluation.scoring import Corpora, evaluate_linker
from wikilinker.evaluation.tables import GRID_SEPARATOR
from wikilinker.extraction.pages import Pages
from wikilinker.kb.statistics import LinkStatistics
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.features.registry import Group
from wikilinker.linking.linker import Linker
from wikilinker.models.ranker_set import RankerSet
from wikilinker.pipeline.stage_context import JobExecutor, StageContext
from wikilinker.snapshots.snapshot import Snapshot
from wikilinker.training.featurization import TrainingConfig
from wikilinker.training.splits import HeldOutArticles
from wikilinker.training.trainer import RankerTrainer
from wikilinker.utils.filesystem import read_json, write_json

COVERAGES = get_args(Method.model_fields["coverage"].annotation)
BEST_FITS = get_args(Method.model_fields["best_fit"].annotation)

METHOD_VARIANTS = {
    "prior alone": Method(ranker="prior"),
    "Ling, Singh and Weld alone": Method(ranker="completion"),
    "paper": Method.paper(),
    "paper, no expansion": Method.paper(expansion=False),
    "paper, no ranker": Method.paper(ranker="none"),
    "default": Method(),
    "default, no expansion": Method(expansion=False),
    "default, no ranker": Method(ranker="none"),
}
TRAINING_VARIANTS = {
    "default, no wider candidates": TrainingConfig(use_all_match_types=False),
    "default, no context model": TrainingConfig(excluded_groups=Group.CONTEXT_MODEL),
    "default, no text around inlinks": TrainingConfig(excluded_groups=Group.ANCHOR_CONTEXTS),
    "default, no context model or text around inlinks": TrainingConfig(
        excluded_groups=Group.CONTEXT_MODEL | Group.ANCHOR_CONTEXTS
    ),
    "default, no coherence in the second pass": TrainingConfig(excluded_groups=Group.COHERENCE),
    "default, no rewritten training text": TrainingConfig(augment=False),
    "default, no inferred redirects": TrainingConfig(excluded_groups=Group.INFERRED_REDIRECTS),
    "default, SVM for trees": TrainingConfig(use_trees=False),
}

type Variant = tuple[Method, RankerSet | None]
"""A method, and the rankers that replace the snapshot's."""


def score_variant(output_path: Path, variant: Variant, directories: Mapping[str, Path], corpora: Corpora) -> None:
    linker = Linker(SnapshotArtifacts(directories), "ablation", *variant)
    scores = {name: evaluate_linker(linker, documents, end_to_end=False).scores for name, documents in corpora.items()}
    write_json(output_path, scores)


def train_variants(context: StageContext, directories: Mapping[str, Path]) -> dict[str, RankerSet]:
    """Return the rankers of each of `TRAINING_VARIANTS`."""
    articles = HeldOutArticles(
        context, Pages.from_directories(directories), LinkStatistics.from_directories(directories)
    )
    rankers = {}
    for index, (name, config) in enumerate(TRAINING_VARIANTS.items()):
        variant_context = replace(context, name=name, output_directory=context.output_directory / str(index))
        trainer = RankerTrainer(variant_context, directories, articles, [], config)
        trainer.train_two_pass_rankers()
        rankers[name] = trainer.rankers
    return rankers


def run_ablation(
    snapshot: Snapshot, corpora: Corpora, resources: ResourceLimits, executor: JobExecutor
) -> dict[str, dict[str, Any]]:
    """Return the scores by corpus and by variant."""
    parent_directory = snapshot.home.root if resources.dask_address else None  # A cluster's workers share the home.
    with tempfile.TemporaryDirectory(prefix=".ablation-", dir=parent_directory) as directory:
        context = StageContext("ablation", Path(directory), resources, executor)
        variants: dict[str, Variant] = {name: (method, None) for name, method in METHOD_VARIANTS.items()}
        variants |= {
            name: (Method(), rankers) for name, rankers in train_variants(context, snapshot.directories).items()
        }
        variants |= {
            f"{coverage}{GRID_SEPARATOR}{best_fit}": (Method.paper(coverage=coverage, best_fit=best_fit), None)
            for coverage in COVERAGES
            for best_fit in BEST_FITS
        }
        score_paths = context.map_items(score_variant, variants.values(), snapshot.directories, corpora)
        scores = dict(zip(variants, map(read_json, score_paths), strict=True))
    return {corpus: {name: scores[name][corpus] for name in variants} for corpus in corpora}
