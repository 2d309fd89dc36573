"""Training the mention tagger on held-out articles, and on the user's labelled documents."""

from collections import Counter
from collections.abc import Mapping
from itertools import batched
from pathlib import Path

import numpy as np

from wikilinker.corpora.labels import LabelledDocument
from wikilinker.entity_types import ENTITY_TYPES, normalize_entity_type
from wikilinker.extraction.pages import Pages
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.detection.span_candidates import Spans, generate_name_candidates
from wikilinker.linking.detection.span_features import (
    DECREASING_FEATURES,
    INCREASING_FEATURES,
    compute_span_features,
    compute_type_features,
)
from wikilinker.linking.detection.tagger import Tagger
from wikilinker.linking.detection.token_table import TokenTable
from wikilinker.linking.leave_one_out import LeaveOneOutStatistics
from wikilinker.models.mention_tagger import MentionTagger, MentionTaggerMetadata, TaggerModels
from wikilinker.models.rankers import fit_trees
from wikilinker.models.word_statistics import NAME_TYPE_IDS
from wikilinker.pipeline.stage_context import StageContext
from wikilinker.text.cleaning import clean_text
from wikilinker.training.featurization import CORPUS_WEIGHT
from wikilinker.training.name_labels import Label, LabelledSpan
from wikilinker.training.splits import HeldOutArticles, Split
from wikilinker.training.tagger_examples import TaggerExample, TaggerExampleGenerator
from wikilinker.utils.arrays import Array, BoolArray, FloatArray, IntArray, expand_ranges, load_array, save_arrays

TREE_COUNT = 120
MIN_EXAMPLES_PER_CLASS = 1000  # With fewer names or non-names, the fixed weights remain.
MIN_EXAMPLES_PER_TYPE = 30
EASY_NEGATIVE_SCORE = -2.5  # Of the fixed weights. Only a sample of the non-names below it is kept.
EASY_NEGATIVE_RATE = 0.3
MIN_CORPUS_COVERAGE = 0.5  # A corpus that labels a lower share of the evident names leaves the others unknown.
_ARTICLES_PER_SHARD = 120
_DOCUMENTS_PER_SHARD = 200

type Columns = dict[str, Array]


class _SpanLabels:
    """The labels of `examples`, aligned with their tokens."""

    def __init__(self, table: TokenTable, examples: list[TaggerExample]) -> None:
        rows = [
            (text_id, span.start, span.end, span.label == Label.NAME, span.type_id, span.is_link)
            for text_id, example in enumerate(examples)
            for span in example.spans
        ]
        text_ids, start_offsets, end_offsets, is_name, type_ids, is_link = np.array(rows, int).reshape(-1, 6).T
        starts, ends = table.tokens.find_token_ranges(text_ids, start_offsets, end_offsets)
        is_name = (is_name > 0) & (starts < ends)
        self.name_count = int(is_name.sum())
        self.link_count = int((is_name & (is_link > 0)).sum())
        self._ends = np.full(len(table), -1)  # These three are by a name's first token.
        self._type_ids = np.zeros(len(table), int)
        self._is_link = np.zeros(len(table), bool)
        self._ends[starts[is_name]] = ends[is_name]
        self._type_ids[starts[is_name]] = type_ids[is_name]
        self._is_link[starts[is_name]] = is_link[is_name]
        self._name_counts = _count_covered_tokens(len(table), starts[is_name], ends[is_name])
        self._unknown_counts = _count_covered_tokens(len(table), starts[~is_name], ends[~is_name])

    def is_name(self, spans: Spans) -> BoolArray:
        return self._ends[spans.first] == spans.last + 1

    def is_link(self, spans: Spans) -> BoolArray:
        return self.is_name(spans) & self._is_link[spans.first]

    def get_type_ids(self, spans: Spans) -> IntArray:
        return self._type_ids[spans.first] * self.is_name(spans)

    def overlaps_name(self, spans: Spans) -> BoolArray:
        return self._name_counts[spans.last + 1] > self._name_counts[spans.first]

    def is_unknown(self, spans: Spans) -> BoolArray:
        return self._unknown_counts[spans.last + 1] > self._unknown_counts[spans.first]


