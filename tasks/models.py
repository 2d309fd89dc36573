"""The tasks that fit models on the concept documents. A refresh applies the existing models to changed concepts."""

from wikilinker.documents.concept_documents import ConceptDocuments
from wikilinker.entity_typing.concept_types import ConceptTypes
from wikilinker.extraction.pages import Pages
from wikilinker.kb.statistics import LinkStatistics
from wikilinker.models import forward_index
from wikilinker.models.context_model import ContextModel, build_context_model, update_context_model
from wikilinker.models.embeddings import Embeddings, build_embeddings, update_embeddings
from wikilinker.models.forward_index import ForwardIndex
from wikilinker.models.link_probability import LinkProbability, build_link_probability
from wikilinker.models.topics import Topics, build_topics, update_topics
from wikilinker.pipeline.stage_cache import StageRunner, report_cached_output
from wikilinker.tasks.decorators import create_stage_task
from wikilinker.text.pipelines import select_spacy_model


@create_stage_task
def train_lda(runner: StageRunner, documents: ConceptDocuments) -> Topics:
    """Fit LDA on link texts, and infer each concept's topics."""
    topic_count = runner.plan.config.topics
    return runner.run_cached_stage(
        Topics,
        inputs=(documents.statistics.key, topic_count),
        build=lambda context: build_topics(context, documents, topic_count),
        update=lambda context, base: update_topics(context, base, documents),
    )


@create_stage_task
def train_embeddings(runner: StageRunner, documents: ConceptDocuments) -> Embeddings:
    """Fit LSA on pages and the words around links, and embed each concept."""
    return runner.run_cached_stage(
        Embeddings,
        inputs=documents.statistics.key,
        build=lambda context: build_embeddings(context, documents),
        update=lambda context, base: update_embeddings(context, base, documents),
    )


@create_stage_task
def build_forward_index(runner: StageRunner, documents: ConceptDocuments, embeddings: Embeddings) -> ForwardIndex:
    """Store each concept's terms with the highest BM25 weights."""
    return runner.run_cached_stage(
        ForwardIndex,
        inputs=embeddings.key,
        build=lambda context: forward_index.build_forward_index(context, documents, embeddings),
        update=lambda context, base: forward_index.update_forward_index(context, base, documents, embeddings),
    )


@create_stage_task
def estimate_link_probability(
    runner: StageRunner, pages: Pages, statistics: LinkStatistics, types: ConceptTypes
) -> LinkProbability:
    """Count how often each name in running text is a link, and how each word is used."""
    if runner.plan.is_incremental:
        return report_cached_output(runner.plan.get_parent_output(LinkProbability))
    return runner.run_cached_stage(
        LinkProbability,
        inputs=(statistics.key, types.key),
        build=lambda context: build_link_probability(context, pages, statistics, types),
    )


@create_stage_task
def train_context_model(runner: StageRunner, documents: ConceptDocuments, types: ConceptTypes) -> ContextModel:
    """Factorise the matrix of concepts and the features of their links' contexts."""
    plan = runner.plan
    token_budget = plan.config.context_tokens or 0
    if plan.is_incremental:
        spacy_model = plan.get_parent_output(ContextModel).metadata.spacy_model
    elif token_budget or plan.config.spacy_model:
        spacy_model = select_spacy_model(documents.statistics.metadata.site_info.language, plan.config.spacy_model)
    else:
        spacy_model = None
    return runner.run_cached_stage(
        ContextModel,
        inputs=(documents.statistics.key, types.key, token_budget, spacy_model.model_dump() if spacy_model else None),
        build=lambda context: build_context_model(context, documents, types, spacy_model, token_budget),
        update=lambda context, base: update_context_model(context, base, documents, types),
    )
