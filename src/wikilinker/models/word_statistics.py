"""How the wiki uses each word: its letter case, and its position in and beside linked names."""

from enum import IntEnum
from pathlib import Path

import numpy as np
import pyarrow as pa

from wikilinker.entity_types import ENTITY_TYPES
from wikilinker.kb.article_batches import ArticleBatch
from wikilinker.models.vocabulary import HashedVocabulary
from wikilinker.text.token_shapes import Separator, Shape, ShapedTokens
from wikilinker.utils.arrays import FloatArray, HashArray, IntArray, expand_ranges, load_array, save_arrays
from wikilinker.utils.database import Connection, create_parquet_views

NAME_TYPE_IDS = range(1, ENTITY_TYPES.index("other"))
MAX_WORDS = 1_500_000
_PERSON = ENTITY_TYPES.index("person")
_STOP_WORD_PSEUDOCOUNT = 3  # Lower-case uses, for a wiki that is too small to contain them


class Usage(IntEnum):
    """The stored columns. Each is counted, and then converted to a share of the word's uses."""

    FREQUENCY = 0  # As a logarithm. It is 0 for an unknown word.
    LOWERCASE = 1  # Among the uses inside a sentence
    CAPITALIZED = 2
    UPPERCASE = 3
    BEFORE_PERIOD = 4  # This and the next are among the capitalised uses.
    BEFORE_PERSON = 5  # It marks titles, such as "President".
    WHOLE_NAME = 6
    NAME_START = 7
    NAME_MIDDLE = 8
    NAME_END = 9
    BEFORE_NAME = 10
    AFTER_NAME = 11
    # These begin blocks of one column per name type, with the logarithm of the type's share.
    TYPE_INSIDE = 12
    TYPE_BEFORE = TYPE_INSIDE + len(NAME_TYPE_IDS)
    TYPE_AFTER = TYPE_BEFORE + len(NAME_TYPE_IDS)


COLUMN_COUNT = Usage.TYPE_AFTER + len(NAME_TYPE_IDS)


class WordStatisticsReader:
    """Without files in `directory`, as in a snapshot of format 1, every word is unknown."""

    def __init__(self, directory: Path) -> None:
        self._vocabulary = HashedVocabulary(directory) if directory.exists() else None
        self._usage = load_array(directory, "usage") if self._vocabulary is not None else np.zeros((1, COLUMN_COUNT))

    def get_usage(self, hashes: HashArray) -> FloatArray:
        """Return a (words, columns) matrix. The stored matrix's last row is for unknown words."""
        rows = np.full(len(hashes), -1) if self._vocabulary is None else self._vocabulary.lookup_rows(hashes)
        return self._usage.take(rows, axis=0)


def count_word_usage(batch: ArticleBatch, shaped: ShapedTokens, link_type_ids: IntArray) -> pa.Table:
    """Return one row per distinct word, with its hash and its count for each column."""
    encoded = pa.array(shaped.tokens.hashes).dictionary_encode()
    word_ids = encoded.indices.to_numpy()
    counts = np.zeros((COLUMN_COUNT, len(encoded.dictionary)), np.int32)

    def add_counts(column: int, selector: IntArray) -> None:
        counts[column] += np.bincount(word_ids[selector], minlength=counts.shape[1])

    separators = shaped.separators
    is_inside_sentence = (separators[:-1] == Separator.SPACE) | (separators[:-1] == Separator.COMMA)
    has_period = (separators[1:] == Separator.PERIOD_AND_SPACE) | (separators[1:] == Separator.PERIOD)
    has_capital = shaped.has_capital
    counts[Usage.FREQUENCY] = np.bincount(word_ids)
    add_counts(Usage.LOWERCASE, shaped.shapes == Shape.LOWERCASE)
    add_counts(Usage.CAPITALIZED, has_capital & is_inside_sentence)
    add_counts(Usage.UPPERCASE, shaped.shapes == Shape.UPPERCASE)
    add_counts(Usage.BEFORE_PERIOD, has_capital & has_period)

    starts, ends = batch.find_link_tokens(shaped.tokens)
    is_name = starts < ends
    is_name[is_name] = shaped.shapes[starts[is_name]] >= Shape.UNCASED
    starts, ends, type_ids = starts[is_name], ends[is_name], link_type_ids[is_name]
    is_single = ends - starts == 1
    has_previous = separators[starts] < Separator.SENTENCE_END
    has_next = separators[ends] < Separator.SENTENCE_END
    is_adjacent = (separators[starts] == Separator.SPACE) | (separators[starts] == Separator.PERIOD_AND_SPACE)
    previous_tokens = starts[is_adjacent & (type_ids == _PERSON)] - 1
    is_abbreviation = (shaped.tokens.ends - shaped.tokens.starts)[previous_tokens] <= 4
    is_same_sentence = ~has_period[previous_tokens] | is_abbreviation
    add_counts(Usage.BEFORE_PERSON, previous_tokens[has_capital[previous_tokens] & is_same_sentence])
    add_counts(Usage.WHOLE_NAME, starts[is_single])
    add_counts(Usage.NAME_START, starts[~is_single])
    add_counts(Usage.NAME_MIDDLE, expand_ranges(starts[~is_single] + 1, ends[~is_single] - 1)[0])
    add_counts(Usage.NAME_END, ends[~is_single] - 1)
    add_counts(Usage.BEFORE_NAME, starts[has_previous] - 1)
    add_counts(Usage.AFTER_NAME, ends[has_next])
    for offset, type_id in enumerate(NAME_TYPE_IDS):
        has_type = type_ids == type_id
        add_counts(Usage.TYPE_INSIDE + offset, expand_ranges(starts[has_type], ends[has_type])[0])
        add_counts(Usage.TYPE_BEFORE + offset, starts[has_type & has_previous] - 1)
        add_counts(Usage.TYPE_AFTER + offset, ends[has_type & has_next])
    return pa.table({"hash": encoded.dictionary} | {f"count_{column}": values for column, values in enumerate(counts)})


