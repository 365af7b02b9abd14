"""Contrast pairs: a text that gives an answer, and a bait that only seems to. docs/training.md has the format."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from prostep.formats.labels import LabelledStep
from prostep.schema.steps import Passage, Step, Trajectory
from prostep.storage.rows import read_rows

_FAULTS = {
    "other_entity": "person",
    "other_role": "relation",
    "other_time": "number",
    "other_measure": "relation",
    "negation": "opposite",
    "not_actual": "opposite",
    "superseded": "opposite",
    "direction": "opposite",
    "unit": "number",
    "scope": "relation",
    "wrong_type": "type",
    "not_stated": "missing",
}
_AS_CLAIM, _AS_SENTENCE = 0.3, 0.08
"""The shares of the pairs that also teach a claim, and an answer written as a sentence."""


@dataclass(frozen=True)
class Case:
    """One side of a pair. A pair of claims or of extracts needs only some of its fields."""

    text: str
    kind: str = ""
    title: str = ""
    question: str = "What do the documents say?"
    answer: str = ""
    claim: str = ""

    def then(self, step: Step) -> Trajectory:
        """Return the trajectory of a search that finds the text, and this step."""
        return Trajectory(
            self.question, (Step(search=self.question, passages=(Passage(self.text, self.title, "p"),)), step)
        )

    @property
    def sentence(self) -> str:
        """The answer as a chat model would write it."""
        return f"{self.answer.capitalize()}, {self.claim}" if self.answer in ("yes", "no") else self.claim


def read_pairs(path: Path) -> list[tuple[Case, Case]]:
    """Return each true case with its bait."""
    rows = [dict(row.fields) for row in read_rows(path)]
    return [
        (true := Case(**{k: v for k, v in row.items() if k != "bait"}), replace(true, **row["bait"])) for row in rows
    ]


def contrast_labels(path: Path, group: Callable[[str], str], *, all_claims: bool = False) -> Iterator[LabelledStep]:
    """Yield both sides of each pair as answers, and of some as claims or as answers in a sentence."""
    for number, (true, bait) in enumerate(read_pairs(path)):
        id, draw = group(f"{path.stem}-{number}"), Random(true.text).random()
        good = LabelledStep(true.then(Step(answer=true.answer)), True, "model", question_id=id, by="contrast")
        bad = replace(good, good=False, failed=("answer",), fault=_FAULTS[true.kind])
        yield from (good, replace(bad, trajectory=bait.then(Step(answer=bait.answer))))
        if true.kind == "wrong_type":  # as a sentence, such a bait is told by its oddness alone
            continue
        if all_claims or draw < _AS_CLAIM:
            yield replace(good, trajectory=true.then(Step(true.claim)))
            yield replace(bad, trajectory=bait.then(Step(bait.claim)), failed=("entity",), claim=bait.claim)
        elif draw < _AS_CLAIM + _AS_SENTENCE:
            yield replace(good, trajectory=true.then(Step(answer=true.sentence)))
            if bait.question != true.question and number % 2:  # true, but no answer to what was asked
                yield replace(bad, trajectory=bait.then(Step(answer=true.sentence)))
            else:
                wrong = bait.then(Step(answer=bait.sentence))
                yield replace(bad, trajectory=wrong, failed=("entity", "answer"), claim=bait.claim)


def claim_labels(path: Path, group: Callable[[str], str]) -> Iterator[LabelledStep]:
    """Yield a sentence that is all but copied from its text, and the same with one word that makes it false."""
    for number, row in enumerate(read_rows(path)):
        case, bait, id = Case(row.text("text")), row.text("bait"), group(f"claims-{path.stem}-{number}")
        good = LabelledStep(case.then(Step(row.text("claim"))), True, "model", question_id=id, by="contrast")
        bad = replace(good, good=False, failed=("entity",), claim=bait, fault=_FAULTS[row.text("kind")])
        yield from (good, replace(bad, trajectory=case.then(Step(bait))))


def quote_labels(path: Path, group: Callable[[str], str]) -> Iterator[LabelledStep]:
    """Yield a text that is quoted for a question that it answers, and one on the same topic that gives no answer."""
    for number, (true, bait) in enumerate(read_pairs(path)):
        id = group(f"quotes-{path.stem}-{number}")
        good = LabelledStep(true.then(Step(answer=true.text)), True, "model", question_id=id, by="contrast")
        bad = replace(good, good=False, failed=("answer",), fault="off")
        yield from (good, replace(bad, trajectory=bait.then(Step(answer=bait.text))))
