"""User names and passwords in source URLs. They are stored in one private file of the home, and nowhere else."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import orjson

from wikilinker.utils.filesystem import read_json, write_atomically

_USER_INFO = re.compile(r"(?<=://)[^/\s\"]*@")
_credentials_by_origin: dict[str, tuple[str, str]] = {}


def remove_credentials(text: str) -> str:
    """Return `text` without the user name and password of any URL in it."""
    return _USER_INFO.sub("", text)


def _get_origin(url: str) -> str:
    parts = urlsplit(remove_credentials(url))
    return f"{parts.scheme}://{parts.netloc.lower()}"


def _store_credentials(path: Path, url: str) -> str:
    """Move the credentials of `url`, if it has any, to the file at `path`. Return the remaining URL."""
    if not (match := _USER_INFO.search(url)):
        return url
    user, _, password = match[0].removesuffix("@").partition(":")
    stored = (read_json(path) if path.exists() else {}) | {_get_origin(url): [unquote(user), unquote(password)]}
    with write_atomically(path) as temporary_path:
        temporary_path.touch(0o600)
        temporary_path.write_bytes(orjson.dumps(stored))
    return remove_credentials(url)


def separate_credentials(path: Path, settings: dict[str, Any]) -> dict[str, Any]:
    """Move the credentials in the URLs of `settings` to the file at `path`. Return the remaining settings."""

    def convert_value(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(map(convert_value, value))
        return _store_credentials(path, value) if isinstance(value, str) else value

    return {name: convert_value(value) for name, value in settings.items()}


def load_credentials(path: Path) -> None:
    """Make this process's requests use the credentials in the file at `path`."""
    if path.exists():
        _credentials_by_origin.update(
            {origin: (user, password) for origin, (user, password) in read_json(path).items()}
        )


def get_credentials(url: str) -> tuple[str, str] | None:
    return _credentials_by_origin.get(_get_origin(url))
