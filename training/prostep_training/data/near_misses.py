"""Near misses: a good step with one thing changed, so that a verifier must read and cannot just match words."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from random import Random

from prostep.evidence.claims import claims_of, is_prose
from prostep.evidence.facts import Fact, end_values, facts_of, last_facts
from prostep.evidence.quotes import QuoteIndex
from prostep.evidence.reader import passage_containing
from prostep.formats.labels import LabelledStep
from prostep.schema.steps import Step, Trajectory
from prostep.text.sentences import names
from prostep.text.words import contains_phrase, terms
from prostep_training.data.corpus_misses import FROM_CORPUS

Change = Callable[[LabelledStep, Random], LabelledStep | None]

_NAME = re.compile(r"\b[A-Z][a-z]+(?: [A-Z][a-z]+)+\b")
_YEAR = re.compile(r"\b(?:1[0-9]|20)\d\d\b")
_NUMBER = re.compile(r"\b(?<![,.])(?!(?:1[0-9]|20)\d\d\b)\d+\b(?![,.]\d)")
_VALUE = re.compile(rf"{_NAME.pattern}|\b\d+\b")
_OPTIONS = re.compile(r"[,:] ([^,:]{1,120}?),? or ([^,:?]{1,120})\?$")
_VERB = re.compile(r"\b(is|was|are|were|can|will|must|should)\b(?! not)")


def near_misses(labels: Sequence[LabelledStep], seed: int = 0, most: int | None = None) -> Iterator[LabelledStep]:
    """Yield the near misses that the good labels allow, up to `most` of each kind, which is named in `by`.

    Labels from a corpus come with their own.
    """
    good = [label for label in labels if label.good and label.by != FROM_CORPUS]
    for kind, change in KINDS.items():
        shuffled = Random(f"{seed} {kind}").sample(good, len(good))
        changed = (change(label, Random(f"{seed} {kind} {label.key}")) for label in shuffled)
        for miss in islice(filter(None, changed), most):
            yield replace(miss, good=False, origin="near_miss", helpful=None, by=kind)


def _namesake(label: LabelledStep, random: Random) -> LabelledStep | None:
    """Another first name, taken from someone else who stands in the passages."""
    claim, _ = _pick(label, random)
    asked = fact.question if (fact := Fact.parse(claim)) else claim
    others = [name for passage in label.trajectory.before.passages for name in _NAME.findall(passage.text)]
    own = [name for name in _NAME.findall(asked) if name in others]
    firsts = [first for name in others if not terms(first := name.split()[0]) <= terms(claim)]
    if not own or not firsts:
        return None
    name = random.choice(own)
    twin = f"{random.choice(firsts)} {name.partition(' ')[2]}"
    return (
        None
        if twin in others
        else _reworded(label, claim, claim.replace(name, twin), "person", f"no passage says this of {twin}")
    )


def _relation(label: LabelledStep, random: Random) -> LabelledStep | None:
    """Another name from the same passage, which stands there in another role."""
    claim, value = _pick(label, random)
    own, source = _NAME.findall(value), _source(label, claim, value)
    others = [name for name in _NAME.findall(source) if not terms(name) & terms(claim)]
    if not own or not others:
        return None
    other = random.choice(others)
    return _reworded(label, claim, _last(claim, own[-1], other), "relation", f"the passage gives {other} another role")


def _digits(pattern: re.Pattern[str]) -> Change:
    def change(label: LabelledStep, random: Random) -> LabelledStep | None:
        """Another of the passage's own, if it has one."""
        claim, value = _pick(label, random)
        source = _source(label, claim, value)
        if not (own := [found for found in pattern.findall(value) if found in source]):
            return None
        others = [found for found in pattern.findall(source) if found not in claim]
        other = random.choice(others or [str(int(own[-1]) + random.randint(1, 9))])
        return _reworded(
            label, claim, _last(claim, own[-1], other), "number", f"the passage gives {own[-1]}, not {other}"
        )

    return change


def _negation(label: LabelledStep, random: Random) -> LabelledStep | None:
    claim, _ = _pick(label, random)
    if Fact.parse(claim) or not _VERB.search(claim):
        return None
    return _reworded(label, claim, _VERB.sub(r"\1 not", claim, count=1), "opposite", "the passage says the opposite")


def _skipped_hop(label: LabelledStep, random: Random) -> LabelledStep | None:
    """The answer of a chain whose first link was never looked up."""
    steps, question = label.trajectory.steps, label.trajectory.question
    facts = facts_of(steps)
    if (
        not steps[-1].answer
        or len(steps) < 4
        or len(facts) < 2
        or contains_phrase(question, facts[0].value or question)
    ):
        return None
    link = facts[0].value or ""
    opening = replace(
        steps[0], passages=tuple(item for item in steps[0].passages if not passage_containing(link, [item]))
    )
    skipped = Trajectory(question, (opening, replace(steps[2], thought=""), *steps[3:]))
    return _answered(label, skipped, "early", f"Nothing shows that {link} is what the question refers to.")


def _early_answer(label: LabelledStep, random: Random) -> LabelledStep | None:
    step = label.trajectory.steps[-1]
    link = next((fact.value for fact in last_facts(label.trajectory.steps)), None)
    if not link or not step.search or not contains_phrase(step.search, link):
        return None
    early = label.trajectory.before.then(Step(step.thought, answer=link))
    return _answered(label, early, "early", f"{link} is only a link on the way to the answer.")