def _convert_to_shares(counts: FloatArray) -> FloatArray:
    """Convert a (columns, words) matrix of counts."""
    totals = counts[Usage.FREQUENCY]
    usage = counts / (totals + 2)
    usage[Usage.FREQUENCY] = np.log1p(totals)
    cased_totals = counts[Usage.LOWERCASE] + counts[Usage.CAPITALIZED]
    usage[Usage.LOWERCASE] = counts[Usage.LOWERCASE] / (cased_totals + 0.3)
    usage[Usage.CAPITALIZED] = counts[Usage.CAPITALIZED] / (totals - counts[Usage.LOWERCASE] + 2).clip(2)
    for column in (Usage.BEFORE_PERIOD, Usage.BEFORE_PERSON):
        usage[column] = counts[column] / (totals - counts[Usage.LOWERCASE] + 10).clip(10)
    usage[Usage.BEFORE_PERSON] *= 1 - 1 / np.sqrt(counts[Usage.BEFORE_PERSON].clip(1))  # Minus its standard error
    for first_column in (Usage.TYPE_INSIDE, Usage.TYPE_BEFORE, Usage.TYPE_AFTER):
        block = slice(first_column, first_column + len(NAME_TYPE_IDS))
        priors = (counts[block].sum(axis=1, keepdims=True) + 1) / (counts[block].sum() + len(NAME_TYPE_IDS))
        usage[block] = np.log((counts[block] + 2 * priors) / (counts[block].sum(axis=0) + 2) / priors)
    return usage


def write_word_statistics(
    database: Connection, output_directory: Path, count_paths: list[Path], stop_word_hashes: HashArray
) -> None:
    """Sum the tables of `count_word_usage`, and store the most frequent words."""
    create_parquet_views(database, word_counts=count_paths)
    pseudocounts = np.full(len(stop_word_hashes), _STOP_WORD_PSEUDOCOUNT)
    stop_words = {f"count_{int(column)}": pseudocounts for column in (Usage.FREQUENCY, Usage.LOWERCASE)}
    database.register("stop_words", pa.table({"hash": stop_word_hashes} | stop_words))
    columns = database.execute(f"""
        SELECT hash, coalesce(sum(COLUMNS('count_.*')), 0)::FLOAT
        FROM (FROM word_counts UNION ALL BY NAME FROM stop_words)
        GROUP BY hash ORDER BY 2 DESC, hash LIMIT {MAX_WORDS}
    """).fetchnumpy()
    hashes, *counts = columns.values()
    HashedVocabulary.create_files(output_directory, np.asarray(hashes))
    usage = np.r_[_convert_to_shares(np.array(counts)).T, np.zeros((1, COLUMN_COUNT))]
    save_arrays(output_directory, {"usage": np.ascontiguousarray(usage, np.float32)})
