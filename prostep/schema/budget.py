"""What one question may cost."""

import math
from dataclasses import dataclass, fields

from prostep.errors import InputError


@dataclass(frozen=True)
class Budget:
    """Limits for one question. When one is reached, what is left goes to an answer from the evidence so far."""

    model_calls: int = 48
    retrievals: int = 12
    tokens: int = 300_000
    seconds: float = 300.0
    depth: int = 8
    """Steps on one path, the first search and the answer included."""
    prompt_tokens: int = 32_000
    """Tokens in one prompt to a chat model. Past it, passages and earlier turns are cut, and the result says so."""

    def __post_init__(self) -> None:
        for limit in fields(self):
            value = getattr(self, limit.name)
            kinds, noun = ((int, float), "finite number") if limit.name == "seconds" else (int, "whole number")
            if isinstance(value, bool) or not isinstance(value, kinds) or not 0 < value < math.inf:
                raise InputError(f"Budget.{limit.name} must be a positive {noun}, not {value!r}")
        if self.depth < 2:
            raise InputError("Budget.depth must be at least 2: one search and the answer")


@dataclass(frozen=True)
class Cost:
    """What one question did cost. Failed calls and discarded steps count."""

    policy_calls: int = 0
    verifier_calls: int = 0
    retrievals: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0
