"""The linker's inputs and results. Every output format derives its fields from these classes."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, ConfigDict, Field, StrictStr, ValidationError, field_validator, model_validator

from wikilinker.errors import DocumentError, format_validation_error
from wikilinker.utils.records import normalize_keys

if TYPE_CHECKING:
    import pandas as pd

MAX_TEXT_CHARACTERS = 10_000_000
MAX_MENTIONS = 500_000
MAX_TOTAL_MENTION_CHARACTERS = 5 * MAX_TEXT_CHARACTERS


class _InputModel(BaseModel):
    """Outbox ledgers hash the field names and error messages of these models, so they must not change."""

    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _normalize_keys(cls, values: Any) -> Any:
        return normalize_keys(values) if isinstance(values, Mapping) else values


class Mention(_InputModel):
    """A span to link. Offsets count code points, and the end is exclusive."""

    start: int = Field(ge=0)
    end: int = Field(gt=0)
    type: StrictStr | None = Field(default=None, max_length=1000, description="Such as person, location or ORG")


class Document(_InputModel):
    """A text. Without `mentions` the linker detects them; with them it links exactly those spans."""

    id: str | int | float | None = None
    text: StrictStr = Field(max_length=MAX_TEXT_CHARACTERS)
    headline: StrictStr | None = Field(default=None, max_length=10_000)
    mentions: list[Mention] | None = Field(default=None, max_length=MAX_MENTIONS)

    @field_validator("id", mode="before")
    @classmethod
    def _validate_id(cls, value: Any) -> Any:
        if isinstance(value, str):
            value.encode()  # An unpaired surrogate raises here, instead of when the result is written.
        elif value is not None and not (type(value) in (int, float) and abs(value) < 2**63):
            raise ValueError("it must be a string, or a number of at most 64 bits")
        return value

    @model_validator(mode="after")
    def _validate_spans(self) -> Self:
        for mention in self.mentions or []:
            if not mention.start < mention.end <= len(self.text):
                raise ValueError(
                    f"the span {mention.start}-{mention.end} is empty or outside the text, which has "
                    f"{len(self.text)} characters"
                )
        if sum(mention.end - mention.start for mention in self.mentions or []) > MAX_TOTAL_MENTION_CHARACTERS:
            raise ValueError(f"the spans together cover more than {MAX_TOTAL_MENTION_CHARACTERS:,} characters")
        return self

    @classmethod
    def from_value(cls, value: Document | Mapping[str, Any] | str) -> Document:
        """Validate a caller's document, or raise a DocumentError that names the invalid field."""
        try:
            return cls.model_validate({"text": value} if isinstance(value, str) else value)
        except ValidationError as error:
            raise DocumentError(format_validation_error(error)) from None


@dataclass
class Candidate:
    title: str
    score: float
    """The probability that the mention refers to this concept."""


@dataclass
class ExplainedCandidate(Candidate):
    url: str | None
    summary: str
    """The first sentence of its page."""
    reasons: dict[str, float]
    """Values from 0 to 1: `prior` is p(c|m); `coherence`, `context` and `type` measure agreement with the document."""


@dataclass
class Link:
    """One mention and its concept. A mention without a concept (NIL) has a `nil_cluster` instead of a title."""

    start: int
    end: int
    text: str
    title: str | None = None
    url: str | None = None
    page_id: int | None = None
    wikidata: str | None = None
    type: str | None = None
    confidence: float = 1.0
    """The probability that the answer, a title or NIL, is correct."""
    nil_cluster: str | None = None
    candidates: list[Candidate] = field(default_factory=list)
    id: str | None = None
    """The id of a custom entity."""
    overridden: bool = False


# In a flat row, `id` is the document's.
_LINK_FIELDS_BY_COLUMN = {
    "entity_id" if link_field.name == "id" else link_field.name: link_field.name
    for link_field in fields(Link)
    if link_field.name != "candidates"
}
ROW_COLUMNS = ["id", *_LINK_FIELDS_BY_COLUMN, "snapshot"]


@dataclass
class Result:
    id: str | int | float | None
    snapshot: str
    mentions: list[Link]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_rows(self) -> list[dict[str, Any]]:
        """Return one flat row with `ROW_COLUMNS` per mention."""
        return [
            {"id": self.id, "snapshot": self.snapshot}
            | {column: getattr(link, name) for column, name in _LINK_FIELDS_BY_COLUMN.items()}
            for link in self.mentions
        ]


@dataclass
class Failure:
    """Replaces the document or the result of an invalid input."""

    id: str | int | float | None
    error: str


type InputItem = Document | Failure
type OutputItem = Result | Failure


def to_dataframe(results: Result | Iterable[Result]) -> pd.DataFrame:
    """Return one row per mention, with its document's id."""
    import pandas as pd

    rows = [row for result in ([results] if isinstance(results, Result) else results) for row in result.to_rows()]
    return pd.DataFrame(rows, columns=ROW_COLUMNS).astype({"page_id": "Int64"})
