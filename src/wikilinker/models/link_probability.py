"""The link probability artefact: how often each name in running text is a link, and how each word is used.

This distinguishes "Bank of England" from "of the". It is counted on every page shard. Refreshes reuse it unchanged.
"""

from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wikilinker.entity_typing.concept_types import ConceptTypes, TypeReader
from wikilinker.extraction.pages import Pages
from wikilinker.kb.article_batches import EMPTY_BATCH, ArticleBatch, read_article_batches
from wikilinker.kb.knowledge_base import KnowledgeBase
from wikilinker.kb.statistics import LinkStatistics
from wikilinker.models.vocabulary import HashedVocabulary
from wikilinker.models.word_statistics import WordStatisticsReader, count_word_usage, write_word_statistics
from wikilinker.pipeline.stage_context import ShardJob, StageContext
from wikilinker.pipeline.stage_output import StageMetadata, StageOutput
from wikilinker.text.closed_classes import hash_stop_words
from wikilinker.text.token_shapes import ShapedTokens, tokenize_with_shapes
from wikilinker.text.tokenizer import hash_ngrams, hash_phrases
from wikilinker.utils.arrays import FloatArray, HashArray, load_array, save_arrays
from wikilinker.utils.database import Connection, create_parquet_views

MAX_NAME_TOKENS = 4  # A longer name almost never occurs by chance.
_RARE_PHRASE_PROBABILITIES = [1, 0]


class LinkProbability(StageOutput[StageMetadata]):
    name = "link_probability"
    version = 2

    @property
    def phrases_directory(self) -> Path:
        return self.directory / "models" / "phrases"

    @property
    def words_directory(self) -> Path:
        return self.directory / "models" / "word_usage"


class LinkProbabilityReader:
    def __init__(self, link_probability: LinkProbability) -> None:
        self._vocabulary = HashedVocabulary(link_probability.phrases_directory)
        # The last row is for rare phrases.
        self._probabilities = load_array(link_probability.phrases_directory, "shares")
        self.words = WordStatisticsReader(link_probability.words_directory)

    def get_probabilities(self, phrase_hashes: HashArray) -> tuple[FloatArray, FloatArray]:
        """Return each phrase's probability of being a link, and of being in lower case. A rare phrase has 1 and 0."""
        probabilities = self._probabilities[self._vocabulary.lookup_rows(phrase_hashes)]
        return probabilities[..., 0], probabilities[..., 1]


def build_link_probability(
    context: StageContext, pages: Pages, statistics: LinkStatistics, types: ConceptTypes
) -> StageMetadata:
    output = LinkProbability(context.output_directory)
    names_directory = context.temporary_directory / "names"
    context.run_jobs([ShardJob(hash_surface_forms, names_directory, (statistics,))])
    shards = context.map_items(count_shard_phrases, pages.list_shard_directories(), names_directory, statistics, types)
    stop_word_hashes = hash_stop_words(statistics.metadata.site_info.language)
    with context.connect_database() as database:
        _write_phrase_probabilities(database, output.phrases_directory, [path / "phrases.parquet" for path in shards])
        word_paths = [path / "words.parquet" for path in shards]
        write_word_statistics(database, output.words_directory, word_paths, stop_word_hashes)
    return StageMetadata()


def hash_surface_forms(output_directory: Path, statistics: LinkStatistics) -> None:
    """Write a vocabulary of the phrase hashes of all names."""
    batches = pq.ParquetFile(statistics.get_table_path("surface_forms")).iter_batches(columns=["name"])
    hashes = np.concatenate([hash_phrases(batch["name"]) for batch in batches])
    HashedVocabulary.create_files(output_directory, np.setdiff1d(hashes, np.zeros(1, np.uint64)))


def _count_phrases(batch: ArticleBatch, shaped: ShapedTokens, names: HashedVocabulary) -> pa.Table:
    """Return one row for each occurrence of a name."""
    ngram_hashes = hash_ngrams(shaped.tokens.hashes, MAX_NAME_TOKENS)
    starts, ends = batch.find_link_tokens(shaped.tokens)
    is_short = (starts < ends) & (ends - starts <= MAX_NAME_TOKENS)
    is_link = np.zeros(ngram_hashes.shape, bool)
    is_link[starts[is_short], (ends - starts - 1)[is_short]] = True
    is_name = names.lookup_rows(ngram_hashes) >= 0
    first_tokens, _ = np.nonzero(is_name)
    lowercase = shaped.tokens.is_lowercase[first_tokens]
    return pa.table({"hash": ngram_hashes[is_name], "link": is_link[is_name], "lowercase": lowercase})


def count_shard_phrases(
    output_directory: Path,
    shard_directory: Path,
    names_directory: Path,
    statistics: LinkStatistics,
    types: ConceptTypes,
) -> None:
    names = HashedVocabulary(names_directory)
    type_ids = TypeReader(types).type_ids
    phrase_tables = []
    word_tables = []
    for batch in chain([EMPTY_BATCH], read_article_batches(shard_directory, KnowledgeBase(statistics))):
        shaped = tokenize_with_shapes(batch.texts)
        phrase_tables.append(_count_phrases(batch, shaped, names))
        word_tables.append(count_word_usage(batch, shaped, type_ids[batch.concept_ids] * (batch.concept_ids >= 0)))
    output_directory.mkdir()
    aggregations = [([], "count_all"), ("link", "sum"), ("lowercase", "sum")]
    phrases = pa.concat_tables(phrase_tables).group_by("hash", use_threads=False).aggregate(aggregations)
    pq.write_table(phrases, output_directory / "phrases.parquet", use_dictionary=False)
    words = pa.concat_tables(word_tables)
    sums = words.group_by("hash", use_threads=False).aggregate([(name, "sum") for name in words.column_names[1:]])
    pq.write_table(sums.rename_columns(words.column_names), output_directory / "words.parquet", use_dictionary=False)


def _write_phrase_probabilities(database: Connection, output_directory: Path, count_paths: list[Path]) -> None:
    create_parquet_views(database, phrase_counts=count_paths)
    columns = database.execute("""
        SELECT hash, ((sum(link_sum) + 0.5) / (sum(count_all) + 1))::FLOAT AS link,
               (sum(lowercase_sum) / sum(count_all))::FLOAT AS lowercase
        FROM phrase_counts GROUP BY hash HAVING sum(count_all) >= 2 ORDER BY hash
    """).fetchnumpy()
    HashedVocabulary.create_files(output_directory, np.asarray(columns["hash"]))
    shares = np.r_[np.c_[columns["link"], columns["lowercase"]], [_RARE_PHRASE_PROBABILITIES]]
    save_arrays(output_directory, {"shares": shares.astype(np.float32)})
