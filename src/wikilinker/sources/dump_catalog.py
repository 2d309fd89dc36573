"""Finding full and daily dumps: on a dump site, among Content File Exports, or in local files."""

import re
from collections.abc import Collection
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Literal, NamedTuple

import orjson
from pydantic import BaseModel, Field

from wikilinker.errors import WikilinkerError
from wikilinker.sources.download import RemoteFile, list_dated_directories, probe_file, read_file_end, read_text
from wikilinker.utils.hashing import compute_digest

INCOMPLETE_DAY_TIMEOUT = timedelta(days=3)  # How long an incomplete daily dump blocks later ones
_MAX_AUXILIARY_DUMP_COUNT = 3  # Legacy dumps that are searched for an export's page_props and namespaces
_NON_PAGE_FILE = re.compile(
    r"index\d*\.txt|-stubs?-|(sums|status|maxrevid)\.txt$|SUMS$|_SUCCESS$|index\.html$|dumpstatus"
)
_BZIP2_END_MARKER = 0x177245385090
_BZIP2_ENDING_BYTES = 11
_DUMP_FILE = re.compile(r"\.xml(-p\d+p\d+)?(\.bz2|\.gz)?$|page_props\.sql|siteinfo-namespaces")
_DATE_IN_NAME = re.compile(r"-(20\d\d-?(?:0\d|1[012])-?[0-3]\d)-")
_MULTISTREAM_JOBS = ("articlesmultistreamdump", "articlesmultistreamdumprecombine")
_SINGLE_STREAM_JOBS = ("articlesdump", "articlesdumprecombine")

type DumpType = Literal["full", "daily"]


def format_date_key(dump_type: DumpType, day: date) -> str:
    return f"{dump_type} {day}"


class Dump(BaseModel, frozen=True, validate_by_name=True, serialize_by_alias=True):
    """One full or daily dump. `day` is None for local files whose names contain no date."""

    type: DumpType = Field(alias="kind")
    day: date | None
    parts: list[RemoteFile] = Field(alias="dumps")
    page_props: RemoteFile | None = None
    siteinfo: RemoteFile | None = None

    @property
    def key(self) -> str:
        return compute_digest([part.key for part in self.parts])

    @property
    def date_key(self) -> str:
        """Identifies a dated dump whether it is read from a dump site or from a file."""
        return format_date_key(self.type, self.day) if self.day else self.key

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @property
    def files(self) -> list[RemoteFile]:
        return [*self.parts, *filter(None, [self.page_props, self.siteinfo])]

    def __str__(self) -> str:
        return f"the {self.type} dump of {self.day}" if self.day else f"the dump {self.parts[0].name}"


class _DumpDirectory(NamedTuple):
    day: date
    is_legacy: bool  # False for a Content File Export
    location: str


def parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text.replace("-", ""))
    except ValueError:
        raise WikilinkerError(f"{text} is not a date. Write it as YYYYMMDD.") from None


def _expand_directories(paths: list[str]) -> list[str]:
    """Replace each directory by its dump files, in the order of their pages."""
    expanded_paths = []
    for path in paths:
        if Path(path).is_dir():
            names = (file.name for file in Path(path).iterdir() if _DUMP_FILE.search(file.name))
            expanded_paths += [f"{path}/{name}" for name in sorted(sorted(names), key=_parse_first_page_id)]
        else:
            expanded_paths.append(path)
    return expanded_paths


