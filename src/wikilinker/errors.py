"""Errors that users can fix."""

from pydantic import ValidationError


class WikilinkerError(Exception):
    """An expected error. Its message names the cause and the fix."""


class ResourceError(WikilinkerError):
    """The machine lacks memory or disk space. The input is not at fault, so another input is not tried."""


class RejectionError(WikilinkerError):
    """The quality gate rejected a run's result."""


class DocumentError(WikilinkerError, ValueError):
    """One document is invalid."""


def format_validation_error(error: ValidationError) -> str:
    """Return Pydantic's first error as one sentence that names the field."""
    first_error = error.errors(include_url=False, include_input=False)[0]
    field = ".".join(map(str, first_error["loc"]))
    message = first_error["msg"].removeprefix("Value error, ")
    return f"{field}: {message}" if field else message
