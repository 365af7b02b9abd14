import math

import pytest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import ConfigurableField, RunnableLambda
from pydantic import Field

from langchain_prostep import ProStepRunnable
from prostep import Ensemble, InputError, ModelError
from tests.support import bridge
from tests.support.bridge import ANSWER, GOOD, QUESTION
from tests.support.server import Asked, Reply

OPTIONS = {"temperature", "stop", "seed", "logprobs", "top_logprobs", "max_tokens", "max_completion_tokens"}


class Plain(BaseChatModel):
    """Another provider's model: it replies in blocks, and fails on any keyword that it does not know."""

    metadata_of_first: dict = Field(default_factory=dict)
    seen: list = Field(default_factory=list)

    @property
    def _llm_type(self):
        return "plain"

    def _generate(self, messages, stop=None, run_manager=None):
        metadata = {} if self.seen else self.metadata_of_first
        self.seen.append((getattr(self, "temperature", None), getattr(self, "max_output_tokens", None)))
        text = bridge.script(Asked(messages=[{"content": message.content} for message in messages]))
        blocks = [{"type": "reasoning", "reasoning": "<answer>Oslo</answer>"}, {"type": "text", "text": text}]
        usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
        message = AIMessage(blocks, response_metadata=metadata, usage_metadata=usage)
        return ChatResult(generations=[ChatGeneration(message=message)])


class Tunable(Plain):
    model: str = "tunable-1"
    temperature: float = 1.0
    max_output_tokens: int = Field(default=9, alias="max_tokens")


@pytest.fixture
def ask(retriever):
    return lambda **settings: ProStepRunnable(retriever=retriever, **settings).invoke(QUESTION)["prostep"]


def options(asked):
    return {name: value for name, value in asked.items() if name in OPTIONS}


@pytest.mark.parametrize(
    "wrap",
    [lambda chat: chat, lambda chat: chat.bind(user="me"), lambda chat: chat.with_retry().with_config(tags=["mine"])],
    ids=["bare", "bind", "with_retry"],
)
def test_an_openai_model_is_sent_each_roles_options_and_is_left_unchanged(ask, chat, server, wrap):
    result = ask(llm=wrap(chat))
    assert (result["status"], result["run"]["models"]["policy"]) == ("verified", "scripted")
    common = {"temperature": 0, "max_completion_tokens": 400}
    assert options(server.asked[0]) == common | {"stop": ["<documents>"]}
    assert options(server.asked[-1]) == common | {"logprobs": True, "top_logprobs": 5}
    assert (chat.temperature, chat.max_tokens, chat.logprobs) == (None, None, None)


def test_a_bound_option_wins(ask, chat, server):
    ask(llm=chat.bind(temperature=0.3))
    assert {asked["temperature"] for asked in server.asked} == {0.3}


def test_the_score_is_the_labels_probability(ask, chat, server):
    label = {"token": "1", "logprob": math.log(0.8), "top_logprobs": [{"token": "0", "logprob": math.log(0.2)}]}
    text = f"Step: 2\n{GOOD}\nStep: 3\n{GOOD}"
    judged = Reply(text, logprobs=[{"token": text[:-1], "logprob": 0.0, "top_logprobs": []}, label])
    server.script = lambda asked: judged if asked.is_judge else bridge.script(asked)
    assert ask(llm=chat)["steps"][-1]["verdict"]["score"] == pytest.approx(0.8)


@pytest.mark.parametrize("option", ["temperature", "stop", "logprobs", "max_completion_tokens"])
def test_a_refused_option_is_dropped_and_remembered_for_the_model(ask, chat, server, option):
    refusal = Reply(f"Unsupported parameter: '{option}'", status=400)
    server.script = lambda asked: refusal if option in asked else bridge.script(asked)
    assert ask(llm=chat)["status"] == "verified"
    server.asked.clear()
    ask(llm=chat)
    assert [option in asked for asked in server.asked] == [False] * 3


