"""Reading from a URL or a directory, according to Wikimedia's policy for clients.

Each function makes one attempt. A failure that may succeed later raises a TransientError, which the tasks retry.
"""

import email.utils
import os
import re
import shutil
import string
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

import httpx
from pydantic import BaseModel

from wikilinker.errors import WikilinkerError
from wikilinker.utils.credentials import get_credentials
from wikilinker.utils.filesystem import flush_to_disk
from wikilinker.utils.hashing import compute_checksum, compute_digest

SOCKET_TIMEOUT_SECONDS = 60
RATE_LIMIT_DELAY_SECONDS = 120  # Wikimedia sends HTTP 429 without Retry-After.


class TransientError(WikilinkerError):
    """A request failed, but may succeed after at least `retry_after_seconds`."""

    def __init__(self, message: str, retry_after_seconds: float = 0) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


class RemoteFile(BaseModel, frozen=True):
    """A file at a URL or path. `version` is its checksum, or else any value that changes with its content."""

    location: str
    version: str
    algorithm: str | None = None
    size: int = 0

    @property
    def name(self) -> str:
        return self.location.rpartition("/")[2]

    @property
    def key(self) -> str:
        return compute_digest(self.name, self.version)

    def get_local_path(self, download_directory: Path) -> Path:
        """Return the path of the downloaded file. A local file is not copied."""
        return download_directory / self.key / self.name if is_url(self.location) else Path(self.location)

    def needs_download(self, download_directory: Path) -> bool:
        return is_url(self.location) and not self.get_local_path(download_directory).exists()


def is_url(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def resolve_location(location: str) -> str:
    """Return a URL or an absolute path, which is independent of the working directory."""
    if is_url(location):
        return location.rstrip("/")
    return str(Path(location.removeprefix("file://")).expanduser().resolve())


def _parse_retry_after(header: str) -> float:
    if header.strip().isdecimal():
        return float(header)
    retry_time = email.utils.parsedate_tz(header)
    return email.utils.mktime_tz(retry_time) - time.time() if retry_time else 0


@contextmanager
def _send_request(url: str, method: str = "GET", first_byte: int = 0) -> Iterator[httpx.Response]:
    """Yield a streaming response whose status is a success, 404 or 416."""
    contact = quote(os.environ.get("WIKILINKER_CONTACT", "entity linker; no contact given"), string.punctuation + " ")
    headers = {
        "User-Agent": f"wikilinker/{version('wikilinker')} ({contact}) httpx/{httpx.__version__}",
        "Accept-Encoding": "identity",
    }
    if first_byte:
        headers["Range"] = f"bytes={first_byte}-"
    try:
        with httpx.stream(
            method,
            url,
            headers=headers,
            auth=get_credentials(url),
            follow_redirects=True,
            timeout=SOCKET_TIMEOUT_SECONDS,
        ) as response:
            status = response.status_code
            if status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS) or response.is_server_error:
                default = RATE_LIMIT_DELAY_SECONDS if status == HTTPStatus.TOO_MANY_REQUESTS else 0
                retry_after_seconds = _parse_retry_after(response.headers.get("Retry-After", str(default)))
                raise TransientError(f"{url} returned HTTP {status}.", retry_after_seconds)
            if status == HTTPStatus.UNAUTHORIZED:
                raise WikilinkerError(f"{url} returned HTTP 401. Give its URL with a valid user name and password.")
            if not response.is_success and status not in (HTTPStatus.NOT_FOUND, HTTPStatus.RANGE_NOT_SATISFIABLE):
                raise WikilinkerError(
                    f"{url} returned HTTP {status}. Set WIKILINKER_CONTACT to your URL or email, or use another mirror."
                )
            yield response
    except httpx.TransportError as error:
        raise TransientError(f"The connection to {url} failed ({str(error) or type(error).__name__}).") from None
    except (httpx.InvalidURL, httpx.TooManyRedirects) as error:
        raise WikilinkerError(f"Can't read {url}: {error}") from None


