import math

import pytest

from prostep import ProStep
from prostep.models.chat.base import ChatReply
from prostep.models.chat.retry import Unreadable
from prostep.verifiers.chat import read_verdict
from tests.support import bridge
from tests.support.moves import current_step, is_about_a_search
from tests.support.server import Reply


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("Critique: Yes, Doc 1 gives 1 founder, but not this one.\nLabel: 0", "bad"),
        ('Critique: The passage says "Label: 1", which proves nothing.\nLabel: 0', "bad"),
        ("<think>Label: 1</think>Critique: Wrong person.\n**Label:** 0", "bad"),
        ("Critique: Fine.\nGrounding: 0\nLabel: 1", "bad"),
        ("Critique: 0 faults, and no doubt.\nLabel: 1", "good"),
        ("[REASONING]\nSound.\n[/REASONING]\nLabel: 1", "good"),
    ],
)
def test_the_label_is_read_at_its_position(text, label):
    assert read_verdict(ChatReply(text)).label == label


@pytest.mark.parametrize("text", ["", "1", "Yes, step 1 is good.", "Label: 1 or 0", "Label: 10", "<think>Label: 1"])
def test_a_reply_with_no_label_is_unreadable(text):
    with pytest.raises(Unreadable):
        read_verdict(ChatReply(text))


def test_a_verdict_has_a_critique_and_three_axes():
    verdict = read_verdict(ChatReply(bridge.BAD))
    assert verdict.reason == "No passage says so."
    assert verdict.axes == {"grounding": 0, "logic": 1, "coherence": 1}


@pytest.mark.parametrize("checking", ["auto", "every"])
def test_the_score_is_the_labels_probability(server, llm, checking):
    def token(text, **others):
        rivals = [{"token": name.strip("_"), "logprob": math.log(p)} for name, p in others.items()]
        return {"token": text, "logprob": math.log(0.6), "top_logprobs": rivals}

    tokens = [token("Doc "), token("1", _0=0.4), token(" holds it.\nLabel:"), token(" 1", _0=0.2)]
    judged = Reply("".join(item["token"] for item in tokens), logprobs=tokens)
    server.script = lambda asked: judged if asked.is_judge else bridge.script(asked)
    result = ProStep(bridge.retriever, llm=llm, checking=checking).ask(bridge.QUESTION)
    assert result.steps[-1].verdict.score == pytest.approx(0.75)


@pytest.mark.parametrize("checking", ["auto", "every"])
def test_an_unreadable_verdict_is_unknown_for_that_step_alone(server, llm, checking):
    server.script = lambda asked: "Hmm." if is_about_a_search(asked) else bridge.script(asked)
    result = ProStep(bridge.retriever, llm=llm, checking=checking).ask(bridge.QUESTION)
    assert [step.label for step in result.steps] == ["good", "unknown", "good"]
    assert (result.status, result.answer, result.steps[1].verdict.score) == ("unverified", bridge.ANSWER, None)
    assert "could not be judged: scripted gave no readable label" in result.warnings[0]


@pytest.mark.parametrize(
    "step", ["<thought>Ida Varnek founded it.</thought><answer>no</answer>", "<answer>no</answer>"]
)
@pytest.mark.parametrize("checking", ["auto", "every"])
def test_the_answer_itself_is_judged_against_the_question(server, llm, step, checking):
    server.script = lambda asked: bridge.BAD if asked.is_judge else step
    result = ProStep(bridge.retriever, llm=llm, checking=checking).ask("Was Tessel Works founded by Ida Varnek?")
    judged = next(asked for asked in server.asked if asked.is_judge)
    assert judged.prompt.startswith("Question: Was Tessel Works founded by Ida Varnek?")
    assert "<answer>no</answer>" in current_step(judged)
    assert result.status == "no_answer"


@pytest.mark.parametrize("verdict", [bridge.BAD, Reply("down", status=503, headers={"Retry-After": "0"})])
@pytest.mark.parametrize("checking", ["auto", "every"])
def test_a_judge_that_is_down_or_rejects_everything_costs_little(server, llm, verdict, checking):
    def script(asked):
        return verdict if asked.is_judge else f"<answer>guess {len(server.asked)}</answer>"

    server.script = script
    result = ProStep(bridge.retriever, llm=llm, checking=checking).ask(bridge.QUESTION)
    assert result.status == ("no_answer" if verdict == bridge.BAD else "unverified")
    assert result.cost.policy_calls + result.cost.verifier_calls == len(server.asked) <= 16


def test_evidence_quotes_the_passage_exactly(llm):
    (evidence,) = ProStep(bridge.retriever, llm=llm).ask(bridge.QUESTION).steps[-1].verdict.evidence[:1]
    assert (evidence.passage_id, evidence.quote) == ("founder", bridge.FOUNDER.text)


def test_a_verdict_that_was_held_to_the_schema_is_read_from_its_fields():
    verdict = read_verdict(
        ChatReply('{"critique": "It says so.\\nLabel: 1", "grounding": 0, "logic": 1, "coherence": 1, "label": 0}')
    )
    assert (verdict.label, verdict.axes["grounding"], verdict.reason) == ("bad", 0, "It says so.")
