"""A model that cannot keep to the tags, on a server that can hold it to a JSON schema."""

import json

import pytest

from prostep import AnswerDelta, OpenAIChat, ProStep, Source
from prostep.policies.parsing import read_draft
from tests.providers.apis import ROUTES, Turn
from tests.providers.test_clients import clients
from tests.support import bridge, streams

LLAMA_CPP, VLLM, HOSTED = "b6103-3db4da56", "vllm-0.11.0-a3b21f94", "fp_44709d6fcb"


def small(asked, unheld="Sure! Let me see."):
    """Reply as a model that writes a step or a verdict only under a schema."""
    if "schema" not in asked:
        return unheld
    if asked.is_judge:
        verdict = {"critique": "It is supported.", "grounding": 1, "logic": 1, "coherence": 1, "label": 1}
        return json.dumps(dict.fromkeys(asked["schema"]["properties"], verdict) if asked.steps else verdict)
    if bridge.FOUNDER.text in asked.prompt:
        return json.dumps({"thought": "", "action": "answer", "text": bridge.ANSWER})
    return json.dumps({"thought": "", "action": "search", "text": "Ida Varnek birthplace", "source": "people"})


@pytest.fixture
def signed(server, monkeypatch):
    """Return a model whose server gives this fingerprint."""

    def build(fingerprint):
        api = ROUTES["/openai/v1/chat/completions"]
        write = api.write
        monkeypatch.setattr(api, "write", lambda *given: write(*given) | {"system_fingerprint": fingerprint})
        server.script = small
        return OpenAIChat("small", base_url=f"{server.root}/openai/v1")

    return build


def held(server):
    return ["schema" in asked for asked in server.asked]


@clients(lambda client: client.api == "ollama")
def test_only_a_models_first_reply_is_unreadable(client, server):
    server.script = small
    llm = client.build(server.root)
    assert [client.ask(llm).status for _ in range(2)] == ["verified"] * 2
    assert held(server) == [False] + [True] * 6


@pytest.mark.parametrize("checking", ["path", "every"])
@pytest.mark.parametrize("fingerprint", [LLAMA_CPP, VLLM])
def test_the_prompt_matches_the_schema_and_starts_the_same_each_time(server, signed, fingerprint, checking):
    assert ProStep(bridge.retriever, llm=signed(fingerprint), checking=checking).ask(bridge.QUESTION).answer == "Łeba"
    assert held(server).count(False) == 1
    first, second = (asked for asked in server.asked[1:] if not asked.is_judge)
    assert first["messages"][:-1] == second["messages"][:-1]
    assert "<answer>" not in json.dumps(first["messages"])
    examples = [json.loads(turn["content"]) for turn in first["messages"] if turn["role"] == "assistant"]
    assert [list(example) for example in examples] == [first["schema"]["required"]] * 2
    assert all(asked.prompt.endswith("JSON object.") for asked in server.asked if asked.is_judge)


@pytest.mark.parametrize(("fingerprint", "prompt"), [(HOSTED, None), (LLAMA_CPP, "Write <search> or <answer>.")])
def test_a_hosted_model_and_a_users_prompt_are_held_only_in_a_second_try(server, signed, fingerprint, prompt):
    prompts = {"policy": prompt} if prompt else None
    ProStep(bridge.retriever, llm=signed(fingerprint), strategy="greedy", prompts=prompts).ask(bridge.QUESTION)
    assert held(server) == [False, True] * 2
    assert "maxLength" not in json.dumps(server.asked)


@pytest.mark.parametrize(("text", "switches"), [("Well, well, " * 9, True), ("<answer>It was in a town", False)])
def test_a_reply_that_is_cut_off_counts_only_if_it_had_lost_the_form(server, signed, text, switches):
    llm = signed(LLAMA_CPP)
    server.script = lambda asked: small(asked, bridge.ANSWER_STEP) if server.asked[1:] else Turn(text, ending="length")
    assert ProStep(bridge.retriever, llm=llm, strategy="greedy").ask(bridge.QUESTION).answer == "Łeba"
    assert held(server)[1] == switches