def read_text(location: str) -> str | None:
    """Return the text of a short file, or None if it does not exist."""
    if not is_url(location):
        return Path(location).read_text("utf-8", "replace") if Path(location).is_file() else None
    with _send_request(location) as response:
        return response.read().decode("utf-8", "replace") if response.is_success else None


def read_file_end(file: RemoteFile, byte_count: int) -> bytes | None:
    """Return the last `byte_count` bytes of `file`, or None if its server does not support ranges."""
    first_byte = max(file.size - byte_count, 0)
    if not is_url(file.location):
        with Path(file.location).open("rb") as local_file:
            local_file.seek(first_byte)
            return local_file.read(byte_count)
    with _send_request(file.location, first_byte=first_byte) as response:
        if first_byte and response.status_code != HTTPStatus.PARTIAL_CONTENT:
            return None
        return next(response.iter_bytes(byte_count), b"")


def list_dated_directories(location: str) -> list[str]:
    """Return the subdirectories of a directory or HTML listing whose names are dates, oldest first."""
    if is_url(location):
        names = re.findall(r"""href=["'](?:[^"']*/)?([\d-]+)/?["']""", read_text(location + "/") or "")
    else:
        names = [path.name for path in Path(location).glob("*/")]
    return sorted({name for name in names if re.fullmatch(r"\d{4}-?\d\d-?\d\d", name)})


def probe_file(location: str) -> RemoteFile | None:
    """Describe a file that has no published checksum, or return None if it does not exist."""
    if not is_url(location):
        if not Path(location).is_file():
            return None
        status = Path(location).stat()
        return RemoteFile(location=location, version=f"{status.st_size}-{status.st_mtime_ns}", size=status.st_size)
    with _send_request(location, "HEAD") as response:
        if not response.is_success:
            return None
        validators = [response.headers.get(name, "") for name in ("Content-Length", "ETag", "Last-Modified")]
        return RemoteFile(location=location, version=compute_digest(validators), size=int(validators[0] or 0))


def _is_intact(file: RemoteFile, path: Path) -> bool:
    if file.algorithm:
        return compute_checksum(path, file.algorithm) == file.version.lower()
    return not file.size or path.stat().st_size == file.size


def verify_local_file(file: RemoteFile) -> None:
    path = Path(file.location)
    if not path.is_file():
        raise WikilinkerError(f"{path} does not exist.")
    if not _is_intact(file, path):
        raise WikilinkerError(f"{path} does not match its published checksum. Copy it from the dump site again.")


def _append_remaining_bytes(file: RemoteFile, partial_path: Path, on_bytes_received: Callable[[int], object]) -> None:
    with _send_request(file.location, first_byte=partial_path.stat().st_size) as response:
        if response.status_code == HTTPStatus.NOT_FOUND:
            raise WikilinkerError(f"{file.location} is listed but missing. Try again later, or use another mirror.")
        if response.is_success:
            with partial_path.open("ab" if response.status_code == HTTPStatus.PARTIAL_CONTENT else "wb") as output:
                for chunk in response.iter_bytes():
                    output.write(chunk)
                    on_bytes_received(len(chunk))


def fetch_remote_file(file: RemoteFile, path: Path, on_bytes_received: Callable[[int], object]) -> None:
    """Download `file` to `path` and verify it. An interruption is a failure only if the file has not grown."""
    partial_path = path.with_name(path.name + ".part")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_path.touch()
    while True:
        initial_size = partial_path.stat().st_size
        try:
            _append_remaining_bytes(file, partial_path, on_bytes_received)
            break
        except TransientError:
            if partial_path.stat().st_size <= initial_size:
                raise
    if not _is_intact(file, partial_path):
        shutil.rmtree(path.parent)
        expectation = "published checksum" if file.algorithm else "announced size"
        raise TransientError(f"{file.location} does not match its {expectation}.")
    flush_to_disk(partial_path)
    partial_path.replace(path)
