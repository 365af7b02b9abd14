"""What `sft` teaches each part of a T5 policy, from demonstrations and from questions with gold data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from random import Random

from prostep.evaluation.correctness import is_prose
from prostep.evidence.facts import Fact
from prostep.evidence.follow_ups import standalone, useful_search
from prostep.evidence.question_forms import form_of
from prostep.evidence.reader import UNANSWERABLE, passage_containing, ranking_request, reading_prompt
from prostep.formats.questions import Question
from prostep.policies.planner_moves import ITSELF
from prostep.schema.steps import Passage, Trajectory
from prostep.storage.rows import read_rows
from prostep.text.transliteration import transliterate
from prostep.text.words import contains_phrase
from prostep_training.data.demonstrations import WORKPLACE, Demonstration, Example
from prostep_training.data.gold_labels import gold_among
from prostep_training.data.preference_pairs import Pair, PolicyPart
from prostep_training.data.splits import held_out
from prostep_training.data.values import values_in

Search = Callable[[str], Sequence[Passage]]

_VALUES_A_BLANK = 4
_RIVALS = 2
"""The passages that a gold one is preferred to: those that the search put first."""


@dataclass
class Lessons:
    """The examples for the planner and the reader, and the pairs of passages for the reranker."""

    plans: list[Example] = field(default_factory=list)
    choices: list[Pair] = field(default_factory=list)
    readings: list[Example] = field(default_factory=list)

    @property
    def counts(self) -> dict[PolicyPart, int]:
        return {"planner": len(self.plans), "reranker": len(self.choices), "reader": len(self.readings)}

    def only(self, parts: Sequence[PolicyPart]) -> "Lessons":
        """Return the distinct lessons of these parts. A reader that is mostly shown no answer would give up on all."""
        values = [example for example in dict.fromkeys(self.readings) if example[1] != UNANSWERABLE]
        blanks = [example for example in dict.fromkeys(self.readings) if example[1] == UNANSWERABLE]
        return Lessons(
            list(dict.fromkeys(self.plans)) if "planner" in parts else [],
            list(dict.fromkeys(self.choices)) if "reranker" in parts else [],
            values + blanks[: len(values) // _VALUES_A_BLANK] if "reader" in parts else [],
        )

    def add_evidence(self, question: Question, plan: Demonstration | None, search: Search) -> None:
        """Add which passage to choose for each hop, and what to read there."""
        if question.unanswerable:
            found = search(question.text)[:1] if plan else ()
            self.readings += [(reading_prompt(question.text, [passage]), UNANSWERABLE) for passage in found]
            return
        query = useful_search(Trajectory(question.text, history=question.history))
        for hop in plan.facts if plan and plan.finish != "quote" else [Fact(query, None)]:
            found = search(hop.question)
            gold = gold_among(found, question)
            if not (chosen := passage_containing(hop.value, gold) if hop.value else next(iter(gold), None)):
                continue
            rivals = [item for item in found if item not in gold and not contains_phrase(item.whole, hop.value or "")]
            self.choices += _choices(hop.question, chosen, rivals[:_RIVALS])
            if hop.value and (value := transliterate(hop.value)) in (prompt := reading_prompt(hop.question, [chosen])):
                self.readings.append((prompt, value))


def plan_for(question: Question) -> Demonstration | None:
    """Return the plan that a question's gold data implies, if it asks for a value and takes one search.

    That is to decline where it is not covered, to quote where its answer is prose, and else to give the value.
    """
    alone = standalone(Trajectory(question.text, history=question.history))
    if form_of(alone.question) != "value" or not question.has_gold:
        return None
    if question.unanswerable:
        return Demonstration(alone.question, (Fact(ITSELF, None),), "decline", alone.history)
    answer = question.answers[0]
    if all(map(is_prose, question.answers)):  # the planner must see some value, and any that the answer adds will do
        value = next((value for value in values_in(answer) if not contains_phrase(alone.question, value)), None)
        return Demonstration(alone.question, (Fact(ITSELF, value or answer.split()[-1]),), "quote", alone.history)
    is_one_hop = len(question.gold_ids) == 1
    return Demonstration(alone.question, (Fact(ITSELF, answer),), "#1", alone.history) if is_one_hop else None


def rehearsed(moves: Sequence[str], count: int, seed: int) -> list[Demonstration]:
    """Return up to `count` bundled demonstrations. If these moves mostly quote their value, so do those.

    Questions about a corpus mostly have one hop, and a planner that sees no others stops planning.
    """
    rows = [row for row in read_rows(WORKPLACE) if not held_out(row.text("id"))]
    found = map(Demonstration.from_row, Random(seed).sample(rows, min(count, len(rows))))
    quotes = moves.count("quote") > sum(move.startswith("answer #") for move in moves)
    return [replace(plan, finish="quote") if quotes and plan.finish == f"#{len(plan.hops)}" else plan for plan in found]


def _choices(query: str, chosen: Passage, rivals: Sequence[Passage]) -> Iterator[Pair]:
    request = ranking_request(query, [chosen, *rivals])
    return (Pair(request.query, request.texts[0], text, part="reranker") for text in request.texts[1:])
