import pytest
from helpers import open_snapshot

from wikilinker.linking.artifacts import SnapshotArtifacts


@pytest.fixture(scope="session")
def artifacts(released_directory):
    """The artefacts of a home that includes `PAGES`. It is extracted instead of built, so it needs no server."""
    return SnapshotArtifacts(open_snapshot(released_directory / "home").directories)