def describe_local_dump(paths: list[str], dump_type: DumpType = "full") -> Dump:
    """Describe `paths` as one dump. Index and stub files are ignored; `page_props` and siteinfo files are used."""
    files = []
    for path in dict.fromkeys(_expand_directories(paths)):
        if not (file := probe_file(path)):
            raise WikilinkerError(f"The dump file {path} does not exist.")
        files.append(file)
    page_props = next((file for file in files if "page_props.sql" in file.name), None)
    siteinfo = next(
        (file for file in files if file.name.endswith((".json", ".json.gz")) and "dumpstatus" not in file.name), None
    )
    parts = [file for file in files if file not in (page_props, siteinfo) and not _NON_PAGE_FILE.search(file.name)]
    if not parts:
        raise WikilinkerError("None of the files is a dump of pages with their text. Give a pages-articles XML file.")
    date_match = _DATE_IN_NAME.search(parts[0].name)
    day = parse_day(date_match[1]) if date_match else None
    return Dump(type=dump_type, day=day, parts=parts, page_props=page_props, siteinfo=siteinfo)


def describe_local_dumps(paths: list[str]) -> list[Dump]:
    """Describe `paths` as at most one full dump, followed by daily dumps in order of date."""
    paths = _expand_directories(paths) or paths
    page_paths = [path for path in paths if not _NON_PAGE_FILE.search(path.rpartition("/")[2])] or paths
    daily_dumps = [describe_local_dump([path], "daily") for path in page_paths if "-incr.xml" in path]
    full_dump_paths = [path for path in page_paths if "-incr.xml" not in path]
    full_dumps = [describe_local_dump(full_dump_paths)] if full_dump_paths else []
    return full_dumps + sorted(daily_dumps, key=lambda dump: dump.day or date.max)


def _parse_first_page_id(file_name: str) -> int:
    return int(match[1]) if (match := re.search(r"-p(\d+)p\d+", file_name)) else 0


def _list_checksummed_files(directory: str, checksum_file: str, algorithm: str, suffix: str) -> list[RemoteFile]:
    """Return the files with `suffix` that `checksum_file` lists, in lines of `hash  name` or `hash *name`."""
    lines = re.findall(r"^([0-9a-fA-F]+) [ *]?(\S+)", read_text(f"{directory}/{checksum_file}") or "", re.M)
    checksums = {name: checksum for checksum, name in lines if name.endswith(suffix)}
    files = []
    for name in sorted(checksums, key=_parse_first_page_id):
        location = f"{directory}/{name.rpartition('/')[2]}"
        size = probed_file.size if (probed_file := probe_file(location)) else 0
        files.append(RemoteFile(location=location, version=checksums[name], algorithm=algorithm, size=size))
    return files


def _read_job_statuses(directory: str) -> dict[str, Any]:
    try:
        return orjson.loads(read_text(f"{directory}/dumpstatus.json") or "{}").get("jobs", {})
    except orjson.JSONDecodeError:
        return {}  # The file is being written.


def _list_job_files(directory: str, job_status: dict[str, Any]) -> list[RemoteFile]:
    """Return the files of a job in `dumpstatus.json`, or none unless the job is done."""
    entries = job_status.get("files", {}) if job_status.get("status") == "done" else {}
    files = []
    for name in sorted(entries, key=_parse_first_page_id):
        algorithm = next((algorithm for algorithm in ("sha1", "md5") if entries[name].get(algorithm)), None)
        size = entries[name].get("size", 0)
        version = entries[name].get(algorithm) or str(size)
        files.append(RemoteFile(location=f"{directory}/{name}", version=version, algorithm=algorithm, size=size))
    return files


def _is_complete_part(part: RemoteFile) -> bool:
    """Return whether `part` exists and ends with bzip2's end-of-stream marker, a checksum and up to 7 padding bits."""
    if not part.size:
        return False
    if (ending := read_file_end(part, _BZIP2_ENDING_BYTES)) is None:
        return True
    bits = int.from_bytes(ending) >> 32
    return any((bits >> padding) & (1 << 48) - 1 == _BZIP2_END_MARKER for padding in range(8))


