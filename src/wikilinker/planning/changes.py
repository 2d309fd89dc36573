"""Comparing a plan's YAGO release, settings and custom files with its parent snapshot's."""

from wikilinker.entity_typing.concept_types import ConceptTypes
from wikilinker.index.search_index import SearchIndex
from wikilinker.kb.custom_entities import (
    CustomData,
    CustomEntities,
    CustomFiles,
    read_custom_files,
    recover_custom_data,
)
from wikilinker.kb.knowledge_base import KnowledgeBase
from wikilinker.kb.statistics import LinkStatistics
from wikilinker.models.context_model import ContextModel
from wikilinker.models.embeddings import Embeddings
from wikilinker.models.forward_index import ForwardIndex
from wikilinker.models.link_probability import LinkProbability
from wikilinker.models.mention_tagger import MentionTagger
from wikilinker.models.ranker_set import Rankers
from wikilinker.models.topics import Topics
from wikilinker.pipeline.plan import BuildPlan
from wikilinker.snapshots.snapshot import Snapshot, read_recorded_config


def read_planned_custom_files(plan: BuildPlan, statistics: LinkStatistics) -> CustomFiles:
    """Read the plan's entities and overrides. The parent's rows replace those of a missing or invalid file."""
    previous_data = recover_custom_data(plan.home, plan.parent_id) if plan.parent_id else None
    previous_config = read_recorded_config(plan.home) if previous_data else None  # Without it, a file must exist.
    return read_custom_files(plan.config, previous_config, previous_data or CustomData(), KnowledgeBase(statistics))


def has_changes_besides_dumps(plan: BuildPlan) -> bool:
    """Return whether a refresh has a new YAGO release, new settings, or edited custom files."""
    files = read_planned_custom_files(plan, plan.get_parent_output(LinkStatistics))
    has_edits = bool(files.errors) or files.data != plan.get_parent_output(CustomEntities).read_data()
    return has_edits or has_new_yago(plan) or plan.config != Snapshot(plan.home, plan.parent_id).manifest.config


def get_yago_file_keys(plan: BuildPlan) -> list[str]:
    """Return the keys of the YAGO release that the plan's types come from."""
    if plan.yago_files is None:
        return plan.get_parent_output(ConceptTypes).metadata.yago_file_keys
    return [file.key for file in plan.yago_files]


def has_new_yago(plan: BuildPlan) -> bool:
    parent_types = plan.find_parent_output(ConceptTypes)
    return not parent_types or get_yago_file_keys(plan) != parent_types.metadata.yago_file_keys


def has_outdated_models(snapshot: Snapshot) -> bool:
    """Return whether an output that a training can rebuild is missing, or was built by other code."""
    stages = snapshot.manifest.stages
    model_types = (
        ConceptTypes,
        SearchIndex,
        Topics,
        Embeddings,
        ForwardIndex,
        LinkProbability,
        ContextModel,
        MentionTagger,
        Rankers,
    )
    return any(
        model_type.name not in stages or stages[model_type.name].get("code_version", 1) != model_type.version
        for model_type in model_types
    )
