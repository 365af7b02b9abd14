"""A model that keeps losing the form is held to a schema from the start, and one that keeps it never is."""

import json

from prostep import ProStep
from tests.support import bridge
from tests.support.server import Reply

QUESTION = "Where was Ida Varnek born?"
VERDICT = {"critique": "It says so.", "grounding": 1, "logic": 1, "coherence": 1, "label": 1, "confidence": 80}


def as_json(asked):
    return json.dumps({"step_2": VERDICT} if asked.is_judge else {"thought": "", "action": "answer", "text": "Łeba"})


def ask(llm, times):
    results = [ProStep(bridge.retriever, llm=llm).ask(QUESTION) for _ in range(times)]
    assert {(result.status, result.answer) for result in results} == {("verified", "Łeba")}


def test_a_model_that_never_keeps_the_form_loses_few_replies(server, llm):
    server.script = lambda asked: as_json(asked) if "response_format" in asked else "Sure! It is in the documents."
    ask(llm, 55)
    held = ["response_format" in asked for asked in server.asked]
    assert (held[:5], held.count(False)) == ([False, True, False, True, True], 3)
    assert '"action": "search" or "answer"' in server.asked[4].prompt


def test_one_slip_costs_a_good_model_one_call(server, llm):
    def script(asked):
        return "Hmm." if len(server.asked) == 1 else as_json(asked) if "JSON" in asked.prompt else bridge.script(asked)

    server.script = script
    ask(llm, 3)
    assert ["response_format" in asked for asked in server.asked] == [False, True] + [False] * 5


def test_a_server_that_ignores_the_schema_is_not_sent_it_at_first(server, llm):
    server.script = lambda asked: bridge.script(asked) if "(Try " in asked.prompt else "Hmm."
    ask(llm, 2)
    assert ["response_format" in asked for asked in server.asked] == [False, True] * 4


def test_json_is_not_asked_for_once_the_server_has_refused_the_schema(server, llm):
    def script(asked):
        if "response_format" in asked:
            return Reply("response_format is not supported", status=400)
        return bridge.script(asked) if "(Try " in asked.prompt else "Hmm."

    server.script = script
    ask(llm, 1)
    assert ["JSON" in asked.prompt for asked in server.asked] == [False, True, False, False, False]


def test_fenced_json_is_read(server, llm):
    server.script = lambda asked: f"```json\n{as_json(asked)}\n```"
    ask(llm, 1)
    assert len(server.asked) == 2
