"""A result with a rejected branch, for the views."""

from prostep import Cost, Evidence, Result, Step, Verdict
from tests.support import bridge

REASON = "No passage says that she was born in Oslo."


def branched(question=bridge.QUESTION, **changes):
    claim = Evidence("She was born in Łeba.", "founder", "Ida Varnek was born in Łeba")
    parts = {
        "status": "verified",
        "answer": "Łeba",
        "confidence": 0.9,
        "steps": (
            Step(search="Ida Varnek", passages=(bridge.FOUNDER, bridge.BRIDGE), verdict=Verdict("good", 1.0), id="s1"),
            Step(claim.claim, answer="Łeba", verdict=Verdict("good", 0.9, evidence=(claim,)), id="s3", parent="s1"),
        ),
        "tree": (Step(answer="Oslo", verdict=Verdict("bad", 0.4, reason=REASON), id="s2", parent="s1"),),
        "sources": (bridge.FOUNDER,),
        "passages": (bridge.BRIDGE,),
        "cost": Cost(2, 2, 1, 1200, 40, 1.5),
        "run": {"models": {"verifier": "judge"}},
    }
    return Result(question, **parts | changes)


def filled_with(text):
    """Every text that a person, a document or a model can write is `text`."""
    passage = {"id": text, "text": text, "title": text, "source": text}
    evidence = [{"claim": text, "passage_id": text, "quote": text}]
    verdict = {"label": "bad", "score": 0.1, "axes": {text: 0.1}, "reason": text, "evidence": evidence, "by": text}
    step = {"id": text, "parent": text, "thought": text, "verdict": verdict}
    search, answer = step | {"search": text, "passage_ids": [text]}, step | {"answer": text, "passage_ids": []}
    texts = dict.fromkeys(("id", "question", "answer", "draft", "stop_reason"), text) | {"warnings": [text]}
    parts = {"steps": [search, answer], "tree": [search], "sources": [passage], "passages": []}
    return branched().to_dict() | texts | parts
