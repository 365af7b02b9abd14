import math
import threading
import time

import pytest
from llama_index.core import Settings
from llama_index.core.llms import MockLLM

from llama_index_prostep import ProStepQueryEngine, query_engine
from llama_index_prostep.llms import LlamaIndexChat
from prostep import Ensemble, ModelError, OpenAIChat
from prostep.models.chat.base import ChatRequest
from prostep.verifiers.paths import PathVerifier
from tests.llama_index_prostep.parts import KEY, Local, answer_prompt, openai_like
from tests.support.bridge import ANSWER, GOOD, QUESTION, script
from tests.support.server import Reply

REQUEST = ChatRequest((("user", "Hi"),), {"max_tokens": 9, "temperature": 0, "logprobs": True, "top_logprobs": 5})


def test_an_openai_model_is_sent_the_options(retriever, llm, server, ask):
    ask(ProStepQueryEngine.from_args(retriever, llm=llm))
    writing, judging = server.asked[0], next(asked for asked in server.asked if asked.is_judge)
    assert (writing["stop"], writing["temperature"], writing["max_tokens"]) == (["<documents>"], 0, 400)
    assert (judging["logprobs"], judging["top_logprobs"]) == (True, 5)


def test_a_completion_model_is_not_sent_the_chat_form_of_logprobs(server):
    options = LlamaIndexChat(openai_like(server, is_chat_model=False)).accepted(REQUEST.options, refused=())
    assert options == {"max_tokens": 9, "temperature": 0}


@pytest.mark.parametrize("option", ["stop", "logprobs", "temperature", "max_tokens"])
def test_a_refused_option_is_left_out_from_then_on(retriever, llm, server, option):
    server.script = lambda asked: Reply(f"'{option}' is unsupported", status=400) if option in asked else script(asked)
    assert ProStepQueryEngine.from_args(retriever, llm=llm).query(QUESTION).metadata["prostep"]["status"] == "verified"
    assert sum(option in asked for asked in server.asked) == 1


def test_the_score_comes_from_the_labels_logprob(retriever, llm, server, ask):
    label = {"token": "1", "logprob": math.log(0.8), "top_logprobs": [{"token": "0", "logprob": math.log(0.2)}]}
    text = f"Step: 2\n{GOOD}\nStep: 3\n{GOOD}"
    tokens = [{"token": text[:-1], "logprob": 0.0, "top_logprobs": []}, label]
    server.script = lambda asked: Reply(text, logprobs=tokens) if asked.is_judge else script(asked)
    result = ask(ProStepQueryEngine.from_args(retriever, llm=llm)).metadata["prostep"]
    assert result["steps"][-1]["verdict"]["score"] == pytest.approx(0.8)


def test_the_servers_finish_reason_and_usage_are_read(llm, server):
    server.script = lambda asked: Reply("twelve chars", finish_reason="length")
    reply = LlamaIndexChat(llm).call(ChatRequest((("user", "x" * 40),), {}), threading.Lock())
    assert (reply.text, reply.cut_off, reply.input_tokens, reply.output_tokens) == ("twelve chars", True, 10, 3)


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ({"stop_reason": "max_tokens", "usage": {"input_tokens": 7, "output_tokens": 5}}, (True, 7, 5)),
        ({"done_reason": "length", "usage": {"prompt_tokens": 7, "completion_tokens": 5}}, (True, 7, 5)),
        ({"choices": [{"finish_reason": "length", "logprobs": None}]}, (True, 8, 1)),
        (None, (False, 8, 1)),
        (object(), (False, 8, 1)),
    ],
)
def test_other_raw_replies_are_read_and_what_they_lack_is_estimated(raw, expected):
    reply = LlamaIndexChat(Local(write=lambda prompt: "four", raw=raw)).call(REQUEST, threading.Lock())
    assert (reply.cut_off, reply.input_tokens, reply.output_tokens) == expected


def test_a_wrong_key_is_an_error_that_does_not_quote_it(retriever, llm, server, ask):
    server.script = lambda asked: Reply(f"Incorrect key {KEY}", status=401)
    with pytest.raises(ModelError, match=r"scripted refused the API key: .*Incorrect key \*\*\*"):
        ask(ProStepQueryEngine.from_args(retriever, llm=llm))


def test_a_custom_llm_is_called_off_the_loop_and_one_call_at_a_time(retriever, ask):
    busy, calls = threading.Lock(), []

    def write(prompt):
        calls.append((threading.current_thread() is threading.main_thread(), busy.locked()))
        with busy:
            time.sleep(0.01)  # room for a second call to arrive
        return answer_prompt(prompt)

    assert ask(ProStepQueryEngine.from_args(retriever, llm=Local(write=write))).response == ANSWER
    assert calls == [(False, False)] * 3


@pytest.mark.parametrize(
    ("given", "name"),
    [
        (lambda llm: llm, "scripted/{0}"),
        (lambda llm: [llm, Local()], "min(scripted/{0}, local/{0})"),
        (lambda llm: Ensemble([llm, Local()], "mean", [2, 1]), "mean(2*scripted/{0}, local/{0})"),
    ],
)
def test_an_llm_can_be_the_policy_the_verifier_or_a_member_of_an_ensemble(retriever, llm, given, name):
    engine = ProStepQueryEngine.from_args(retriever, policy=Local(), verifier=given(llm))
    result = engine.query(QUESTION).metadata["prostep"]
    assert result["status"] == "verified"
    assert result["run"]["models"] == {"policy": "local", "verifier": name.format(prompt_hash())}


def prompt_hash():
    return PathVerifier(LlamaIndexChat(Local())).prompt_hash[:8]


def test_a_chat_model_of_the_core_is_taken_as_it_is(retriever, server):
    engine = ProStepQueryEngine.from_args(retriever, llm=OpenAIChat("scripted", base_url=server.url))
    assert engine.query(QUESTION).response == ANSWER


def test_without_an_llm_the_one_in_settings_is_used_and_logged(retriever, caplog):
    Settings.llm = Local()
    with caplog.at_level("INFO", "llama_index_prostep"):
        assert ProStepQueryEngine.from_args(retriever).query(QUESTION).response == ANSWER
    assert caplog.messages == ["No llm was given: using Settings.llm (local)"]


@pytest.mark.parametrize(("held", "policy"), [(None, None), (MockLLM(), None), (Local(), "cpu")])
def test_the_cpu_profile_is_chosen_without_touching_settings(retriever, monkeypatch, held, policy):
    given = {}
    monkeypatch.setattr(query_engine, "ProStep", lambda retriever, **keywords: given.update(keywords))  # no weights
    Settings._llm = held
    ProStepQueryEngine.from_args(retriever, policy=policy)
    assert given == {"llm": None, "policy": policy, "verifier": None}
    assert Settings._llm is held