def _wrong_value(label: LabelledStep, random: Random) -> LabelledStep | None:
    """Sound thoughts, and then another name or number from the question or from the answer's own passage."""
    trajectory, step = label.trajectory, label.trajectory.steps[-1]
    source = None if is_prose(step) else passage_containing(step.answer or "", trajectory.before.passages)
    if not source or not step.answer or step.answer.lower() in ("yes", "no"):
        return None
    found = _VALUE.findall(f"{trajectory.question} {source.text[:600]}")
    if not (others := [value for value in found if not terms(value) & terms(step.answer)]):
        return None
    other = random.choice(others)
    wrong = trajectory.before.then(replace(step, answer=other))
    return _answered(label, wrong, "relation", f"{other} is not what the question asks for.")


def _wrong_kind(label: LabelledStep, random: Random) -> LabelledStep | None:
    """A fact's name becomes a year from the same passage, or its year becomes a name."""
    claim, value = _pick(label, random)
    if not Fact.parse(claim) or not (_NAME.search(value) or _YEAR.search(value)):
        return None
    found = (_NAME if _YEAR.search(value) else _YEAR).findall(_source(label, claim, value))
    if not (others := [other for other in found if not terms(other) & terms(claim)]):
        return None
    other = random.choice(others)
    return _reworded(label, claim, _last(claim, value, other), "type", f"{other} is not the kind of thing asked for")


def _other_option(label: LabelledStep, random: Random) -> LabelledStep | None:
    """No for yes, or of two things that were compared, the one that lost."""
    trajectory, step = label.trajectory, label.trajectory.steps[-1]
    if step.answer in ("yes", "no") and len(trajectory.before.passages) > 1:
        flipped = trajectory.before.then(replace(step, answer="no" if step.answer == "yes" else "yes"))
        return _answered(label, flipped, "opposite", "The facts give the opposite answer.")
    options = _OPTIONS.search(trajectory.question)
    if not options or len(end_values(facts_of(trajectory.steps))) != 2 or step.answer not in options.groups():
        return None
    wrong = trajectory.before.then(replace(step, answer=options[1 + (step.answer == options[1])]))
    return _answered(label, wrong, "opposite", "The two values compare the other way.")


def _no_evidence(label: LabelledStep, random: Random) -> LabelledStep | None:
    """The right answer, with every passage that holds it taken away."""
    trajectory = label.trajectory
    answer = trajectory.steps[-1].answer
    if (
        not answer
        or is_prose(trajectory.steps[-1])
        or contains_phrase(trajectory.question, answer)
        or answer in ("yes", "no")
    ):
        return None
    steps = [
        replace(step, passages=tuple(item for item in step.passages if not passage_containing(answer, [item])))
        for step in trajectory.before.steps
    ]
    bare = Trajectory(trajectory.question, (*steps, Step(answer=answer)))
    return _answered(label, bare, "missing", f"No passage mentions {answer}.") if bare.passages else None


KINDS: dict[str, Change] = {
    "namesake": _namesake,
    "relation": _relation,
    "date": _digits(_YEAR),
    "number": _digits(_NUMBER),
    "negation": _negation,
    "skipped_hop": _skipped_hop,
    "early_answer": _early_answer,
    "wrong_value": _wrong_value,
    "wrong_kind": _wrong_kind,
    "other_option": _other_option,
    "no_evidence": _no_evidence,
}


def _pick(label: LabelledStep, random: Random) -> tuple[str, str]:
    """One fact or claim of the step's thought, and the part of it that states something."""
    step = label.trajectory.steps[-1]
    facts = [(str(fact), fact.value) for fact in last_facts(label.trajectory.steps) if fact.value]
    claims = [(claim, claim) for claim in claims_of(label.trajectory) if claim in step.thought and names(claim)]
    return random.choice([*facts, *claims] or [("", "")])


def _source(label: LabelledStep, claim: str, value: str) -> str:
    found = (
        QuoteIndex(label.trajectory.before.passages).nearest(claim, 1, "" if value == claim else value) if claim else []
    )
    return found[0].passage.text[:600] if found else ""


def _last(text: str, old: str, new: str) -> str:
    before, _, after = text.rpartition(old)
    return before + new + after


def _reworded(label: LabelledStep, claim: str, changed: str, fault: str, cause: str) -> LabelledStep:
    """The step with one claim changed. An answer that was that claim's value changes with it."""
    step, old, new = label.trajectory.steps[-1], Fact.parse(claim), Fact.parse(changed)
    answer = new.value if old and new and step.answer == old.value else step.answer
    trajectory = label.trajectory.before.then(
        replace(step, thought=step.thought.replace(claim, changed), answer=answer)
    )
    critique = f'"{changed}": {cause}.'
    return replace(label, trajectory=trajectory, failed=("entity",), claim=changed, fault=fault, critique=critique)


def _answered(label: LabelledStep, trajectory: Trajectory, fault: str, critique: str) -> LabelledStep:
    return replace(label, trajectory=trajectory, failed=("answer",), fault=fault, critique=critique)
