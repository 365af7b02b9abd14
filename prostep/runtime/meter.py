"""Count what one question costs, and refuse the calls that would exceed its budget."""

import math
import time
from collections import Counter
from typing import Any, Literal

from prostep.runtime.tasks import BatchWorker, Call, OutOfBudget, OutOfRetries, PromptOverLimit, T, Task, Usage, Worker
from prostep.schema.budget import Budget, Cost

Account = Literal["policy_calls", "verifier_calls", "retrievals"]

MAX_RETRIES = 6
_SEARCH_SHARE = 0.8
"""The share of tokens and seconds that the search may use. The rest, and one call, are reserved for a last answer."""


class Meter:
    """The cost of one question so far. Every call passes through `charge`, which enforces the budget."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._counts: Counter[str] = Counter()
        self._started = time.monotonic()
        self._replies: dict[Call, Any] = {}
        self._overflowed: dict[Worker, int] = {}
        self._last = False
        self.reached: str | None = None
        """The first limit that stopped a call."""
        self.warnings: list[str] = []
        """The warnings of the calls that were answered."""

    def release_reserve(self) -> None:
        """Allow the part of the budget that was held back for a last answer to be spent."""
        self._last = True

    def excuse(self, seconds: float) -> None:
        """Do not count time that a shared batch spent on other questions."""
        self._started += seconds

    @property
    def deadline(self) -> float:
        """The `time.monotonic()` at which calls are abandoned."""
        return self._started + self._budget.seconds * self._share

    @property
    def retrievals_left(self) -> int:
        return self._budget.retrievals - self._counts["retrievals"]

    @property
    def has_spare(self) -> bool:
        """Whether over half of the calls and tokens are left, so that optional work may be done."""
        counts, budget = self._counts, self._budget
        calls = counts["policy_calls"] + counts["verifier_calls"]
        tokens = counts["input_tokens"] + counts["output_tokens"]
        return not self.reached and 2 * calls < budget.model_calls and 2 * tokens < budget.tokens

    @property
    def cost(self) -> Cost:
        counts = {name: count for name, count in self._counts.items() if name != "retries"}
        return Cost(**counts, seconds=round(time.monotonic() - self._started, 3))

    def charge(self, task: Task[T], account: Account) -> Task[T]:
        """Run a task, and count its calls under `account`. A local model's replies are cached for the question."""
        outcomes: Any = None
        while True:
            try:
                calls = task.send(outcomes)
            except StopIteration as finished:
                result: T = finished.value
                return result
            outcomes = [self._remembered(item) or self._admit(item, account) for item in calls]
            admitted = {n: estimate for n, estimate in enumerate(outcomes) if type(estimate) is Usage}
            if admitted:
                replies = yield [calls[n] for n in admitted]
                for (n, estimate), reply in zip(admitted.items(), replies, strict=True):
                    outcomes[n] = self._settle(calls[n], estimate, reply)

    @property
    def _share(self) -> float:
        return 1.0 if self._last else _SEARCH_SHARE

    def _remembered(self, item: Call) -> Any:
        return self._replies.get(item) if isinstance(item.worker, BatchWorker) else None

    def _admit(self, item: Call, account: Account) -> Usage | Exception:
        """Count a call at its estimated cost and return that estimate, or return the exception that refuses it."""
        counts, budget, estimate = self._counts, self._budget, item.worker.estimate(item.request)
        if item.worker.takes_prompts and estimate.input_tokens > budget.prompt_tokens:
            return PromptOverLimit(estimate.input_tokens, budget.prompt_tokens)
        if estimate.input_tokens + estimate.output_tokens >= self._overflowed.get(item.worker, math.inf):
            return PromptOverLimit(estimate.input_tokens, estimate.input_tokens // 2)  # it would be refused again
        calls = counts["policy_calls"] + counts["verifier_calls"] + (0 if self._last else 1)
        tokens = counts["input_tokens"] + counts["output_tokens"] + estimate.input_tokens + estimate.output_tokens
        passed = {
            "seconds": time.monotonic() >= self.deadline,
            "retrievals": account == "retrievals" and counts["retrievals"] >= budget.retrievals,
            "model_calls": item.worker.is_model and calls >= budget.model_calls,
            "tokens": item.worker.is_model and tokens > budget.tokens * self._share,
        }
        if limit := next((name for name, over in passed.items() if over), None):
            self.reached = self.reached or limit
            return OutOfBudget(limit, last=self._last)
        if item.retry and counts["retries"] >= MAX_RETRIES:
            return OutOfRetries()
        counts["retries"] += item.retry
        counts[account] += item.worker.is_model or account == "retrievals"
        counts.update(input_tokens=estimate.input_tokens, output_tokens=estimate.output_tokens)
        return estimate

    def _settle(self, item: Call, estimate: Usage, reply: Any) -> Any:
        """Replace a call's estimated cost by its actual cost, and return its reply."""
        used = reply if isinstance(reply, Usage) else Usage()
        if isinstance(reply, OutOfBudget):  # abandoned at the deadline: the server has read the prompt
            self.reached = self.reached or reply.limit
            used = Usage(input_tokens=estimate.input_tokens)
        self._counts["input_tokens"] += used.input_tokens - estimate.input_tokens
        self._counts["output_tokens"] += used.output_tokens - estimate.output_tokens
        if isinstance(item.worker, BatchWorker) and not isinstance(reply, Exception):
            self._replies[item] = reply
        if isinstance(reply, Exception) and item.worker.overflows(reply):
            self._overflowed[item.worker] = estimate.input_tokens + estimate.output_tokens
        if item.warning and not isinstance(reply, Exception):
            self.warnings.append(item.warning)
        return reply
