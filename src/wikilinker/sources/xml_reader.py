"""MediaWiki XML dumps: the header, the pages, and byte ranges that can be read in parallel."""

import bz2
import gzip
import io
import mmap
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, pairwise
from pathlib import Path
from typing import IO, NamedTuple

import indexed_bzip2
import orjson
from lxml import etree

from wikilinker.errors import WikilinkerError
from wikilinker.wikitext.site_info import SiteInfo

type ByteRange = tuple[int, int]

_BZIP2_MAGIC = b"BZh"
_GZIP_MAGIC = b"\x1f\x8b"
_BZIP2_BLOCK_MAGIC = b"1AY&SY"  # In a stream's header, it follows the magic and the block size.
_MAX_STREAM_SEARCH_BYTES = 8 << 20
_CHUNK_BYTES = 1 << 20


class RawPage(NamedTuple):
    """A page's newest revision. `namespace` is None in old schemas, and `text` is None if no revision has one."""

    page_id: int
    revision: int
    timestamp: str
    title: str
    namespace: int | None
    redirect: str | None
    model: str
    text: str | None


class _Content(NamedTuple):
    revision: int = -1
    model: str = "wikitext"
    text: str | None = None


@contextmanager
def _translate_parse_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (etree.XMLSyntaxError, EOFError, zlib.error, gzip.BadGzipFile, ValueError, RuntimeError) as error:
        raise WikilinkerError(f"{path} is truncated, corrupt or not a MediaWiki XML dump ({error}).") from None


def open_compressed(path: Path, thread_count: int = 1) -> IO[bytes]:
    """Open a bzip2, gzip or uncompressed file."""
    with path.open("rb") as file:
        magic = file.read(len(_BZIP2_MAGIC))
    if magic == _BZIP2_MAGIC:
        return indexed_bzip2.open(str(path), parallelization=thread_count)
    return gzip.open(path) if magic.startswith(_GZIP_MAGIC) else path.open("rb")  # type: ignore[return-value]


def _read_chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(_CHUNK_BYTES), b"")


def _parse_elements(chunks: Iterable[bytes], *local_names: str) -> Iterator[etree._Element]:
    tags = [f"{{*}}{name}" for name in local_names]
    parser = etree.XMLPullParser(tag=tags, huge_tree=True, resolve_entities=False, remove_blank_text=True)
    for chunk in chunks:
        parser.feed(chunk)
        for _, element in parser.read_events():
            yield element
    parser.close()


def _read_namespace_aliases(siteinfo_path: Path) -> dict[str, int]:
    with _translate_parse_errors(siteinfo_path), open_compressed(siteinfo_path) as file:
        response = orjson.loads(file.read()).get("query", {})
    entries = [*response.get("namespaces", {}).values(), *response.get("namespacealiases", [])]
    return {
        entry[key]: entry["id"] for entry in entries for key in ("name", "*", "alias", "canonical") if entry.get(key)
    }


def read_site_info(path: Path, siteinfo_path: Path | None = None) -> SiteInfo:
    """Read the header of the dump `path`, and add the namespace aliases from the API response `siteinfo_path`."""
    with _translate_parse_errors(path):
        element = next(_parse_elements(_read_chunks(open_compressed(path)), "siteinfo", "page"), None)
        if element is None or etree.QName(root := element.getroottree().getroot()).localname != "mediawiki":
            raise ValueError("it has no <mediawiki> element with pages")
    namespaces = {child.text: int(child.get("key")) for child in element.iterfind("{*}namespaces/*") if child.text}
    return SiteInfo(
        name=element.findtext("{*}dbname") or "",
        sitename=element.findtext("{*}sitename") or "",
        language=root.get("{http://www.w3.org/XML/1998/namespace}lang") or "en",
        base=element.findtext("{*}base") or "",
        first_letter=element.findtext("{*}case") != "case-sensitive",
        namespaces=namespaces | (_read_namespace_aliases(siteinfo_path) if siteinfo_path else {}),
    )


def split_dump(path: Path, target_bytes: int) -> list[ByteRange]:
    """Return ranges of about `target_bytes`, each starting at a bzip2 stream of pages, or else one range."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        is_bzip2 = data[: len(_BZIP2_MAGIC)] == _BZIP2_MAGIC
        stream_header = data[:4] + _BZIP2_BLOCK_MAGIC
        offsets = [0]
        while is_bzip2 and (search_start := offsets[-1] + target_bytes) < len(data) - target_bytes // 4:
            stream_start = data.find(stream_header, search_start, search_start + _MAX_STREAM_SEARCH_BYTES)
            if stream_start < 0 or not _is_page_stream(data[stream_start : stream_start + _CHUNK_BYTES]):
                break
            offsets.append(stream_start)
            data.madvise(mmap.MADV_DONTNEED)
        return list(pairwise([*offsets, len(data)]))


def _is_page_stream(compressed: bytes) -> bool:
    try:
        return bz2.BZ2Decompressor().decompress(compressed, 100).lstrip().startswith(b"<page>")
    except OSError:
        return False


def _read_range(path: Path, byte_range: ByteRange | None, thread_count: int) -> Iterable[bytes]:
    """Return the decompressed range as one well-formed XML document, in chunks."""
    file_size = path.stat().st_size
    if byte_range is None or byte_range == (0, file_size):
        return _read_chunks(open_compressed(path, thread_count))
    start, end = byte_range
    with path.open("rb") as file:
        file.seek(start)
        decompressed = indexed_bzip2.open(io.BytesIO(file.read(end - start)), parallelization=1)
    prefix = b"<mediawiki>" if start > 0 else b""
    suffix = b"</mediawiki>" if end < file_size else b""
    return chain([prefix], _read_chunks(decompressed), [suffix])


def read_pages(path: Path, byte_range: ByteRange | None = None, thread_count: int = 1) -> Iterator[RawPage]:
    """Yield the pages of a dump, or of one range from `split_dump`. Memory holds one revision at a time."""
    with _translate_parse_errors(path):
        newest_revision = (0, "")  # Its id and timestamp
        content = _Content()  # Of the newest revision with a text
        for element in _parse_elements(_read_range(path, byte_range, thread_count), "revision", "page"):
            children = {child.tag.rpartition("}")[2]: child for child in element if isinstance(child.tag, str)}
            element_id = int(_get_text(children, "id") or 0)
            if element.tag.endswith("revision"):
                newest_revision = max(newest_revision, (element_id, _get_text(children, "timestamp")))
                if element_id >= content.revision and _has_text(children.get("text")):
                    model = _get_text(children, "model") or "wikitext"
                    content = _Content(element_id, model, _get_text(children, "text"))
            else:
                title = _get_text(children, "title")
                namespace = int(_get_text(children, "ns")) if "ns" in children else None
                redirect = children["redirect"].get("title", "") if "redirect" in children else None
                yield RawPage(element_id, *newest_revision, title, namespace, redirect, content.model, content.text)
                newest_revision = (0, "")
                content = _Content()
            element.clear()
            while (previous := element.getprevious()) is not None and previous.tag == element.tag:
                element.getparent().remove(previous)


def _has_text(element: etree._Element | None) -> bool:
    """Return False for a hidden text, and for one that the dump's writer could not load."""
    if element is None or element.get("deleted"):
        return False
    is_omitted = not element.text and int(element.get("bytes", 0)) > 0
    if is_omitted and (element.get("id") or element.get("location")):
        raise ValueError("it is a stub dump, whose revisions have no text")
    return not is_omitted


def _get_text(children: dict[str, etree._Element], name: str) -> str:
    return (children[name].text or "") if name in children else ""
