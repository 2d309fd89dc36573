"""The mention tagger artefact: boosted trees that score spans, and a linear model of each name type."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from wikilinker.models.rankers import Ranker, TreeEnsemble
from wikilinker.pipeline.stage_output import StageMetadata, StageOutput
from wikilinker.utils.arrays import FloatArray, load_array, save_arrays

_TREE_ARRAYS = ("names", "bias", "columns", "thresholds", "masks", "leaves")
_TYPE_WEIGHTS = "type_weights"


@dataclass
class TaggerModels:
    """A model that is None has too few training examples, and is replaced by fixed weights."""

    span_scorer: Ranker | None = None
    type_weights: FloatArray | None = None  # (features, name types)


class MentionTaggerMetadata(StageMetadata, frozen=True):
    training_span_count: int
    held_out_span_f1: float | None
    held_out_link_recall: float | None
    held_out_type_accuracy: float | None


class MentionTagger(StageOutput[MentionTaggerMetadata]):
    name = "tagger"
    metadata_type = MentionTaggerMetadata

    @property
    def _trees_directory(self) -> Path:
        return self.directory / "trees"

    def write_models(self, models: TaggerModels) -> None:
        if models.span_scorer:
            arrays = {name: np.array(values) for name, values in asdict(models.span_scorer).items()}
            save_arrays(self._trees_directory, arrays | {"bias": arrays["bias"].reshape(1)})
        if models.type_weights is not None:
            save_arrays(self.directory, {_TYPE_WEIGHTS: models.type_weights})

    def read_models(self) -> TaggerModels:
        models = TaggerModels()
        if self._trees_directory.exists():
            names, bias, *arrays = (load_array(self._trees_directory, name) for name in _TREE_ARRAYS)
            models.span_scorer = TreeEnsemble(names.tolist(), bias.item(), *arrays)
        if (self.directory / f"{_TYPE_WEIGHTS}.npy").exists():
            models.type_weights = load_array(self.directory, _TYPE_WEIGHTS)
        return models
