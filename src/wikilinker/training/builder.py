"""Building the rankers artefact. A refresh reuses it unchanged."""

from collections.abc import Mapping
from pathlib import Path

from wikilinker.corpora.labels import GoldMention, LabelledDocument
from wikilinker.entity_types import normalize_entity_type
from wikilinker.extraction.pages import Pages
from wikilinker.kb.knowledge_base import KnowledgeBase
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.models.ranker_set import Rankers, RankersMetadata
from wikilinker.pipeline.stage_context import StageContext
from wikilinker.text.cleaning import clean_text
from wikilinker.training.augmentation import NIL
from wikilinker.training.examples import ExampleGenerator, TrainingExample, TrainingMention
from wikilinker.training.featurization import TrainingConfig
from wikilinker.training.splits import HeldOutArticles, Split
from wikilinker.training.trainer import RankerTrainer
from wikilinker.training.user_corpora import write_corpus


def _convert_document(document: LabelledDocument, kb: KnowledgeBase) -> TrainingExample:
    clean = clean_text(document.text, [(mention.start, mention.end) for mention in document.mentions])

    def convert_mention(mention: GoldMention) -> TrainingMention:
        concept_id = kb.find_concept(mention.title) if mention.title else None
        start, end = clean.from_source_span(mention.start, mention.end)
        return TrainingMention(
            start, end, NIL if concept_id is None else concept_id, normalize_entity_type(mention.type)
        )

    return TrainingExample(clean.text, list(map(convert_mention, document.mentions)))


def _create_gate_corpus(artifacts: SnapshotArtifacts, articles: HeldOutArticles) -> list[LabelledDocument]:
    documents: list[LabelledDocument] = []
    for article in articles.read_rows(articles.list_rows(Split.GATE)):
        generator = ExampleGenerator(artifacts, article)
        for example in generator.generate_examples(passage_count=1, post_count=1, augment=False):
            mentions = [
                GoldMention(mention.start, mention.end, artifacts.kb.get_title(mention.concept_id))
                for mention in example.mentions
                if mention.concept_id != NIL
            ]
            documents.append(LabelledDocument(f"{generator.title} {len(documents)}", example.text, mentions))
    return [document for document in documents if document.mentions]


def build_rankers(
    context: StageContext,
    directories: Mapping[str, Path],
    user_documents: list[LabelledDocument],
    corpus_digest: str | None,
) -> RankersMetadata:
    """Train on the stage outputs in `directories`, and on `user_documents`, whose digest is `corpus_digest`."""
    output = Rankers(context.output_directory)
    artifacts = SnapshotArtifacts(directories)
    articles = HeldOutArticles(context, Pages.from_directories(directories), artifacts.kb.statistics)
    user_examples = [_convert_document(document, artifacts.kb) for document in user_documents]
    trainer = RankerTrainer(context, directories, articles, user_examples, TrainingConfig())
    form_count = trainer.train_two_pass_rankers()
    trainer.train_paper_rankers()
    output.write_ranker_set(trainer.rankers)
    write_corpus(output.gate_corpus_path, _create_gate_corpus(artifacts, articles))
    return RankersMetadata(corpus_digest=corpus_digest, surface_form_count=form_count)
