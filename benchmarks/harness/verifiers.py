"""The three verifiers that the tables compare: the default, its untrained base, and `cpu-large`."""

import argparse
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from prostep import Budget, ProStep, Trajectory, Verdict
from prostep.cli.common import positive
from prostep.engine.factory import make_verifier
from prostep.evidence.reader import Reader
from prostep.jobs.progress import in_order
from prostep.models.adapters import find_adapter
from prostep.models.local import registry
from prostep.runtime.run import run_all
from prostep.runtime.tasks import Task
from prostep.schema.options import AnswerStyle, Checking
from prostep.schema.steps import UNJUDGED
from prostep.verifiers.base import BaseVerifier
from prostep.verifiers.checks.manifest import MODEL_ALONE, STEP_FORMATS, Scoring, migrated
from prostep.verifiers.checks.scorers import T5Scorer
from prostep.verifiers.checks.verifier import CheckVerifier

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

DEFAULT = "default"
LABELS = {DEFAULT: DEFAULT, "base": "untrained base", "large": "`cpu-large`"}

_SHIPPED = {DEFAULT: "cpu", "large": "cpu-large"}
UNHURRIED = Budget(seconds=24 * 3600)
"""The default budget with no deadline to speak of, so that a busy machine changes no answer."""


def add_options(parser: argparse.ArgumentParser, unit: str, *, limit: int, base: int, large: int) -> None:
    """Add `--verifiers`, and a limit for each of the three, which counts `unit`."""
    parser.add_argument(
        "--verifiers", nargs="+", choices=LABELS, default=list(LABELS), help="all by default; the default always runs"
    )
    parser.add_argument("--limit", type=positive, default=limit, help=f"{unit} (%(default)s)")
    parser.add_argument("--base-limit", type=positive, default=base, help="those for the base (%(default)s)")
    parser.add_argument("--large-limit", type=positive, default=large, help="those for cpu-large (%(default)s)")


def compare(
    options: argparse.Namespace,
    items: Sequence[Item],
    measure: Callable[[str, Sequence[Item]], list[Outcome]],
    per_unit: int = 1,
) -> dict[str, list[Outcome]]:
    """Return each verifier's outcomes on the first items, by the label of its row.

    A verifier that is given fewer items is followed by the default's outcomes on those same ones.

    Args:
        options: What `add_options` added.
        items: In an order that makes any first few a fair sample.
        measure: From a verifier's name and some items to an outcome for each.
        per_unit: How many items a limit of 1 stands for.
    """
    items = items[: options.limit * per_unit]
    rows = {DEFAULT: measure(DEFAULT, items)}
    for name, limit in (("base", options.base_limit), ("large", options.large_limit)):
        if name in options.verifiers:
            some = items[: limit * per_unit]
            rows[LABELS[name]] = measure(name, some)
            if len(some) < len(items):
                rows[f"{DEFAULT}, as for {LABELS[name]}"] = rows[DEFAULT][: len(some)]
    return rows


def load(name: str) -> BaseVerifier:
    """Return one of the three, to judge finished steps."""
    return untrained("every") if name == "base" else make_verifier(_SHIPPED[name])


def untrained(checking: Checking) -> CheckVerifier:
    """Return the default's checks, vetoes and thresholds, with its base model alone: no adapter and no signals."""
    adapter = find_adapter("cpu", "verifier", *STEP_FORMATS)
    bundled, base = Scoring.read(migrated(adapter.manifest), str(adapter.folder)), registry.t5(base=adapter.base)
    scoring = Scoring(weights=dict.fromkeys(bundled.weights, MODEL_ALONE), min_odds=bundled.min_odds)
    return CheckVerifier(adapter.base, T5Scorer(base), Reader(base, registry.ranker()), scoring, checking)


def engine(retriever: Any, name: str = DEFAULT, answer_style: AnswerStyle = "short", **settings: Any) -> ProStep:
    """Return the CPU profile with one of the three as its verifier. Its answers are short, as most gold answers are."""
    verifier = untrained(settings.get("checking", "auto")) if name == "base" else _SHIPPED[name]
    return ProStep(retriever, verifier=verifier, budget=UNHURRIED, answer_style=answer_style, **settings)


def judge(name: str, trajectories: Iterable[Trajectory]) -> list[Verdict]:
    """Return a verifier's verdict on the last step of each trajectory."""
    return finish(list(map(load(name).verify, trajectories)))


def finish(tasks: Sequence[Task[Outcome]]) -> list[Outcome]:
    """Return each task's result, in order, showing progress meanwhile."""
    return in_order(run_all(tasks), len(tasks))


def score(verdict: Verdict) -> float:
    """Return a verdict's score. A step that could not be judged is a toss-up."""
    return UNJUDGED if verdict.score is None else verdict.score
