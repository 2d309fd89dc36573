"""The layout of a home, its write lock and its pointer to the current snapshot."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import orjson
import platformdirs

from wikilinker.errors import ResourceError, WikilinkerError
from wikilinker.utils.filesystem import TEMPORARY_NAME_PATTERN, acquire_file_lock, read_json, write_json
from wikilinker.utils.progress import logger

SNAPSHOTS_DIRECTORY = "snapshots"
CHANGELOG_DIRECTORY = "history"
POINTER_FILE = "current.json"
MANIFEST_FILE = "manifest.json"
PAUSE_MESSAGE = "Scheduled publishing is paused since a rollback. `wikilinker resume` ends the pause."

_KEYED_NAME_PATTERN = r"([a-z_]+-)?[0-9a-f]{16}(-[0-9a-f]{16})?"
_SNAPSHOT_ID_PATTERN = r"\d{6}-\d{8}T\d{6}-[0-9a-f]{6}"
_MANAGED_NAME = re.compile("|".join([_KEYED_NAME_PATTERN, _SNAPSHOT_ID_PATTERN, TEMPORARY_NAME_PATTERN]))


def list_managed_directories(parent_directory: Path) -> list[Path]:
    """Return the subdirectories that wikilinker created. A home may also contain the user's other directories."""
    return [directory for directory in parent_directory.glob("*/") if _MANAGED_NAME.fullmatch(directory.name)]


@dataclass(frozen=True)
class Pointer:
    """The content of the pointer file. Its field names are stored."""

    snapshot: str
    previous: str | None = None  # The snapshot that the last switch replaced
    generation: int = 0  # The number of switches. It tells a rolled-back source from an outdated one.

    @classmethod
    def from_json(cls, content: bytes, location: str) -> Pointer:
        try:
            stored = orjson.loads(content)
            return cls(stored["snapshot"], stored.get("previous"), stored.get("generation", 0))
        except ValueError, LookupError, TypeError:
            raise WikilinkerError(f'{location} is corrupt. Its content must be {{"snapshot": "ID"}}.') from None

    def to_json(self) -> bytes:
        return orjson.dumps(self)


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def from_path(cls, path: str | os.PathLike[str] | None = None) -> Home:
        """Return the home at `path`, or else at WIKILINKER_HOME, or else in the user's data directory."""
        root = path or os.environ.get("WIKILINKER_HOME") or platformdirs.user_data_dir("wikilinker")
        return cls(Path(root).expanduser().absolute())

    @property
    def download_directory(self) -> Path:
        return self.root / "downloads"

    @property
    def work_directory(self) -> Path:
        """Contains the stage outputs that are not published yet."""
        return self.root / "work"

    @property
    def snapshots_directory(self) -> Path:
        return self.root / SNAPSHOTS_DIRECTORY

    @property
    def changelog_directory(self) -> Path:
        """Contains each snapshot's changes to the concepts. They are never pruned."""
        return self.snapshots_directory / CHANGELOG_DIRECTORY

    @property
    def prefect_directory(self) -> Path:
        """Contains the database of the server that `schedule` starts."""
        return self.root / "prefect"

    @property
    def corpora_directory(self) -> Path:
        """Contains the labelled documents that rankers were trained on. They are private, so no snapshot has them."""
        return self.root / "corpora"

    @property
    def pause_marker_path(self) -> Path:
        """Exists while scheduled publishing is paused."""
        return self.root / "paused"

    @property
    def pending_plan_path(self) -> Path:
        """Exists from the start of a build until it is published."""
        return self.work_directory / "draft.json"

    @property
    def credentials_path(self) -> Path:
        return self.root / "credentials.json"

    @property
    def _rolled_back_sources_path(self) -> Path:
        return self.root / "rolled_back.json"

    @property
    def _rejected_dumps_path(self) -> Path:
        return self.root / "rejected.json"

    def read_pointer(self) -> Pointer | None:
        path = self.snapshots_directory / POINTER_FILE
        return Pointer.from_json(path.read_bytes(), str(path)) if path.exists() else None

    def get_current_snapshot_id(self) -> str | None:
        return pointer.snapshot if (pointer := self.read_pointer()) else None

    def set_current_snapshot_id(self, snapshot_id: str) -> None:
        old = self.read_pointer()
        pointer = Pointer(snapshot_id, old.snapshot, old.generation + 1) if old else Pointer(snapshot_id)
        write_json(self.snapshots_directory / POINTER_FILE, pointer)

    def is_publishing_paused(self) -> bool:
        return self.pause_marker_path.exists()

    def resume_publishing(self) -> None:
        self.pause_marker_path.unlink(missing_ok=True)
        logger.info("Scheduled runs may publish. Rolled-back dumps remain skipped.")

    def list_snapshot_ids(self) -> list[str]:
        """Return the ids of the retained snapshots, newest first."""
        manifest_paths = self.snapshots_directory.glob(f"[0-9]*/{MANIFEST_FILE}")
        return sorted((path.parent.name for path in manifest_paths), reverse=True)

    def get_manifest_path(self, snapshot_id: str) -> Path:
        return self.snapshots_directory / snapshot_id / MANIFEST_FILE

    def read_rejected_dumps(self) -> dict[str, str]:
        """Return the reason for each dump that refreshes skip, by the dump's key."""
        return read_json(self._rejected_dumps_path) if self._rejected_dumps_path.exists() else {}

    def add_rejected_dump(self, dump_key: str, reason: str) -> None:
        write_json(self._rejected_dumps_path, self.read_rejected_dumps() | {dump_key: reason})

    def read_rolled_back_sources(self) -> set[str]:
        return set(read_json(self._rolled_back_sources_path)) if self._rolled_back_sources_path.exists() else set()

    def write_rolled_back_sources(self, source_keys: set[str]) -> None:
        write_json(self._rolled_back_sources_path, sorted(source_keys))

    @contextmanager
    def acquire_write_lock(self, wait: bool = False) -> Iterator[None]:
        lock_path = self.root / "writer.lock"
        busy_message = f"Another run is writing to {self.root}."
        with ExitStack() as stack:
            try:
                stack.enter_context(acquire_file_lock(lock_path, f"{busy_message} Try again when it has finished."))
            except WikilinkerError:
                if not wait:
                    raise
                logger.info("%s This run is queued behind it.", busy_message)
                stack.enter_context(acquire_file_lock(lock_path))
            yield

    def check_free_space(self, required_bytes: int, purpose: str) -> None:
        free_bytes = shutil.disk_usage(self.root).free
        if free_bytes < required_bytes:
            raise ResourceError(
                f"{purpose} needs about {required_bytes / 1e9:.2f} GB of disk, but {self.root} has "
                f"{free_bytes / 1e9:.2f} GB free. Free some space or use another home."
            )
