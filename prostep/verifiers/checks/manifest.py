"""What a check verifier's `prostep.json` says: which models it uses, and how their replies become scores."""

from collections.abc import Mapping
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError, model_validator

from prostep.errors import ModelError
from prostep.verifiers.checks.check import Kind
from prostep.verifiers.checks.signals import SIGNALS

STEP_FORMAT = "t5-checks-2"
STEP_FORMATS = (STEP_FORMAT, "t5-checks-1")

MODEL_ALONE = {"bias": 0.0, "model": 1.0}
"""The weights of a kind of check for which none were fitted."""
MIN_ODDS: dict[Kind, float] = {"fact": 2.5, "answer": 0.8, "claim": 1.5, "conclusion": 1.25, "extract": 2.0}
"""How many times likelier right than wrong a check must be to pass; 1 for the other kinds. docs/training.md says how
they were chosen."""


class _Closed(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class GroundingModel(_Closed):
    """A model that answers the grounding checks in place of the adapter."""

    name: str
    kind: Literal["t5", "entailment"]


class Models(_Closed):
    """The models besides the adapter, each a Hub name or a folder. None is the default."""

    grounding: GroundingModel | None = None
    reader: str | None = None
    reranker: str | None = None


class Scoring(BaseModel):
    """The part of a manifest that decides scores, and so is part of the verifier's name."""

    models: Models = Models()
    weights: dict[Kind, dict[str, FiniteFloat]]
    min_odds: dict[Kind, FiniteFloat] = Field(default_factory=lambda: dict(MIN_ODDS))

    @model_validator(mode="after")
    def _matches_the_code(self) -> Self:
        """Weights that were fitted to other signals would give wrong scores in silence."""
        for kind in get_args(Kind):
            weights = self.weights.get(kind, {})
            if not weights.keys() >= MODEL_ALONE.keys():
                raise ValueError(f"the weights of {kind} checks lack 'bias' or 'model'")
            for name in weights.keys() - MODEL_ALONE.keys():
                if name not in SIGNALS[kind]:
                    raise ValueError(f"this release has no signal {name!r} for {kind} checks")
                if weights[name] > 0:
                    raise ValueError(f"the signal {name!r} of {kind} checks has a positive weight")
        if min(self.min_odds.values(), default=1) <= 0:
            raise ValueError("min_odds must be above 0")
        return self

    @classmethod
    def read(cls, manifest: Mapping[str, Any], place: str) -> "Scoring":
        """Return a manifest's scoring.

        Raises:
            ModelError: If it is malformed, or names signals that this release does not compute.
        """
        try:
            return cls.model_validate(manifest)
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc']))} {first['msg'].removeprefix('Value error, ')}".strip()
            raise ModelError(f"{place} cannot be used: {cause}; make it with `prostep-train verifier`") from error


def migrated(manifest: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return a manifest in the current step format.

    A `t5-checks-1` adapter was trained on the same prompts, so its replies still hold. Its weights were for signals
    that could overrule it, and are dropped, along with a calibration of the scores that they gave.
    """
    if manifest["step_format"] == STEP_FORMAT:
        return manifest
    kept = {key: value for key, value in manifest.items() if key not in ("caution", "calibration")}
    return kept | {"step_format": STEP_FORMAT, "weights": dict.fromkeys(get_args(Kind), MODEL_ALONE)}
