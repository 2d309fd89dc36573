"""The rankers artefact: its files, metadata and reader. The `training` package builds it."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from pydantic import Field

from wikilinker.models.calibration import Calibration
from wikilinker.models.rankers import LinearModel, Ranker, deserialize_ranker
from wikilinker.pipeline.stage_output import StageMetadata, StageOutput
from wikilinker.utils.filesystem import read_json, write_json

CORPUS_DIGEST_KEY = "corpus"


class RankerName(StrEnum):
    """The values are stored."""

    FIRST_PASS = "first"
    SECOND_PASS = "second"
    PAPER = "paper"
    PAPER_WITHOUT_TOPICS = "paper without topics"


@dataclass
class RankerSet:
    models: dict[RankerName, Ranker]
    calibrations: dict[RankerName, Calibration] = field(default_factory=dict)  # Only of rankers that give final scores
    uses_all_match_types: bool = True  # If false, candidates are only exact and folded matches.


class RankersMetadata(StageMetadata, frozen=True):
    corpus_digest: str | None = Field(alias=CORPUS_DIGEST_KEY)  # Of the user's labelled documents
    surface_form_count: int = Field(alias="training_names")


class Rankers(StageOutput[RankersMetadata]):
    name = "ranker"
    version = 2
    metadata_type = RankersMetadata

    @property
    def gate_corpus_path(self) -> Path:
        """Labelled passages of held-out articles that no ranker was trained on, for the quality gate."""
        return self.directory / "held_out.jsonl"

    @property
    def _models_path(self) -> Path:
        return self.directory / "rankers.json"

    def write_ranker_set(self, rankers: RankerSet) -> None:
        stored = {
            "models": {name.value: model for name, model in rankers.models.items()},
            "calibrations": {name.value: calibration for name, calibration in rankers.calibrations.items()},
            "wide": rankers.uses_all_match_types,
        }
        write_json(self._models_path, stored)

    def read_ranker_set(self) -> RankerSet:
        stored = read_json(self._models_path)
        models = {
            RankerName(name): deserialize_ranker(model)
            for name, model in stored["models"].items()
            if name in RankerName
        }
        calibrations = {
            RankerName(name): Calibration(LinearModel(**calibration["best"]), LinearModel(**calibration["nil"]))
            for name, calibration in stored["calibrations"].items()
            if name in RankerName
        }
        return RankerSet(models, calibrations, stored["wide"])