def test_an_option_that_the_responses_api_lacks_is_dropped(ask, new_chat, server):
    server.script = lambda asked: Reply("Reached.", status=403)
    with pytest.raises(ModelError, match="Reached"):
        ask(policy=Plain(), verifier=new_chat(use_responses_api=True))
    assert [options(asked) for asked in server.asked] == [{"temperature": 0}]


def test_a_first_choice_is_not_passed_over_for_an_option_that_it_would_refuse(ask, chat, server):
    server.script = lambda asked: Reply("Unsupported", status=400) if options(asked) else bridge.script(asked)
    spare = Plain()
    assert ask(llm=chat.with_fallbacks([spare]))["status"] == "verified"
    assert spare.seen == []


def test_a_fallback_of_another_provider_takes_over(ask, chat, server):
    server.script = lambda asked: Reply("Overloaded", status=503)
    assert ask(llm=chat.with_fallbacks([Plain()]))["answer"] == ANSWER


def test_a_configurable_model_follows_the_callers_config(retriever, chat, server):
    chain = ProStepRunnable(retriever=retriever, llm=chat.configurable_fields(model_name=ConfigurableField("model")))
    chain.invoke(QUESTION, {"configurable": {"model": "other"}})
    assert {asked["model"] for asked in server.asked} == {"other"}


@pytest.mark.parametrize(("kind", "name", "seen"), [(Plain, "Plain", (None, None)), (Tunable, "tunable-1", (0, 400))])
def test_another_providers_model_gets_only_the_options_that_it_declares(ask, kind, name, seen):
    model = kind()
    result = ask(llm=model)
    assert (result["answer"], result["status"], result["run"]["models"]["policy"]) == (ANSWER, "verified", name)
    assert (result["cost"]["input_tokens"], result["cost"]["output_tokens"]) == (300, 30)
    assert model.seen == [seen] * 3


@pytest.mark.parametrize(
    "metadata",
    [
        {"finish_reason": "MAX_TOKENS"},
        {"stop_reason": "max_tokens"},
        {"done_reason": "length", "logprobs": [{"token": "a"}]},
        {"incomplete_details": {"reason": "max_output_tokens"}},
    ],
)
def test_a_cut_off_reply_is_asked_for_again_with_more_room(ask, metadata, monkeypatch):
    replies = iter(["<thought>So.</thought><search>Ida Var"])
    script = bridge.script
    monkeypatch.setattr(bridge, "script", lambda asked: next(replies, None) or script(asked))
    model = Tunable(metadata_of_first=metadata)
    assert ask(llm=model)["status"] == "verified"
    assert model.seen[:2] == [(0, 400), (0, 1600)]


def test_a_wrong_key_is_an_error_that_does_not_quote_it(ask, chat, server):
    server.script = lambda asked: Reply(f"Incorrect key: {asked.authorization.split()[1]}", status=401)
    with pytest.raises(ModelError, match=r"scripted refused the API key: .*Incorrect key: \*\*\*"):
        ask(llm=chat)


@pytest.mark.parametrize("group", [Ensemble, list])
def test_chat_models_serve_as_the_policy_and_as_members_of_an_ensemble(ask, new_chat, server, group):
    member = Plain()
    result = ask(policy=new_chat("writer"), verifier=group([new_chat("judge"), member, lambda trajectory: True]))
    assert result["status"] == "verified"
    assert {(asked["model"], asked.is_judge) for asked in server.asked} == {("writer", False), ("judge", True)}
    assert len(member.seen) == 1


def test_the_cores_own_model_serves_too(ask, llm):
    assert ask(llm=llm)["answer"] == ANSWER


def test_a_runnable_that_is_no_chat_model_is_named(ask, chat):
    with pytest.raises(InputError, match="given as verifier must be a chat model, not RunnableLambda"):
        ask(llm=chat, verifier=RunnableLambda(lambda trajectory: True))
    with pytest.raises(ModelError, match="must return an AIMessage, not str"):
        ask(llm=RunnableLambda(lambda messages: "text"))
