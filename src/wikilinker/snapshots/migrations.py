"""Reading and updating snapshots of earlier formats. File names and key formulas here are frozen copies.

Format 1 stored the topic model, the embeddings, the forward index and the link probabilities together in `topics/`.
"""

from pathlib import Path

from wikilinker.snapshots.manifest import Manifest
from wikilinker.utils.filesystem import create_hard_links, read_json, write_atomically, write_json
from wikilinker.utils.hashing import compute_digest

_FORMAT_1_FILE_PATTERNS = {
    "topics": ["models/lda", "topics*"],
    "embeddings": ["models/words", "models/slots", "words*", "slots*"],
    "forward_index": ["signatures*"],
    "link_probability": ["models/phrases"],
}


def get_shared_directories(manifest: Manifest) -> dict[str, str]:
    """Return the directory name of each output that has no directory of its own in this snapshot."""
    return dict.fromkeys(_FORMAT_1_FILE_PATTERNS, "topics") if manifest.format == 1 else {}


def migrate_outputs(snapshot_path: Path, manifest: Manifest, work_directory: Path) -> dict[str, Path]:
    """Return a directory in the current format for each output that the snapshot stores differently.

    The directories are created in `work_directory` from hard links. The snapshot is not modified.
    """
    if manifest.format > 1:
        return {}
    source_directory = snapshot_path / "topics"
    metadata = read_json(source_directory / "stage.json")
    statistics_key = manifest.stages["statistics"]["key"]
    keys = {name: compute_digest(name, metadata["key"]) for name in _FORMAT_1_FILE_PATTERNS}
    inputs = {"embeddings": statistics_key, "forward_index": keys["embeddings"], "link_probability": statistics_key}
    directories = {}
    for name, patterns in _FORMAT_1_FILE_PATTERNS.items():
        directories[name] = work_directory / f"{name}-{keys[name]}"
        if directories[name].exists():
            continue
        with write_atomically(directories[name]) as temporary_path:
            for path in (path for pattern in patterns for path in source_directory.glob(pattern)):
                create_hard_links(path, temporary_path / path.relative_to(source_directory))
            stage_fields = {"inputs": compute_digest(1, name, inputs[name])} if name in inputs else metadata
            write_json(
                temporary_path / "stage.json", stage_fields | {"key": keys[name], "patched": metadata["patched"]}
            )
    return directories
