"""Run a verifier on work that prostep did not do: another agent's steps, or a retriever's passages."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from prostep.engine.abstention import AbstentionRule
from prostep.engine.question_run import doubts, sources_of
from prostep.errors import InputError
from prostep.evidence.answer_kinds import with_kind
from prostep.results.result import Result, Status
from prostep.runtime.meter import Meter
from prostep.runtime.run import AMPLE
from prostep.runtime.tasks import Task, gather
from prostep.schema.options import OnUnverified
from prostep.schema.steps import MAX_STEPS, Passage, Step, Trajectory
from prostep.verifiers.base import BaseVerifier
from prostep.version import __version__

_LOG = logging.getLogger("prostep")
_STOP_REASONS = {"small_talk": "direct", "refusal": "declined", "clarification": "declined"}


def verify_trajectory(
    verifier: BaseVerifier,
    trajectory: Trajectory,
    on_unverified: OnUnverified = "mark",
    notices: Mapping[str, str] | None = None,
) -> Task[Result]:
    """Judge a trajectory of at least one step, and return it as a result. Existing verdicts are kept."""
    if len(trajectory.steps) > MAX_STEPS:
        raise InputError(f"there are {len(trajectory.steps)} steps to judge, and the limit is {MAX_STEPS}")
    trajectory = with_kind(trajectory)

    def with_verdict(count: int, step: Step) -> Task[Step]:
        if step.verdict:
            return step
        return replace(step, verdict=(yield from verifier.verify(trajectory.first(count))))

    meter = Meter(AMPLE)
    each = gather(with_verdict(count, step) for count, step in enumerate(trajectory.steps, 1))
    steps = tuple((yield from meter.charge(each, "verifier_calls")))
    answer, good = steps[-1].answer, all(step.label == "good" for step in steps)
    status: Status = "no_answer" if answer is None else "verified" if good else "unverified"
    sources = sources_of(replace(trajectory, steps=steps), verifier)
    result = Result(
        trajectory.question,
        status,
        answer=answer,
        stop_reason="unfinished" if answer is None else _STOP_REASONS.get(steps[-1].kind, "answered"),
        warnings=tuple(dict.fromkeys([*doubts(steps), *meter.warnings])),
        steps=steps,
        sources=sources,
        passages=tuple(passage for passage in trajectory.passages if passage not in sources),
        cost=meter.cost,
        run={
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "version": __version__,
            "models": {"policy": None, "verifier": verifier.name},
            "prompts": {"policy": None, "verifier": verifier.prompt_hash},
            "settings": {"on_unverified": on_unverified},
            "calibrated": verifier.calibration is not None,
        },
    )
    return AbstentionRule(verifier.calibration, None, on_unverified, notices or {}).apply(result)


def filter_passages(
    verifier: BaseVerifier, trajectory: Trajectory, query: str, found: Sequence[Passage]
) -> Task[list[Passage]]:
    """Return the passages that the verifier does not reject. One with no text, such as an image, is always kept."""
    passages = [passage for passage in found if passage.text.strip()]
    verdicts = (yield from verifier.screen(trajectory, query, passages)) if passages else []
    if unknown := [verdict for verdict in verdicts if verdict.label == "unknown"]:
        _LOG.warning("Kept %d of %d passages unjudged: %s", len(unknown), len(found), unknown[0].reason)
    rejected = {passage for passage, verdict in zip(passages, verdicts, strict=True) if verdict.label == "bad"}
    return [passage for passage in found if passage not in rejected]
