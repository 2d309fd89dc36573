"""An index from normalised keys, such as a name's stems or its last word, to the hashes of the wiki's surface forms.

It contains no counts, so an update only adds the new surface forms, to a delta.
"""

from enum import IntEnum
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wikilinker.kb.statistics import DISAMBIGUATION_FLAG, LinkStatistics
from wikilinker.text.names import (
    derive_word_forms,
    generate_abbreviations,
    get_initials,
    remove_stop_words,
    tokenize_name,
)
from wikilinker.text.tokenizer import hash_phrases
from wikilinker.utils.arrays import (
    BoolArray,
    HashArray,
    IntArray,
    contains_sorted,
    expand_sizes,
    find_equal_ranges,
    load_array,
    save_array_blocks,
    save_arrays,
)
from wikilinker.utils.database import Connection, create_parquet_views, fetch_array_blocks, write_parquet
from wikilinker.utils.filesystem import create_hard_links

_BASE_DIRECTORY = "spellings"
_DELTA_DIRECTORY = "new_spellings"
_NAMES_PER_SHARD = 150_000
_MIN_LINKS_FOR_ABBREVIATIONS = 30


class MatchType(IntEnum):
    """How a mention matched a concept. The values are hashed into the index, and the names are part of features."""

    EXACT = 0
    FOLDED = 1  # Ignoring case, accents and punctuation
    LOOSE = 2  # Also ignoring word order, plurals, stop words and legal forms
    STEM = 3
    SKELETON = 4  # By its consonants
    LAST = 5  # As the last words of a name
    FIRST = 6
    ACRONYM = 7
    CLIPPED = 8  # As an abbreviation
    FULL_NAME = 9  # Through a name in the document that it ends or abbreviates
    LONGER = 10  # Through any other name in the document that contains it
    PART = 11  # Without its first or last word
    SEARCH = 12  # By a majority of its words, through Lucene


def _format_key(match_type: MatchType, text: str) -> str:
    return f"{int(match_type)} {text}"


def hash_keys(keys: list[str]) -> HashArray:
    """Return inverted phrase hashes, which differ from FOLDED keys: those are the phrase hashes of the names."""
    return ~hash_phrases(keys)


def generate_full_keys(tokens: list[str]) -> dict[MatchType, str]:
    """Return the keys of a complete name, which are the same for mentions and for the wiki's names."""
    singulars, stems, consonants = zip(*map(derive_word_forms, remove_stop_words(tokens)), strict=True)
    return {
        MatchType.LOOSE: _format_key(MatchType.LOOSE, " ".join(sorted(singulars))),
        MatchType.STEM: _format_key(MatchType.STEM, " ".join(sorted(stems))),
        MatchType.SKELETON: _format_key(MatchType.SKELETON, singulars[0][0] + "".join(consonants)),
    }


def generate_short_form_keys(tokens: list[str]) -> dict[MatchType, str]:
    """Return the keys under which a mention finds the names that it may be a short form of."""
    content_tokens = remove_stop_words(tokens)
    is_single_token = len(content_tokens) == 1
    keys: dict[MatchType, str] = {}
    if len(content_tokens) < 3:
        text = derive_word_forms(content_tokens[0]).singular if is_single_token else " ".join(content_tokens)
        keys |= {match_type: _format_key(match_type, text) for match_type in (MatchType.LAST, MatchType.FIRST)}
    if is_single_token and 1 < len(text := content_tokens[0]) < 8:
        keys |= {match_type: _format_key(match_type, text) for match_type in (MatchType.ACRONYM, MatchType.CLIPPED)}
    return keys


def _generate_index_keys(name: str, link_count: int, is_title: bool) -> list[str]:
    """Return the full keys of one of the wiki's names, and for a proper name also the keys of its short forms."""
    if not (tokens := tokenize_name(name)):
        return []
    keys = list(generate_full_keys(tokens).values())
    if not (is_title or link_count > 1) or name.islower() or name.endswith(")") or ", " in name:
        return keys
    content_tokens = remove_stop_words(tokens)
    if len(content_tokens) > 1:
        keys.append(_format_key(MatchType.LAST, derive_word_forms(content_tokens[-1]).singular))
        keys.append(_format_key(MatchType.FIRST, derive_word_forms(content_tokens[0]).singular))
    if len(content_tokens) > 2:
        keys.append(_format_key(MatchType.FIRST, " ".join(content_tokens[:2])))
        keys.append(_format_key(MatchType.LAST, " ".join(content_tokens[-2:])))
    if 1 < len(tokens) < 9:
        keys.append(_format_key(MatchType.ACRONYM, get_initials(name)))
    if link_count >= _MIN_LINKS_FOR_ABBREVIATIONS and len(tokens) == 1:
        keys += [_format_key(MatchType.CLIPPED, abbreviation) for abbreviation in generate_abbreviations(tokens[0])]
    return keys


