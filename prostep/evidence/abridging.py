"""Leave out of a path's passages the sentences that have nothing to do with it, so that a judge reads less."""

from dataclasses import replace

from prostep.evidence.claims import claims_of, is_prose
from prostep.schema.steps import Passage, Trajectory
from prostep.text.sentences import names, sentences
from prostep.text.words import coverage, terms

_GAP = "…"
_SHARED_TERMS = 2
"""A passage that shares this many terms with the steps is kept whole. One is often chance."""
_COVERED = 0.5
"""The share of a claim's terms that one passage must have for words to be trusted to find its evidence."""


def abridged(trajectory: Trajectory) -> Trajectory:
    """Return a path whose unrelated passages keep only their titles and the sentences that share a word with it.

    A passage stays whole if it may support, contradict or replace what a step says: it shares a name, a number or two
    terms with the steps or with the title of their evidence. All stay whole if a claim is not in any passage's words,
    as in a translation, or if the last step is about what the passages lack.
    """
    last, passages = trajectory.steps[-1], trajectory.passages
    if last.kind != "whole" or not passages:
        return trajectory
    claims = [claim for count in range(len(trajectory.steps)) for claim in claims_of(trajectory.first(count + 1))]
    evidence: set[Passage] = set()
    for claim in [*claims, *([last.answer] if last.answer and not is_prose(last) else [])]:
        best = max(passages, key=lambda passage: coverage(claim, passage.whole))
        if coverage(claim, best.whole) < _COVERED:
            return trajectory
        evidence.add(best)
    said = [text for step in trajectory.steps for text in (step.thought, step.search, step.answer) if text]
    said += [trajectory.question, *(text for _, text in trajectory.history)]
    wanted = frozenset().union(*map(terms, said), *(terms(passage.title) for passage in evidence))
    named = frozenset().union(*(terms(name) for text in said for name in names(text)))

    def shown(passage: Passage) -> Passage:
        shared = terms(passage.whole) & wanted
        if passage in evidence or len(shared) >= _SHARED_TERMS or shared & (named | terms(passage.title)):
            return passage
        kept = [sentence for sentence in sentences(passage.text) if terms(sentence) & shared]
        return min(passage, replace(passage, text=" ".join([*kept, _GAP])), key=lambda item: len(item.text))

    short = {passage: shown(passage) for passage in passages}
    steps = (replace(step, passages=tuple(short[item] for item in step.passages)) for step in trajectory.steps)
    return replace(trajectory, steps=tuple(steps))
