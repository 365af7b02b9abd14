"""Label steps by rule, from a data set's gold passages, hops and answers."""

from collections.abc import Sequence
from dataclasses import replace

from prostep.evaluation.answer_match import RIGHT, f1
from prostep.evaluation.gold_passages import ids_of
from prostep.evidence.claims import claims_of
from prostep.evidence.facts import Fact, last_facts
from prostep.evidence.reader import passage_containing
from prostep.formats.labels import LabelledStep
from prostep.formats.questions import Question
from prostep.schema.steps import Passage, Trajectory
from prostep.text.quantities import same_entity
from prostep.text.words import contains_phrase, coverage

_WRONG = 0.25
"""An answer with an F1 between this and RIGHT may be either."""


def gold_label(trajectory: Trajectory, question: Question) -> LabelledStep | None:
    """Return the label of a trajectory's last step, or None if the gold data does not decide it."""
    step = trajectory.steps[-1]
    good = LabelledStep(trajectory, True, "gold", question_id=question.id or "", by="gold rules/1")
    if len(trajectory.steps) == 1 and step.search == question.text and question.gold_ids:
        return replace(good, helpful=tuple(item.id for item in step.passages if item.id in question.gold_ids))

    facts = [(fact, _fact_fault(fact, trajectory, question)) for fact in last_facts(trajectory.steps) if fact.value]
    action = _answer_fault(trajectory, question) if step.answer else _search_fault(trajectory, question)
    bad = replace(good, good=False)
    if action:
        bad = replace(bad, failed=("answer" if step.answer else "search",), fault=action, critique=_CRITIQUES[action])
    for fact, fault in facts:
        if fault and not (step.answer and action == ""):
            critique = f'"{fact}": {_CRITIQUES[fault]}'
            return replace(bad, failed=("entity", *bad.failed), claim=str(fact), fault=fault, critique=critique)
    if action:
        return bad
    unchecked = step.search and (claims_of(trajectory) or any(fault is None for _, fault in facts))
    return None if action is None or unchecked else good


_CRITIQUES = {
    "person": "It is read from a passage about someone or something else.",
    "relation": "The passage is the right one, but this is not what it gives for that question.",
    "missing": "The passages found so far do not hold the evidence for it.",
    "early": "It stops at a link on the way, and does not answer the question.",
    "off": "The search finds none of the passages that the question needs.",
}


# Each rule returns the fault, "" for none, or None where it cannot tell.
def _fact_fault(fact: Fact, trajectory: Trajectory, question: Question) -> str | None:
    hops, value = gold_hops(question), fact.value or ""
    gold = [passage for passage in trajectory.before.passages if passage.id in question.gold_ids]
    same = [
        answer for asked, answer in hops if min(coverage(asked, fact.question), coverage(fact.question, asked)) >= 0.6
    ]
    if value.lower() in ("yes", "no"):
        return None if not same or not gold else "" if value.lower() in same else "relation"
    if any(_matches(value, answer) for answer in [*(answer for _, answer in hops), *question.answers]):
        return "" if passage_containing(value, gold) else None
    if question.gold_ids and not passage_containing(value, gold):
        return "person"
    return "relation" if same else None


def _search_fault(trajectory: Trajectory, question: Question) -> str | None:
    step = trajectory.steps[-1]
    found = {passage.id for passage in step.passages if passage.id in question.gold_ids}
    if any(
        min(coverage(asked, step.search or ""), coverage(step.search or "", asked)) >= 0.6
        for asked, _ in gold_hops(question)
    ):
        return ""
    if not question.gold_ids or not step.search:
        return None
    return "off" if not found else "" if found - {passage.id for passage in trajectory.before.passages} else None


def _answer_fault(trajectory: Trajectory, question: Question) -> str | None:
    """Return an answer's fault. A right answer is bad too if the gold passage that it needs was never retrieved."""
    answer = trajectory.steps[-1].answer or ""
    if not question.answers:
        return None
    score = f1(answer, question.answers)
    gold = [passage for passage in trajectory.passages if passage.id in question.gold_ids]
    complete = len(gold) == len(set(question.gold_ids))
    if score >= RIGHT:
        supported = complete or (passage_containing(answer, gold) and not contains_phrase(question.text, answer))
        return "" if supported else "missing"
    if score > _WRONG or any(same_entity(answer, right) for right in question.answers):
        return None
    if any(_matches(answer, link) for _, link in gold_hops(question)):
        return "early"
    return "missing" if not complete else "relation" if passage_containing(answer, gold) else "person"


def gold_among(found: Sequence[Passage], question: Question) -> list[Passage]:
    """Return the passages that a question needs.

    A written question of one hop knows its sentence, which holds even where a retriever gives passages no lasting ids.
    """
    if (evidence := question.metadata.get("evidence")) and isinstance(evidence, str) and len(question.gold_ids) == 1:
        return [passage for passage in found if evidence in passage.text]
    return [passage for passage in found if not ids_of([passage]).isdisjoint(question.gold_ids)]


def gold_hops(question: Question) -> list[tuple[str, str]]:
    """Return each gold sub-question and its answer, from MuSiQue's `decomposition` or 2Wiki's `evidences`."""
    hops = [(hop["question"], str(hop["answer"])) for hop in question.metadata.get("decomposition") or []]
    return hops or [
        (f"{subject} {relation}", value) for subject, relation, value in question.metadata.get("evidences") or []
    ]


def _matches(value: str, answer: str) -> bool:
    return f1(value, [answer]) >= RIGHT or same_entity(value, answer)