def test_if_the_schema_is_refused_the_prompt_asks_for_tags_again(server, signed):
    llm = signed(LLAMA_CPP)

    def script(asked):
        if "schema" in asked:
            return asked.api.invalid("Failed to parse the grammar")
        return bridge.script(asked) if server.asked[1:] else "Sure!"

    server.script = script
    assert ProStep(bridge.retriever, llm=llm).ask(bridge.QUESTION).status == "verified"
    assert held(server) == [False, True, False, False, False]
    assert all("<answer>" in asked["messages"][0]["content"] for asked in server.asked[2:4])


def test_a_search_can_name_its_source(server, signed):
    sources = [Source(name, f"About {name}.", bridge.retriever) for name in ("people", "places")]
    result = ProStep(sources, llm=signed(LLAMA_CPP)).ask(bridge.QUESTION)
    assert result.steps[1].source == "people"
    assert server.asked[1]["schema"]["properties"]["source"]["enum"] == ["", "people", "places"]


@pytest.mark.parametrize("strategy", ["tree", "greedy"])
def test_after_a_repeated_search_the_schema_allows_no_other(server, signed, strategy):
    llm = signed(LLAMA_CPP)

    def script(asked):
        if "schema" not in asked:
            return "Sure!"
        if "search" in asked["schema"]["properties"]["action"]["enum"]:
            return json.dumps({"thought": "", "action": "search", "text": bridge.QUESTION})
        return json.dumps({"thought": "", "action": "answer", "text": bridge.ANSWER})

    server.script = script
    result = ProStep(lambda query: [bridge.FOUNDER], llm=llm, verifier=lambda path: True, strategy=strategy).ask(
        bridge.QUESTION
    )
    assert result.answer == "Łeba"
    assert sum("search" in asked["schema"]["properties"]["action"]["enum"] for asked in server.asked[1:]) == 1
    assert "already made" not in server.asked[-1].prompt
    assert server.asked[-1].prompt.count(f"Question: {bridge.QUESTION}") == 2


def test_a_search_where_an_answer_was_due_does_not_cost_a_model_its_tags(server, signed):
    llm = signed(LLAMA_CPP)
    server.script = lambda asked: small(asked, "<search>Ida Varnek</search>")
    engine = ProStep(lambda query: [bridge.FOUNDER], llm=llm, strategy="one_shot")
    assert [engine.ask(bridge.QUESTION).answer for _ in range(2)] == ["Łeba"] * 2
    assert held(server) == [False, True] * 2


def test_sentences_stream_out_of_json():
    parts = [streams.FACTS[0], f"Its wheel{streams.HOLD} is made of oak."]
    reply = json.dumps({"thought": "So.", "action": "answer", "text": " ".join(parts)}, ensure_ascii=False)
    with streams.Streams() as server:
        server.script = lambda asked: reply if "schema" in asked else "Sure!"
        llm, pieces = OpenAIChat("small", base_url=f"{server.root}/ollama/v1"), []
        for event in ProStep(streams.retriever, llm=llm, verifier=streams.honest).stream_answer(streams.QUESTION):
            if isinstance(event, AnswerDelta):
                pieces.append(event.text)
                server.gate.set()
    assert (pieces, server.stalled) == ([streams.CITED[0], f" {streams.CITED[1]}"], False)


def test_every_start_of_a_json_reply_gives_a_start_of_its_answer_or_nothing():
    answer = 'It is "Łeba" 🌊.\nSee C:\\notes.'
    reply = json.dumps({"thought": "Not <answer>Oslo. No", "action": "answer", "text": answer})
    drafts = [draft.answer for end in range(len(reply)) if (draft := read_draft(reply[:end]))]
    assert all(map(answer.startswith, drafts))
    assert drafts[-1] == answer
