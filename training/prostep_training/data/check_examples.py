"""From labelled steps to labelled checks, which is what the T5 verifier is asked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

from prostep.evidence.reader import Reader, Reading
from prostep.formats.labels import LabelledStep
from prostep.runtime.tasks import Task, gather
from prostep.schema.steps import Passage
from prostep.text.words import coverage
from prostep.verifiers.checks.build import Check, action_checks, grounding_checks, passage_checks
from prostep.verifiers.checks.verifier import FAULTS
from prostep.verifiers.rules import by_rule
from prostep_training.data.demonstrations import Example

SHARES = {"answer": 0.29, "claim": 0.35, "fact": 0.21, "search": 0.07, "passage": 0.06, "reply": 0.02}
"""Of the training examples, for each kind of check; half of each share is for either verdict."""
_NEAR_MISS_SHARE = 0.3
"""Of a kind's bad examples, where there are enough real mistakes for the rest."""


@dataclass(frozen=True)
class Marked:
    check: Check
    good: bool
    label: LabelledStep

    @property
    def example(self) -> Example:
        if self.good:
            return self.check.prompt, "yes"
        named = self.check.kind not in ("search", "passage", "reply")
        return (
            self.check.prompt,
            f"no {(self.label.fault if self.label.fault in FAULTS else 'missing') if named else 'off'}",
        )


class PromptsOnly(Reader):
    """The reader's opinion is a signal and is in no prompt, so examples for the model need not wait for it."""

    def read(self, question: str, passages: Sequence[Passage]) -> Task[Reading]:
        yield from ()
        return Reading(None, 0.0)


def marked_checks(label: LabelledStep, reader: Reader) -> Task[list[Marked]]:
    """All checks of a good step are good. Of a bad step, only those that its label blames are known."""
    trajectory, step = label.trajectory, label.trajectory.steps[-1]
    passages = []
    if label.helpful is not None and step.search:
        checks = yield from passage_checks(step.search, step.passages, reader)
        passages = [Marked(check, check.subject in label.helpful, label) for check in checks]
    if by_rule(trajectory):
        return passages
    grounding, action = yield from gather([grounding_checks(trajectory, reader), action_checks(trajectory, reader)])
    checks = [*grounding, *action] if label.good else list(_blamed(label, grounding, action))
    return passages + [Marked(check, label.good, label) for check in checks if not check.fault]


def balanced(marked: Sequence[Marked], count: int, random: Random) -> list[Marked]:
    """At most `count` checks, mixed by `SHARES`. A person's labels come first."""
    pools = defaultdict(list)
    for item in {item.check.prompt: item for item in marked}.values():
        pools[item.check.kind, item.good].append(item)
    chosen: list[Marked] = []
    for (kind, _), pool in pools.items():
        random.shuffle(pool)
        pool.sort(key=lambda item: item.label.origin != "person")
        quota = max(1, round(count * SHARES[kind] / 2))
        real = [item for item in pool if item.label.origin != "near_miss"]
        made = [item for item in pool if item.label.origin == "near_miss"]
        made = made[: max(round(quota * _NEAR_MISS_SHARE), quota - len(real))]
        chosen += [*real[: quota - len(made)], *made]
    return chosen


def _blamed(label: LabelledStep, grounding: list[Check], action: list[Check]) -> Iterator[Check]:
    """The claim that the label names, or the weakest that its critique speaks of; and the action, if that failed."""
    failed, named = set(label.failed), label.claim or label.critique
    suspects = [check for check in grounding if coverage(check.subject, named) >= 0.4 or not action]
    in_thought = bool(suspects) and ("entity" in failed or not action)
    if in_thought:
        yield max(suspects, key=lambda check: coverage(check.subject, named) - check.signals.get("near", 0) / 2)
    if failed - {"entity"} or not failed:
        yield from action
