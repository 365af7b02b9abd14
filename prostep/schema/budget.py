"""The limits on one question, and what it cost."""

import math
from dataclasses import dataclass, fields

from prostep.errors import InputError


@dataclass(frozen=True)
class Budget:
    """Limits for one question.

    Reaching a limit is not an error. One model call and a fifth of the tokens and seconds are held back, and pay for an
    answer from the evidence so far. `Result.stop_reason` then names the limit.

    Attributes:
        model_calls: Calls by the policy and the verifier together. A call to your own policy or verifier function
            counts.
        retrievals: Searches. One that goes to several sources counts once, and a repeated query is free.
        tokens: Input and output tokens together. A call is made only if its estimate fits.
        seconds: Wall-clock time. `ask` runs your own functions on your thread, so it cannot interrupt one that hangs.
        depth: Steps on one path, the first search and the answer included. It must be at least 2.
        prompt_tokens: Tokens in one prompt to a chat model. Past it, passages and earlier turns are cut, and the result
            says so.

    Raises:
        InputError: If a limit is not a positive number, or `depth` is under 2.

    Example:
        ```python
        engine = ProStep(retriever, llm=llm, budget=Budget(model_calls=12, seconds=20))
        ```
    """

    model_calls: int = 48
    retrievals: int = 12
    tokens: int = 300_000
    seconds: float = 300.0
    depth: int = 8
    prompt_tokens: int = 32_000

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
    """What one question cost. Failed calls and discarded steps count.

    Attributes:
        policy_calls: Model calls that were made to write steps.
        verifier_calls: Model calls that were made to judge steps.
        retrievals: Searches that were sent to the retriever.
        input_tokens: Tokens that the models read. They are estimated where a server reports none.
        output_tokens: Tokens that the models wrote, counted in the same way.
        seconds: Wall-clock time, less the time that a local model's batches spent on other questions.
    """

    policy_calls: int = 0
    verifier_calls: int = 0
    retrievals: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0
