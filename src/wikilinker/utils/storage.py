"""Local directories and fsspec URLs behind one interface."""

from collections.abc import Iterator
from contextlib import contextmanager

import fsspec

from wikilinker.errors import WikilinkerError

_STORAGE_LIBRARIES = ("botocore", "aiobotocore", "aiohttp", "gcsfs", "azure")


def open_filesystem(location: str) -> tuple[fsspec.AbstractFileSystem, str]:
    """Return the file system of `location` and the path in it. Listings are not cached, since others write there."""
    try:
        filesystem, path = fsspec.url_to_fs(location, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise WikilinkerError(f"Can't open {location}: {error}. For S3, install wikilinker[s3].") from None
    return filesystem, path.rstrip("/")


def is_local_filesystem(filesystem: fsspec.AbstractFileSystem) -> bool:
    return "file" in filesystem.protocol


@contextmanager
def translate_storage_errors(description: str) -> Iterator[None]:
    """Convert an object store's exceptions, such as for missing credentials, to a WikilinkerError."""
    try:
        yield
    except Exception as error:
        if type(error).__module__.partition(".")[0] in _STORAGE_LIBRARIES:
            raise WikilinkerError(f"Storage access failed for {description}: {error}") from None
        raise
