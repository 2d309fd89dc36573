"""The topics artefact: the LDA model, and each concept's sparse topic vector."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydantic import Field

from wikilinker.documents.concept_documents import ConceptDocuments, read_document_shard
from wikilinker.models.lda import TopicModel, fit_lda_model, hash_link_texts
from wikilinker.pipeline.stage_context import ShardJob, StageContext
from wikilinker.pipeline.stage_output import StageMetadata, StageOutput
from wikilinker.utils.arrays import FloatArray, IntArray, load_array, save_array_blocks
from wikilinker.utils.arrow import flatten_lists
from wikilinker.utils.delta_arrays import DeltaMatrix, RowBlock, create_shard_block, read_row_blocks
from wikilinker.utils.filesystem import create_hard_links

MAX_DEFAULT_TOPICS = 500
ARTICLES_PER_TOPIC = 20
_VECTORS = "topics"


class TopicsMetadata(StageMetadata, frozen=True):
    topic_count: int = Field(alias="topics")


class Topics(StageOutput[TopicsMetadata]):
    name = "topics"
    metadata_type = TopicsMetadata

    @property
    def model_directory(self) -> Path:
        return self.directory / "models" / "lda"


class ConceptTopics(TopicModel):
    """The model, with the stored topic vector of each concept."""

    def __init__(self, topics: Topics) -> None:
        super().__init__(topics.model_directory)
        self.vectors = DeltaMatrix(topics.directory, _VECTORS)

    def get_square_roots(self, concept_ids: IntArray) -> FloatArray:
        return self.compute_square_roots(self.vectors[concept_ids])


def build_topics(context: StageContext, documents: ConceptDocuments, topic_count: int | None) -> TopicsMetadata:
    article_count = documents.statistics.metadata.counts["articles"]
    topic_count = topic_count or min(MAX_DEFAULT_TOPICS, max(2, article_count // ARTICLES_PER_TOPIC))
    shard_paths = documents.ensure_shards(context)
    model_directory = Topics(context.output_directory).model_directory
    context.run_jobs([ShardJob(fit_lda_model, model_directory, (topic_count, shard_paths, documents.statistics))])
    return _write_topic_vectors(context, shard_paths, None)


def update_topics(context: StageContext, base: Topics, documents: ConceptDocuments) -> TopicsMetadata:
    """Infer the topics of `documents` with the model of `base`."""
    create_hard_links(base.model_directory, Topics(context.output_directory).model_directory)
    return _write_topic_vectors(context, documents.ensure_shards(context), base.directory)


def infer_shard_topics(output_directory: Path, shard_path: Path, model_directory: Path) -> None:
    """Write each document's topic vector from its page's links, and the sources of its sampled inlinks."""
    model = TopicModel(model_directory)

    def generate_blocks() -> Iterator[dict[str, IntArray]]:
        for documents in read_document_shard(shard_path, ["link_texts", "source"]):
            source_ids, source_offsets = flatten_lists(documents["source"])
            yield create_shard_block(
                documents["concept"].to_numpy(),
                vectors=model.infer_topics(*hash_link_texts(documents)),
                source_ids=source_ids.to_numpy(),
                source_counts=np.diff(source_offsets),
            )

    save_array_blocks(output_directory, generate_blocks())


def _write_topic_vectors(context: StageContext, shard_paths: list[Path], base_directory: Path | None) -> TopicsMetadata:
    """Write each concept's vector. A concept without links on a page gets the mean of the pages that link to it."""
    model_directory = Topics(context.output_directory).model_directory
    model = TopicModel(model_directory)
    shards = context.map_items(infer_shard_topics, shard_paths, model_directory)
    DeltaMatrix.write(context.temporary_directory, _VECTORS, read_row_blocks(shards, "vectors"), base_directory)
    page_vectors = DeltaMatrix(context.temporary_directory, _VECTORS)

    def generate_blocks() -> Iterator[RowBlock]:
        for shard, (concept_ids, vectors) in zip(shards, read_row_blocks(shards, "vectors"), strict=True):
            source_offsets = np.cumulative_sum(load_array(shard, "source_counts"), include_initial=True)
            source_means = model.compute_group_means(page_vectors[load_array(shard, "source_ids")], source_offsets)
            has_topics = vectors[:, 1, 0] > 0
            yield concept_ids, np.where(has_topics[:, None, None], vectors, source_means)

    DeltaMatrix.write(context.output_directory, _VECTORS, generate_blocks(), base_directory)
    return TopicsMetadata(topic_count=model.topic_count)