def _list_parts(directory: _DumpDirectory) -> list[RemoteFile]:
    """Return the page files of a complete dump. Single-stream files are slower to read, so multistream is preferred."""
    if not directory.is_legacy:
        # The checksums arrive first, and the parts are then written under their final names.
        parts = _list_checksummed_files(directory.location, "SHA256SUMS", "sha256", ".xml.bz2")
        return parts if all(map(_is_complete_part, reversed(parts))) else []
    statuses = _read_job_statuses(directory.location)
    has_multistream = statuses.get(_MULTISTREAM_JOBS[0], {}).get("status", "skipped") != "skipped"
    for job in _MULTISTREAM_JOBS if has_multistream else _MULTISTREAM_JOBS + _SINGLE_STREAM_JOBS:
        if parts := [
            file for file in _list_job_files(directory.location, statuses.get(job, {})) if ".xml" in file.name
        ]:
            return parts
    return []


def _find_job_file(directories: list[_DumpDirectory], job: str) -> RemoteFile | None:
    for directory in directories:
        if files := _list_job_files(directory.location, _read_job_statuses(directory.location).get(job, {})):
            return files[0]
    return None


class DumpSite:
    def __init__(self, root: str, wiki: str) -> None:
        self.root = root
        self.wiki = wiki

    def _list_full_dump_directories(self) -> list[_DumpDirectory]:
        """Return the directories of legacy dumps and of exports, newest first."""
        legacy_root = f"{self.root}/{self.wiki}"
        export_root = f"{self.root}/other/mediawiki_content_current/{self.wiki}"
        directories = [
            _DumpDirectory(parse_day(name), True, f"{legacy_root}/{name}")
            for name in list_dated_directories(legacy_root)
        ]
        directories += [
            _DumpDirectory(parse_day(name), False, f"{export_root}/{name}/xml/bzip2")
            for name in list_dated_directories(export_root)
        ]
        if not directories:
            raise WikilinkerError(
                f"{self.root} has no dumps of a wiki named {self.wiki!r}. Check the mirror, and give the wiki's "
                "database name, such as enwiki."
            )
        return sorted(directories, reverse=True)

    def find_full_dump(self, day: date | None = None, after: date = date.min) -> Dump | None:
        """Return the newest complete full dump that is dated later than `after`, and dated `day` if that is given."""
        directories = self._list_full_dump_directories()
        legacy_directories = [directory for directory in directories if directory.is_legacy]
        for directory in directories:
            if directory.day > after and day in (None, directory.day) and (parts := _list_parts(directory)):
                # An export contains only pages, and a legacy dump's job may have failed, so others are searched too.
                auxiliary = [
                    other for other in legacy_directories if other.day <= directory.day or not directory.is_legacy
                ]
                auxiliary = auxiliary[:_MAX_AUXILIARY_DUMP_COUNT]
                page_props = _find_job_file(auxiliary, "pagepropstable")
                siteinfo = _find_job_file(auxiliary, "namespaces")
                return Dump(type="full", day=directory.day, parts=parts, page_props=page_props, siteinfo=siteinfo)
        return None

    def find_daily_dumps(self, first_day: date, applied_days: Collection[date]) -> list[Dump]:
        """Return the complete daily dumps from `first_day` on, up to the first one that may still complete."""
        root = f"{self.root}/other/incr/{self.wiki}"
        days = [day for day in map(parse_day, list_dated_directories(root)) if day >= first_day]
        dumps = []
        for day in days:
            if day in applied_days:
                continue
            directory = f"{root}/{day:%Y%m%d}"
            is_done = (read_text(f"{directory}/status.txt") or "").strip() in ("done", "done:all")
            checksum_file = f"{self.wiki}-{day:%Y%m%d}-md5sums.txt"
            suffix = "pages-meta-hist-incr.xml.bz2"
            if is_done and (parts := _list_checksummed_files(directory, checksum_file, "md5", suffix)):
                dumps.append(Dump(type="daily", day=day, parts=parts))
            elif day > first_day and days[-1] - day < INCOMPLETE_DAY_TIMEOUT:
                break
        return dumps
