"""The immutable plan of a build, refresh or training run."""

from pathlib import Path
from typing import Any

from pydantic import Field

from wikilinker.config import BuildConfig, ResourceLimits
from wikilinker.pipeline.stage_output import StageOutput
from wikilinker.snapshots.home import MANIFEST_FILE, Home
from wikilinker.snapshots.manifest import StoredModel
from wikilinker.snapshots.migrations import migrate_outputs
from wikilinker.snapshots.snapshot import Snapshot
from wikilinker.sources.download import RemoteFile
from wikilinker.sources.dump_catalog import Dump
from wikilinker.utils.filesystem import read_json, write_json


class BuildPlan(StoredModel, frozen=True):
    home_path: Path = Field(alias="root")
    config: BuildConfig = Field(alias="recipe")
    resources: ResourceLimits = ResourceLimits()
    parent_id: str | None = Field(default=None, alias="parent")  # The snapshot that was current at planning time
    is_incremental: bool = Field(default=False, alias="incremental")  # Whether stages update the parent's outputs
    force: bool = False
    dumps: list[Dump] = Field(default=[], alias="runs")  # Without any, the parent's pages are used.
    yago_files: list[RemoteFile] | None = Field(default=None, alias="yago")  # None keeps the parent's release.
    corpora: list[str] | None = None  # Labelled documents for the rankers. None keeps the parent's.
    corrupt_files: list[str] = Field(default=[])  # Of the parent. A build computes their outputs again.

    @classmethod
    def create_for_home(cls, home: Home, config: BuildConfig, **fields: Any) -> BuildPlan:
        return cls(home_path=home.root, config=config, parent_id=home.get_current_snapshot_id(), **fields)

    @classmethod
    def load_pending(cls, home: Home) -> BuildPlan | None:
        """Return the plan of an unfinished build."""
        path = home.pending_plan_path
        if not path.exists():
            return None
        plan = cls(**read_json(path))
        is_valid = plan.is_build and plan.home_path == home.root and plan.parent_id == home.get_current_snapshot_id()
        return plan if is_valid else None

    def save_as_pending(self) -> None:
        write_json(self.home.pending_plan_path, self.to_json_value())

    def replace_fields(self, **changes: Any) -> BuildPlan:
        return self.model_copy(update=changes)

    @property
    def home(self) -> Home:
        return Home(self.home_path)

    @property
    def is_build(self) -> bool:
        return bool(self.dumps) and not self.is_incremental

    def open_parent(self) -> Snapshot | None:
        """Return the parent, unless there is none or its manifest is corrupt."""
        is_readable = self.parent_id and MANIFEST_FILE not in self.corrupt_files
        return Snapshot(self.home, self.parent_id) if is_readable else None

    def get_parent_directories(self) -> dict[str, Path]:
        """Return the parent's intact outputs in the current format, by name."""
        if not (parent := self.open_parent()):
            return {}
        corrupt_directories = {parent.path / name.partition("/")[0] for name in self.corrupt_files}
        directories = {name: path for name, path in parent.directories.items() if path not in corrupt_directories}
        if "topics" in directories:
            directories |= migrate_outputs(parent.path, parent.manifest, self.home.work_directory)
        return directories

    def find_parent_output[O: StageOutput[Any]](self, output_type: type[O]) -> O | None:
        directory = self.get_parent_directories().get(output_type.name)
        return output_type(directory) if directory else None

    def get_parent_output[O: StageOutput[Any]](self, output_type: type[O]) -> O:
        """Return the parent's output. Refreshes and trainings always have a parent."""
        return output_type.from_directories(self.get_parent_directories())

    def is_from_parent(self, output: StageOutput[Any]) -> bool:
        return output.directory == self.get_parent_directories().get(output.name)