def _count_covered_tokens(token_count: int, starts: IntArray, ends: IntArray) -> IntArray:
    """Return the cumulative count of the tokens in the ranges `starts[n]:ends[n]`."""
    return np.cumsum(np.bincount(expand_ranges(starts, np.maximum(starts, ends))[0] + 1, minlength=token_count + 1))


def _featurize_examples(
    artifacts: SnapshotArtifacts, statistics: LeaveOneOutStatistics, examples: list[TaggerExample], is_corpus: bool
) -> Columns | None:
    if not len(table := TokenTable(artifacts, [example.text for example in examples])):
        return None
    spans = generate_name_candidates(artifacts, statistics, table)
    features = compute_span_features(artifacts, table, spans)
    labels = _SpanLabels(table, examples)
    is_name = labels.is_name(spans)
    is_included = ~labels.is_unknown(spans) | (labels.overlaps_name(spans) & features["has_unknown_connector"])
    is_evident = features["default_score"] > 0
    if is_corpus and labels.overlaps_name(spans)[is_evident].sum() < MIN_CORPUS_COVERAGE * is_evident.sum():
        is_included = labels.overlaps_name(spans)
    is_easy = ~is_name & (features["default_score"] < EASY_NEGATIVE_SCORE)
    is_included &= ~is_easy | (np.random.default_rng(len(table)).random(len(is_easy)) < EASY_NEGATIVE_RATE)
    weights = np.where(is_easy, 1 / EASY_NEGATIVE_RATE, 1) * (CORPUS_WEIGHT if is_corpus else 1)
    typed_spans = spans.select_rows(np.isin(labels.get_type_ids(spans), NAME_TYPE_IDS))
    return {
        "features": np.array(list(features.values()), np.float32).T[is_included],
        "feature_names": np.array(list(features)),
        "is_name": is_name[is_included],
        "weights": weights[is_included],
        "type_features": compute_type_features(artifacts, table, typed_spans),
        "type_ids": labels.get_type_ids(typed_spans),
    }


def _concatenate_blocks(blocks: list[Columns]) -> Columns:
    columns = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    return columns | {"feature_names": blocks[0]["feature_names"]}


def _save_blocks(output_directory: Path, blocks: list[Columns | None]) -> None:
    output_directory.mkdir()
    if nonempty_blocks := list(filter(None, blocks)):
        save_arrays(output_directory, _concatenate_blocks(nonempty_blocks))


def featurize_article_spans(
    output_directory: Path, rows: list[int], articles: HeldOutArticles, directories: Mapping[str, Path]
) -> None:
    artifacts = SnapshotArtifacts(directories)
    generators = (TaggerExampleGenerator(artifacts, article) for article in articles.read_rows(rows))
    blocks = [
        _featurize_examples(artifacts, generator.statistics, generator.generate_examples(), is_corpus=False)
        for generator in generators
    ]
    _save_blocks(output_directory, blocks)


def _convert_document(document: LabelledDocument) -> TaggerExample:
    clean = clean_text(document.text, [(mention.start, mention.end) for mention in document.mentions])
    spans = [
        LabelledSpan(
            *clean.from_source_span(mention.start, mention.end),
            Label.NAME,
            ENTITY_TYPES.index(normalize_entity_type(mention.type)),
        )
        for mention in document.mentions
    ]
    return TaggerExample(clean.text, spans)


def featurize_corpus_spans(
    output_directory: Path, documents: list[LabelledDocument], directories: Mapping[str, Path]
) -> None:
    artifacts = SnapshotArtifacts(directories)
    examples = list(map(_convert_document, documents))
    _save_blocks(
        output_directory, [_featurize_examples(artifacts, LeaveOneOutStatistics(artifacts.kb), examples, True)]
    )


