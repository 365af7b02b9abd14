"""Near misses of a corpus's own passages: each question's right answer, beside answers that only seem right."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from prostep.evaluation.answer_match import f1
from prostep.evaluation.correctness import is_prose, is_right
from prostep.evidence.extracts import extracts
from prostep.evidence.facts import Fact
from prostep.evidence.question_forms import form_of
from prostep.evidence.reader import Reader, passage_containing
from prostep.formats.labels import LabelledStep
from prostep.formats.questions import Question
from prostep.policies.quoting import ranked_extracts
from prostep.runtime.tasks import Task
from prostep.schema.steps import Passage, Step, Trajectory
from prostep.text.words import contains_phrase, coverage
from prostep_training.data.gold_labels import gold_among
from prostep_training.data.values import shape_of, values_in

FROM_CORPUS = "corpus"
"""The `by` of these labels."""

_SAYS_THE_SAME = 0.6
"""A text that has this share of the evidence's terms may answer the question too, so it gets no label."""
_APART = 0.25
"""A value with a higher F1 against the right one may be another way to say it."""


def gives_misses(question: Question) -> bool:
    """Return whether a question stands alone, is not one of yes or no, and one known passage answers it, or none."""
    is_plain = not question.history and form_of(question.text) in ("value", "open")
    return is_plain and (question.unanswerable or len(question.gold_ids) == 1)


@dataclass(frozen=True)
class CorpusMisses:
    """Labels answers to one question of one hop, which were found among `found`."""

    question: Question
    found: Sequence[Passage]
    reader: Reader
    random: Random

    def labels(self) -> Task[list[LabelledStep]]:
        """Return the right answer as a good step, and up to two wrong ones as bad steps."""
        question = self.question
        if not self.found or not gives_misses(question):
            return []
        gold = gold_among(self.found, question) if question.covered else []
        if question.covered and not gold:
            return []
        if form_of(question.text) == "open":
            return (yield from self._of_extracts(gold))
        return [] if question.covered and is_prose(question.answers[0]) else (yield from self._of_values(gold))

    def _of_values(self, gold: Sequence[Passage]) -> Task[list[LabelledStep]]:
        """The wrong values are the reader's own where it errs, and else the nearest of the same shape."""
        asked, value, others = self.question.text, next(iter(self._answers), ""), self._others(gold)
        labels = []
        if source := passage_containing(value, gold):
            read = (yield from self.reader.read(asked, [source])).value or ""
            alike = [item for item in values_in(source.text) if shape_of(item) == shape_of(value)]
            alike = [item for item in self.random.sample(alike, len(alike)) if item not in self._evidence]
            wrong = next((item for item in (read, *alike) if self._differs(item)), None)
            labels += [self._value(value, [source, *others])]
            labels += [self._value(wrong, [source, *others], "relation")] if wrong else []
        if others and (len(labels) < 2 or self.random.random() < 0.3):
            best = list((yield from self.reader.rank(asked, others)))[:1]
            if self._differs(read := (yield from self.reader.read(asked, best)).value or ""):
                labels.append(self._value(read, others, "missing"))
        return labels

    def _of_extracts(self, gold: Sequence[Passage]) -> Task[list[LabelledStep]]:
        """The wrong extract is the one that would be quoted if the corpus lacked the right passage."""
        asked, others = self.question.text, self._others(gold)
        right = [text for passage in gold for text in extracts(passage) if self._says_it(text)]
        if gold and not right:
            return []
        labels = [self._labelled(Step(answer=self.random.choice(right)), self.found)] if right else []
        best = list((yield from self.reader.rank(asked, others)))[:1]
        for extract in (yield from ranked_extracts(best, asked, self.reader))[:1]:
            if not self._says_it(extract.text):
                labels.append(self._labelled(Step(answer=extract.text), others, "off"))
        return labels

    def _says_it(self, text: str) -> bool:
        if self._evidence:
            return self._evidence in text
        return bool(is_right(self.question.text, text, self._answers, any_length=True))

    @property
    def _answers(self) -> Sequence[str]:
        """An uncovered question's gold answer, if it has one, only words a refusal."""
        return self.question.answers if self.question.covered else ()

    @property
    def _evidence(self) -> str:
        """The sentence or row that the question was written from, if that is known."""
        return str(self.question.metadata.get("evidence") or "")

    def _others(self, gold: Sequence[Passage]) -> list[Passage]:
        """Return the passages that hold neither a gold answer nor most of the evidence."""
        return [
            passage
            for passage in self.found
            if passage not in gold
            and not any(contains_phrase(passage.whole, answer) for answer in self._answers)
            and not (self._evidence and coverage(self._evidence, passage.whole) >= _SAYS_THE_SAME)
        ]

    def _differs(self, value: str) -> bool:
        overlaps = any(contains_phrase(value, right) or contains_phrase(right, value) for right in self._answers)
        return bool(value) and not overlaps and f1(value, self._answers) <= _APART

    def _value(self, value: str, passages: Sequence[Passage], fault: str = "") -> LabelledStep:
        value = value.replace("→", "->")  # as the reader writes a menu's path, since a fact has an arrow of its own
        return self._labelled(Step(str(Fact(self.question.text, value)), answer=value), passages, fault)

    def _labelled(self, step: Step, passages: Sequence[Passage], fault: str = "") -> LabelledStep:
        asked = self.question.text
        trajectory = Trajectory(asked, (Step(search=asked, passages=tuple(passages)), step))
        good = LabelledStep(trajectory, True, "gold", question_id=self.question.id or "", by=FROM_CORPUS)
        failed = ("entity",) if step.thought else ("answer",)
        return replace(good, good=False, failed=failed, claim=step.thought, fault=fault) if fault else good
