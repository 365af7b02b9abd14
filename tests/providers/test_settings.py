"""Settings and habits that only one client has."""

import pytest
from langchain_openai import AzureChatOpenAI
from llama_index.llms.openai import OpenAI

from langchain_prostep.chat import LangChainChat
from llama_index_prostep.llms import LlamaIndexChat
from prostep import ModelError
from tests.providers.apis import KEY, Raw, Turn
from tests.providers.clients import BY_NAME
from tests.support import bridge


def ask(name, server, wrap=lambda llm: llm, **settings):
    client = BY_NAME[name]
    return client.ask(wrap(client.build(server.root, **settings)))


def sent(server, option):
    return [asked.get(option) for asked in server.asked]


@pytest.mark.parametrize(("model", "temperature"), [("claude-sonnet-5-5", None), ("claude-haiku-4-5", 0)])
def test_chat_anthropic_gets_a_temperature_only_if_its_model_takes_one(server, model, temperature):
    assert ask("langchain-anthropic", server, model=model).status == "verified"
    assert sent(server, "temperature") == [temperature] * 3


def test_a_stop_that_is_bound_to_chat_ollama_is_kept(server):
    assert ask("langchain-ollama", server, lambda llm: llm.bind(stop=["END"])).status == "verified"
    assert sent(server, "stop") == [["END"]] * 3


def test_options_that_are_bound_to_chat_ollama_give_its_context_size(server):
    llm = BY_NAME["langchain-ollama"].build(server.root).bind(options={"num_ctx": 8192, "num_predict": 900})
    assert (LangChainChat(llm).context_window, LangChainChat(llm).max_tokens) == (8192, 900)


@pytest.mark.parametrize("name", ["langchain-ollama", "llama-index-ollama"])
def test_ollamas_unlimited_reply_is_kept(server, name):
    assert ask(name, server, num_predict=-1).status == "verified"
    assert sent(server, "max_tokens") == [-1] * 3


def test_a_limit_in_extra_body_is_the_only_one_sent(server):
    assert ask("langchain-openai", server, extra_body={"max_tokens": 900}).status == "verified"
    assert sent(server, "max_tokens") == [900] * 3


def test_an_error_in_the_middle_of_ollamas_stream_is_tried_again(server):
    lines = '{"message": {"role": "assistant", "content": "<answer>Os"}, "done": false}\n{"error": "out of memory"}\n'
    server.script = lambda asked: Raw(200, lines) if len(server.asked) == 1 else bridge.script(asked)
    assert ask("langchain-ollama", server).answer == bridge.ANSWER


def test_a_model_that_ollama_lacks_is_named_when_the_engine_is_built(server):
    server.shown = Raw(404, {"error": "model 'qwen3' not found"})
    with pytest.raises(ModelError, match="'qwen3' not found"):
        ask("llama-index-ollama", server)


def test_a_tracked_conversation_is_neither_continued_nor_moved_on(server):
    client = BY_NAME["llama-index-responses"]
    llm = client.build(server.root, track_previous_responses=True, previous_response_id="resp_mine")
    assert client.ask(llm).status == "verified"
    assert {asked.body.get("previous_response_id") for asked in server.asked} == {None}
    assert llm._previous_response_id == "resp_mine"


def test_llama_indexs_own_class_for_a_reasoning_model_gets_room_to_think(server):
    server.script = lambda asked: Turn(bridge.script(asked), thinking=2000)
    llm = OpenAI(model="gpt-5-mini", api_base=f"{server.root}/openai/v1", api_key=KEY, max_retries=0)
    assert BY_NAME["llama-index-openai"].ask(llm).status == "verified"
    assert {(asked["temperature"], "max_tokens" in asked.body) for asked in server.asked} == {(1, False)}


def test_an_azure_deployment_with_no_model_name_is_named_after_the_deployment(server):
    llm = AzureChatOpenAI(
        azure_endpoint=f"{server.root}/azure", azure_deployment="support", api_version="2024-10-21", api_key=KEY
    )
    result = BY_NAME["langchain-openai"].ask(llm)
    assert (result.status, result.run["models"]["policy"]) == ("verified", "support")


def test_so_is_one_in_llama_index(server):
    class AzureLookAlike(OpenAI):
        engine: str = "support"

    model = LlamaIndexChat(AzureLookAlike(model="gpt-35-turbo", api_base=f"{server.root}/azure", api_key=KEY))
    assert (model.name, model.context_window) == ("support", None)