def _fit_type_weights(features: FloatArray, type_ids: IntArray) -> FloatArray | None:
    from sklearn.linear_model import LogisticRegression

    is_frequent = np.bincount(type_ids, minlength=1)[type_ids] >= MIN_EXAMPLES_PER_TYPE
    if len(np.unique(type_ids[is_frequent])) < 3:
        return None
    # Every second example loses its concept's type, since the prediction matters for names without a concept.
    features = features.copy()
    features[::2, : len(NAME_TYPE_IDS)] = 0
    model = LogisticRegression(fit_intercept=False, max_iter=200, tol=1e-3).fit(
        features[is_frequent], type_ids[is_frequent]
    )
    weights = np.zeros((features.shape[1], len(NAME_TYPE_IDS)), np.float32)
    weights[-1] = -100  # The last feature is constant, so a type without examples is never predicted.
    weights[:, model.classes_ - NAME_TYPE_IDS.start] = model.coef_.T
    return weights


def _fit_models(columns: Columns) -> TaggerModels:
    models = TaggerModels(type_weights=_fit_type_weights(columns["type_features"], columns["type_ids"]))
    is_name = columns["is_name"]
    if min(is_name.sum(), (~is_name).sum()) >= MIN_EXAMPLES_PER_CLASS:
        features = dict(zip(columns["feature_names"].tolist(), columns["features"].T, strict=True))
        constraints = [(name in INCREASING_FEATURES) - (name in DECREASING_FEATURES) for name in features]
        models.span_scorer = fit_trees(features, is_name, columns["weights"], TREE_COUNT, constraints)
    return models


def _score_held_out_articles(
    artifacts: SnapshotArtifacts, models: TaggerModels, articles: HeldOutArticles
) -> dict[str, float | None]:
    """Score the gate's articles. Type accuracy is measured on links whose anchor the rest of the wiki lacks."""
    counts = Counter[str]()
    for article in articles.read_rows(articles.list_rows(Split.GATE)):
        generator = TaggerExampleGenerator(artifacts, article)
        example = generator.create_original_example()
        if not len(table := TokenTable(artifacts, [example.text])):
            continue
        tagger = Tagger(artifacts, models, generator.statistics)
        names, _ = tagger.select_names(table, [])
        labels = _SpanLabels(table, [example])
        type_ids = labels.get_type_ids(names)
        is_typed = np.isin(type_ids, NAME_TYPE_IDS) & labels.is_link(names) & (names.concept_ids < 0)
        counts.update(
            correct=int(labels.is_name(names).sum()),
            spans=labels.name_count + int((~labels.is_unknown(names)).sum()),
            found_links=int(labels.is_link(names).sum()),
            links=labels.link_count,
            correct_types=int((tagger.predict_type_ids(table, names) == type_ids)[is_typed].sum()),
            types=int(is_typed.sum()),
        )

    def compute_share(count: int, total: int) -> float | None:
        return round(count / total, 4) if total else None

    return {
        "held_out_span_f1": compute_share(2 * counts["correct"], counts["spans"]),
        "held_out_link_recall": compute_share(counts["found_links"], counts["links"]),
        "held_out_type_accuracy": compute_share(counts["correct_types"], counts["types"]),
    }


def build_mention_tagger(
    context: StageContext, directories: Mapping[str, Path], user_documents: list[LabelledDocument]
) -> MentionTaggerMetadata:
    artifacts = SnapshotArtifacts(directories)
    articles = HeldOutArticles(context, Pages.from_directories(directories), artifacts.kb.statistics)
    rows = sorted(set(range(len(artifacts.kb.training_articles))) - set(articles.list_rows(Split.GATE)))
    row_groups = map(list, batched(rows, _ARTICLES_PER_SHARD, strict=False))
    document_groups = map(list, batched(user_documents, _DOCUMENTS_PER_SHARD, strict=False))
    shards = context.run_jobs(
        context.create_jobs(featurize_article_spans, row_groups, articles, directories)
        + context.create_jobs(featurize_corpus_spans, document_groups, directories)
    )
    blocks = [{path.stem: load_array(shard, path.stem) for path in shard.iterdir()} for shard in shards]
    columns = _concatenate_blocks(blocks) if (blocks := list(filter(None, blocks))) else None
    models = _fit_models(columns) if columns else TaggerModels()
    MentionTagger(context.output_directory).write_models(models)
    scores = _score_held_out_articles(artifacts, models, articles)
    return MentionTaggerMetadata(training_span_count=len(columns["is_name"]) if columns else 0, **scores)
