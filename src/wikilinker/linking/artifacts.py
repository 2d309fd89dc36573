"""The readers of a snapshot's artefacts, each opened on first use."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from wikilinker.config import DISABLED
from wikilinker.entity_typing.concept_types import ConceptTypes, TypeReader
from wikilinker.index.alias_index import AliasIndex
from wikilinker.index.lucene_searcher import LuceneSearcher
from wikilinker.index.search_index import SearchIndex
from wikilinker.kb.custom_entities import CustomData, CustomEntities
from wikilinker.kb.knowledge_base import KnowledgeBase
from wikilinker.kb.statistics import LinkStatistics
from wikilinker.models.context_model import ContextModel, ContextModelReader
from wikilinker.models.embeddings import ConceptEmbeddings, Embeddings
from wikilinker.models.forward_index import ForwardIndex, ForwardIndexReader
from wikilinker.models.link_probability import LinkProbability, LinkProbabilityReader
from wikilinker.models.mention_tagger import MentionTagger, TaggerModels
from wikilinker.models.ranker_set import Rankers, RankerSet
from wikilinker.models.topics import ConceptTopics, Topics
from wikilinker.text.pipelines import Pipeline, load_pipeline
from wikilinker.utils.arrays import BoolArray, IntArray


class SnapshotArtifacts:
    def __init__(self, directories: Mapping[str, Path], spacy_model: str | None = None) -> None:
        """`directories` has the stage outputs by name. `spacy_model` replaces the model that the snapshot names."""
        self.directories = directories
        self._spacy_model = spacy_model

    @cached_property
    def kb(self) -> KnowledgeBase:
        return KnowledgeBase(LinkStatistics.from_directories(self.directories))

    @cached_property
    def types(self) -> TypeReader:
        return TypeReader(ConceptTypes.from_directories(self.directories))

    @cached_property
    def searcher(self) -> LuceneSearcher:
        return LuceneSearcher(SearchIndex.from_directories(self.directories), self.kb.site_info.language)

    @cached_property
    def alias_index(self) -> AliasIndex:
        return AliasIndex(SearchIndex.from_directories(self.directories).directory)

    @cached_property
    def word_embeddings(self) -> ConceptEmbeddings:
        return ConceptEmbeddings(Embeddings.from_directories(self.directories))

    @cached_property
    def forward_index(self) -> ForwardIndexReader:
        return ForwardIndexReader(ForwardIndex.from_directories(self.directories))

    @cached_property
    def link_probability(self) -> LinkProbabilityReader:
        return LinkProbabilityReader(LinkProbability.from_directories(self.directories))

    @cached_property
    def topics(self) -> ConceptTopics:
        return ConceptTopics(Topics.from_directories(self.directories))

    @cached_property
    def context_model(self) -> ContextModelReader:
        return ContextModelReader(ContextModel.from_directories(self.directories))

    @cached_property
    def rankers(self) -> RankerSet:
        return Rankers.from_directories(self.directories).read_ranker_set()

    @cached_property
    def tagger_models(self) -> TaggerModels:
        if MentionTagger.name not in self.directories:
            return TaggerModels()
        return MentionTagger.from_directories(self.directories).read_models()

    @cached_property
    def custom_data(self) -> CustomData:
        """The user's entities and overrides. The quality gate omits their directory."""
        if CustomEntities.name not in self.directories:
            return CustomData()
        return CustomEntities.from_directories(self.directories).read_data()

    @cached_property
    def spacy_pipeline(self) -> Pipeline | None:
        recorded_model = ContextModel.from_directories(self.directories).metadata.spacy_model
        name = self._spacy_model or (recorded_model.name if recorded_model else DISABLED)
        return None if name == DISABLED else load_pipeline(name)

    @property
    def has_dependency_features(self) -> bool:
        metadata = ContextModel.from_directories(self.directories).metadata
        return metadata.has_dependency_features and self._spacy_model != DISABLED

    @property
    def requested_spacy_pipeline(self) -> Pipeline | None:
        """The model that the user chose, whose names are added to the tagger's."""
        return self.spacy_pipeline if self._spacy_model else None

    def is_article(self, concept_ids: IntArray) -> BoolArray:
        """Return whether a page or YAGO confirms that each concept is an article, and not only a link target."""
        return (self.kb.page_ids[concept_ids] > 0) | (self.types.yago_type_ids[concept_ids] > 0)
