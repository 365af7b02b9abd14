"""Choose preference pairs among the siblings of a searched tree, and read them in TRL's preference format."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import ClassVar, Literal, get_args

from prostep.errors import InputError
from prostep.evaluation.answer_match import RIGHT
from prostep.models.adapters import Adapter
from prostep.policies.causal import TextForm
from prostep.schema.steps import VerdictLabel
from prostep.storage.rows import Row, read_rows

FORMAT = 1

PolicyPart = Literal["planner", "reranker", "reader"]
PARTS: tuple[PolicyPart, ...] = get_args(PolicyPart)
"""The models of a T5 policy. A causal policy is one model, which counts as its planner."""

_RETRIEVED = re.compile(r"(?<=</search>).+", re.DOTALL)
"""A step ends with its search. Passages after it, as in pairs from elsewhere, must carry no loss."""
_VALUE_GAP = 0.01
_REACH = 0.2
_LEAD = 0.2 - 1e-9


@dataclass(frozen=True)
class Sibling:
    """One of the steps tried at a point, with what the search learnt of it. The names are the released data set's."""

    text: str
    action_type: str
    f1: float
    """The F1 of the best answer that it led to."""
    combined: float
    """Its value: mean Q, plus a share of `critic`."""
    critic: float | None
    """The verifier's score."""
    label: VerdictLabel | None


def _by_outcome(chosen: Sibling, rejected: Sibling) -> bool:
    """Return whether `chosen` led to a clearly better answer."""
    return chosen.f1 >= _REACH and chosen.f1 - rejected.f1 >= _LEAD


def _by_value(chosen: Sibling, rejected: Sibling) -> bool:
    """Return whether `chosen` has both the higher value and the clearly better answer, which is the paper's rule."""
    return chosen.combined - rejected.combined > _VALUE_GAP and _by_outcome(chosen, rejected)


def _by_verdict(chosen: Sibling, rejected: Sibling) -> bool:
    """Return whether `chosen` wins once the verifier's verdicts count too.

    A rejected step can beat only another, and one that was lucky loses to one of its kind that earned its answer. Two
    rejected siblings often share their fault, a misread fact, and the better one teaches how to recover from it. Across
    kinds, an answer that was rejected by mistake would teach the policy to search on for nothing.
    """
    if chosen.label == "bad" and rejected.label != "bad":
        return False
    rivals = (chosen.label, rejected.label) == ("good", "bad") and chosen.action_type == rejected.action_type
    return (rivals and min(chosen.f1, rejected.f1) >= RIGHT) or _by_value(chosen, rejected)


RULES: dict[str, Callable[[Sibling, Sibling], bool]] = {
    "verified": _by_verdict,
    "paper": _by_value,
    "outcome": _by_outcome,
}


def preferred(siblings: Sequence[Sibling], rule: str) -> Iterator[tuple[Sibling, Sibling]]:
    """Yield each (chosen, rejected) pair of siblings that a rule of `RULES` accepts."""
    return (pair for pair in permutations(siblings, 2) if pair[0].text != pair[1].text and RULES[rule](*pair))


@dataclass(frozen=True)
class Pair:
    """A prompt, with the step to prefer and the step to avoid."""

    SIDES: ClassVar = ("prompt", "chosen", "rejected")

    prompt: str
    chosen: str
    rejected: str
    group: str = ""
    """Pairs of one question are trained on, or set aside, together."""
    part: PolicyPart = "planner"
    """The model that made the choice. For the reranker, `prompt` is a query and each side is a passage."""


@dataclass(frozen=True)
class Objective:
    """The settings of the DPO loss."""

    beta: float = 0.1
    sft_weight: float = 0.0
    """The weight of the chosen step's own loss. Without it DPO may make both steps of a pair less likely."""


def read_pairs(path: Path, policy: Adapter) -> list[Pair]:
    """Return the pairs in a file of TRL's format, checked against the policy. A side may be a list of messages."""
    form, pairs = TextForm.of(policy) if policy.is_causal else None, []
    for row in read_rows(path):
        row.check_format(FORMAT)
        for key in ("step_format", "base"):
            if (found := row.get(key)) not in (None, wanted := policy.manifest[key]):
                name = key.replace("_", " ")
                raise row.error(f"this pair is for the {name} {found!r}, but the policy has {wanted!r}")
        prompt, chosen, rejected = (_text(row, side, form) for side in Pair.SIDES)
        if form:
            chosen, rejected = (_RETRIEVED.split(step)[0] for step in (chosen, rejected))
        if (part := row.get("part") or "planner") not in (parts := PARTS[:1] if form else PARTS):
            raise row.error(f"'part' is {part!r}, and this policy has only: {', '.join(parts)}")
        pairs.append(Pair(prompt, chosen, rejected, row.text("question_id") or prompt, part))
    if not pairs:
        raise InputError(f"{path} holds no pairs")
    return pairs


def _text(row: Row, side: str, form: TextForm | None) -> str:
    """Return one side of a pair as text. The policy's own system prompt replaces any in a list of messages."""
    if not isinstance(row.get(side), list):
        return row.text(side, required=True)
    turns = [turn.text("content", required=True) for turn in row.rows(side) if turn.text("role") != "system"]
    if form is None or not turns:
        raise row.error(f"'{side}' is a list of messages, which needs a causal policy and a turn besides the system's")
    return "".join([form.head, turns[0], form.tail, *turns[1:]] if side == "prompt" else turns)
