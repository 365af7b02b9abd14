"""Tell from a stored row whether a call failed, so that doing its item again may give a better row."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from prostep.results.result import Result

_OUTAGE = " did not answer: "


@dataclass(frozen=True)
class Failure:
    """Why an item's row is incomplete."""

    cause: str
    share: float = 1.0
    """How much of the item was lost: less than all if it takes many calls, and only some of them failed."""


def stored_failure(row: Mapping[str, Any]) -> Failure | None:
    """Return the failure in a row's `failure` field, which rows have if they keep nothing else of their calls."""
    return Failure(**row["failure"]) if row.get("failure") else None


def verdict_failure(steps: Iterable[Mapping[str, Any]]) -> Failure | None:
    """Return the failure behind the first `unknown` verdict that another call might settle.

    An earlier release stored no `retryable`, so each of its `unknown` verdicts is judged once more.
    """
    verdicts = (step["verdict"] for step in steps if step["verdict"])
    failed = (verdict for verdict in verdicts if verdict["label"] == "unknown" and verdict.get("retryable", True))
    return next((Failure(verdict["reason"]) for verdict in failed), None)


def search_failure(result: Result, policy: str) -> Failure | None:
    """Return why a search for training data was cut short. Its budget's seconds are only a limit on a hang."""
    if result.stop_reason == "seconds":
        return Failure("the search ran out of seconds")
    return _policy_failure(result.warnings, policy, answered=result.answer is not None)


def result_failure(row: Mapping[str, Any]) -> Failure | None:
    """Return the failure in a stored result. One whose answer was accepted has none, whatever failed elsewhere."""
    if row["status"] == "error":
        return Failure(row["warnings"][0])
    steps, models = row["steps"], row["run"]["models"]
    if failure := verdict_failure(steps):
        return failure
    due = steps[-1:] if row["run"]["settings"]["checking"] == "answer" else steps
    if row["stop_reason"] == "seconds" and models["verifier"] and not all(step["verdict"] for step in due):
        return Failure("the budget's seconds ran out before the verifier had judged the answer's steps")
    answered = row["answer"] is not None or row["draft"] is not None
    if answered and all(step["verdict"] and step["verdict"]["label"] == "good" for step in due):
        return None
    return verdict_failure(row["tree"]) or _policy_failure(row["warnings"], models["policy"], answered=answered)


def _policy_failure(warnings: Iterable[str], policy: str, *, answered: bool) -> Failure | None:
    """Return the warning that the policy's server was down, or that a chat model's unreadable replies left no answer.

    Only a chat model's warnings begin with the policy's name. A trained policy would write the same step again.
    """
    for warning in warnings:
        if not warning.startswith("step ") and (
            _OUTAGE in warning or (not answered and warning.startswith(f"{policy} "))
        ):
            return Failure(warning)
    return None
