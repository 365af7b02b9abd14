"""From labelled steps to labelled checks, which is what the T5 verifier is asked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

from prostep.evidence.reader import Reader, Reading
from prostep.formats.labels import ORIGINS, LabelledStep
from prostep.jobs.progress import in_order
from prostep.runtime.run import run_all
from prostep.runtime.tasks import Task, gather
from prostep.schema.steps import Passage
from prostep.text.words import coverage
from prostep.verifiers.checks.build import StepChecks, passage_checks
from prostep.verifiers.checks.check import FAULTS, Check, Kind
from prostep.verifiers.rules import by_rule
from prostep_training.data.demonstrations import Example

SHARES: dict[Kind, float] = {
    "claim": 0.27,
    "fact": 0.43,
    "answer": 0.015,
    "conclusion": 0.16,
    "search": 0.03,
    "passage": 0.005,
    "reply": 0.005,
    "extract": 0.085,
}
"""Of the training examples, for each kind of check; half of each share is for either verdict."""
_NEAR_MISS_SHARE = 0.1
"""Of a kind's bad examples, where there are enough real mistakes for the rest."""


@dataclass(frozen=True)
class LabelledCheck:
    """A check, the right reply to it, and the labelled step that it comes from."""

    check: Check
    good: bool
    label: LabelledStep

    @property
    def example(self) -> Example:
        """What the model reads, and what it should write."""
        if self.good:
            return self.check.prompt, "yes"
        named = self.check.kind not in ("search", "passage", "reply", "extract")
        fault = self.label.fault if self.label.fault in FAULTS else "missing"
        return self.check.prompt, f"no {fault if named else 'off'}"


class PromptsOnly(Reader):
    """A reader that runs no model for what is only a signal, since an example for the model needs just the prompt."""

    def read(self, question: str, passages: Sequence[Passage], rank: int = 0) -> Task[Reading]:
        yield from ()
        return Reading(None, 0.0)

    def rank(self, query: str, passages: Sequence[Passage], limit: int = 12) -> Task[dict[Passage, float]]:
        if len(passages) > 1:
            return (yield from super().rank(query, passages, limit))
        return dict.fromkeys(passages, 0.0)


def labelled_checks(label: LabelledStep, reader: Reader) -> Task[list[LabelledCheck]]:
    """Return a step's checks. All of a good step's are good; of a bad step's, only those that it blames are known."""
    trajectory, step = label.trajectory, label.trajectory.steps[-1]
    passages = []
    if label.helpful is not None and step.search:
        checks = yield from passage_checks(step.search, step.passages, reader)
        passages = [LabelledCheck(check, check.subject in label.helpful, label) for check in checks]
    if by_rule(trajectory):
        return passages
    parts = StepChecks(trajectory, reader)
    grounding, action = yield from gather([parts.grounding(), parts.action()])
    action = [check for check in action if not check.verbatim]  # no model is asked about those
    checks = [*grounding, *action] if label.good else list(_blamed(label, grounding, action))
    # Code vetoes a wrong comparison in few wordings, so the model must learn from those too.
    asked = [check for check in checks if not (check.veto and check.veto.refutes) or check.kind == "conclusion"]
    return passages + [LabelledCheck(check, label.good, label) for check in asked]


def checks_of(labels: Sequence[LabelledStep], reader: Reader) -> list[LabelledCheck]:
    """Return the labelled checks of all the steps."""
    done = in_order(run_all((labelled_checks(label, reader) for label in labels), 64), len(labels))
    return [item for checks in done for item in checks]


def distinct(checks: Sequence[LabelledCheck]) -> list[LabelledCheck]:
    """Return one check for each prompt: that of the most trusted origin."""
    ordered = sorted(checks, key=lambda item: ORIGINS.index(item.label.origin))
    return list({item.check.prompt: item for item in ordered}.values())


def balanced(checks: Sequence[LabelledCheck], count: int, random: Random) -> list[LabelledCheck]:
    """Return at most `count` checks, mixed by `SHARES`.

    The most trusted origins come first. Questions come in one order for both verdicts, so that a pair stays whole.
    """
    pools, turns = defaultdict(list), defaultdict[str, float](random.random)
    for item in distinct(checks):
        pools[item.check.kind, item.good].append(item)
    chosen: list[LabelledCheck] = []
    for (kind, _), pool in pools.items():
        random.shuffle(pool)
        pool.sort(key=lambda item: (-ORIGINS.index(item.label.origin), turns[item.label.group]))
        quota = max(1, round(count * SHARES[kind] / 2))
        real = [item for item in pool if item.label.origin != "near_miss"]
        made = [item for item in pool if item.label.origin == "near_miss"]
        made = made[: max(round(quota * _NEAR_MISS_SHARE), quota - len(real))]
        chosen += [*real[: quota - len(made)], *made]
    return chosen


def _blamed(label: LabelledStep, grounding: list[Check], action: list[Check]) -> Iterator[Check]:
    """The claim that the label names, or the one that its critique speaks of; and the action, if that failed."""
    failed, named = set(label.failed), label.claim or label.critique
    suspects = [check for check in grounding if coverage(check.subject, named) >= 0.4 or not action]
    if suspects and ("entity" in failed or not action):
        yield max(suspects, key=lambda check: coverage(check.subject, named) + check.signals.get("run", 0) / 4)
    if failed - {"entity"} or not failed:
        yield from action