def select_new_names(
    database: Connection, output_path: Path, statistics: LinkStatistics, base_statistics: LinkStatistics | None
) -> None:
    """Write the surface forms that `base_statistics` lacks, with one row group per shard."""
    statistics.create_views(database, "surface_forms")
    if base_statistics:
        base_statistics.create_views(database, "surface_forms", prefix="base_")
    query = f"""
        SELECT any_value(name) AS name, hash, sum(count)::INT AS link_count,
               bool_or(flags & ~{DISAMBIGUATION_FLAG} > 0) AS is_title
        FROM surface_forms {"WHERE hash NOT IN (SELECT hash FROM base_surface_forms)" if base_statistics else ""}
        GROUP BY hash ORDER BY hash
    """
    write_parquet(database, query, output_path, _NAMES_PER_SHARD)


def write_alias_shard(output_path: Path, row_group: int, names_path: Path) -> None:
    """Write one row of `key`, `hash` and `link_count` per key of the names in `row_group`."""
    names = pq.ParquetFile(names_path).read_row_group(row_group, use_threads=False)
    columns = (names[column].to_pylist() for column in ("name", "link_count", "is_title"))
    keys_by_name = list(map(_generate_index_keys, *columns, strict=True))
    key_hashes = np.r_[hash_keys([key for keys in keys_by_name for key in keys]), hash_phrases(names["name"])]
    name_rows = np.r_[expand_sizes([len(keys) for keys in keys_by_name]), np.arange(len(names))]
    shard = names.select(["hash", "link_count"]).take(name_rows).append_column("key", pa.array(key_hashes))
    pq.write_table(shard, output_path, use_dictionary=False)


def merge_alias_shards(
    database: Connection, output_directory: Path, shard_paths: list[Path], base_directory: Path | None
) -> None:
    """Sort the shards by key and descending link count, into a new index or into the delta of `base_directory`."""
    selects = ["SELECT 0::UBIGINT AS key, 0::UBIGINT AS hash, 0 AS link_count WHERE false"]
    if shard_paths:
        create_parquet_views(database, new_aliases=shard_paths)
        selects.append("SELECT key, hash, link_count FROM new_aliases WHERE key != 0")
    if base_directory:
        create_hard_links(base_directory / _BASE_DIRECTORY, output_directory / _BASE_DIRECTORY)
        keys, name_hashes = _load_table(base_directory / _DELTA_DIRECTORY)
        database.register("previous_delta", pa.table({"key": keys, "hash": name_hashes}))
        selects.append("SELECT key, hash, 0 FROM previous_delta")
    else:
        save_arrays(output_directory / _DELTA_DIRECTORY, dict.fromkeys(["key", "hash"], np.zeros(0, np.uint64)))
    query = f"SELECT key, hash FROM ({' UNION ALL '.join(selects)}) ORDER BY key, link_count DESC, hash"
    table_directory = output_directory / (_DELTA_DIRECTORY if base_directory else _BASE_DIRECTORY)
    save_array_blocks(table_directory, fetch_array_blocks(database, query))


def _load_table(directory: Path) -> tuple[HashArray, HashArray]:
    return load_array(directory, "key"), load_array(directory, "hash")


class AliasIndex:
    def __init__(self, directory: Path) -> None:
        self._tables = [_load_table(directory / name) for name in (_BASE_DIRECTORY, _DELTA_DIRECTORY)]

    def find_names(self, query_keys: HashArray, limit: int) -> tuple[HashArray, IntArray]:
        """Return `(name_hashes, query_indices)` for up to `limit` names per key from the base, and from the delta."""
        hash_blocks = []
        index_blocks = []
        for sorted_keys, name_hashes in self._tables:
            key_indices, query_indices = find_equal_ranges(sorted_keys, query_keys, limit)
            hash_blocks.append(name_hashes[key_indices])
            index_blocks.append(query_indices)
        return np.concatenate(hash_blocks), np.concatenate(index_blocks)

    def contains_keys(self, query_keys: HashArray) -> BoolArray:
        return np.logical_or(*(contains_sorted(sorted_keys, query_keys) for sorted_keys, _ in self._tables))
