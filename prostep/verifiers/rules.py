"""The verdicts that need no model. They come before any verifier."""

from prostep.evidence.follow_ups import search_in_context
from prostep.schema.steps import Trajectory, Verdict
from prostep.search.nodes import repeats_search
from prostep.text.small_talk import is_courtesy, may_be_small_talk
from prostep.text.words import normalize

RULES = "rules/1"


def by_rule(trajectory: Trajectory) -> Verdict | None:
    """Return the verdict on a trajectory's last step if a rule decides it, or None if a verifier must."""
    step, before = trajectory.steps[-1], trajectory.before
    if step.search is not None:
        if not before.steps and not step.thought and normalize(step.search) == normalize(trajectory.question):
            return Verdict("good", 1.0, {"logic": 1.0}, "It searches for the question itself.", by=RULES)
        if trajectory.history and len(before.steps) == 1 and not step.thought and _is_in_context(trajectory):
            return Verdict("good", 1.0, {"logic": 1.0}, "It searches for the question in its context.", by=RULES)
        if repeats_search(step, before.steps):
            reason = f'The search "{step.search}" was already made.'
            return Verdict("bad", 0.0, {"logic": 0.0}, reason, by=RULES, doubted=True)
    if step.kind == "small_talk" and is_courtesy(step.answer or "") and may_be_small_talk(trajectory.question):
        return Verdict("good", 1.0, {"grounding": 1.0}, "It is a courtesy, and states nothing.", by=RULES)
    if step.declines or step.kind == "small_talk":  # these need no passage, so only a verifier can find fault
        return None
    if not next((text for text in (step.answer, step.search) if text is not None), step.thought).strip():
        return Verdict("bad", 0.0, {"coherence": 0.0}, "The step says nothing.", by=RULES)
    if step.answer is not None and not before.passages:
        return Verdict("bad", 0.0, {"grounding": 0.0}, "It answers before any passage was retrieved.", by=RULES)
    return None


def _is_in_context(trajectory: Trajectory) -> bool:
    first, second = (step.search for step in trajectory.steps)
    return second == search_in_context(trajectory) != first
