import asyncio

import pytest
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import Memory

from llama_index_prostep import ProStepChatEngine
from prostep import InputError, ModelError
from tests.llama_index_prostep.parts import ids, openai_like
from tests.support.bridge import ANSWER, QUESTION
from tests.support.server import Reply


def whole(response):
    return response, response.response


def streamed(response):
    return response, "".join(response.response_gen)


async def astreamed(engine, *arguments):
    response = await engine.astream_chat(*arguments)
    return response, "".join([piece async for piece in response.async_response_gen()])


WAYS = {
    "chat": lambda engine, *arguments: whole(engine.chat(*arguments)),
    "achat": lambda engine, *arguments: whole(asyncio.run(engine.achat(*arguments))),
    "stream_chat": lambda engine, *arguments: streamed(engine.stream_chat(*arguments)),
    "astream_chat": lambda engine, *arguments: asyncio.run(astreamed(engine, *arguments)),
}


@pytest.fixture(params=WAYS)
def say(request):
    return WAYS[request.param]


def turns(engine):
    return [(message.role.value, message.content) for message in engine.chat_history]


def test_a_reply_has_its_sources_and_result_and_is_remembered(retriever, server, say):
    llm = openai_like(server, reuse_client=False)  # each async turn here has an event loop of its own
    engine = ProStepChatEngine.from_defaults(retriever, llm=llm, system_prompt="Be formal.")
    response, text = say(engine, QUESTION)
    assert (text, str(response), ids(response.source_nodes)) == (ANSWER, ANSWER, ["bridge", "founder"])
    assert response.metadata["prostep"]["status"] == "verified"
    assert turns(engine) == [("user", QUESTION), ("assistant", ANSWER)]
    assert server.asked[0]["messages"][0]["content"].endswith("Be formal.")

    say(engine, "Is that where Varnek was born?")
    assert f"user: {QUESTION}\nassistant: {ANSWER}" in server.asked[-1].prompt
    engine.reset()
    assert turns(engine) == []


def test_a_history_given_with_the_call_replaces_the_memorys(retriever, llm, server, say):
    engine = ProStepChatEngine.from_defaults(retriever, llm=llm, chat_history=[ChatMessage("I study tunnels.")])
    given = [ChatMessage("I study bridges.")]
    say(engine, QUESTION, given)
    assert (turns(engine)[0], len(given)) == (("user", "I study bridges."), 1)
    assert "tunnels" not in str(server.asked)


def test_it_uses_the_applications_memory(retriever, llm, server):
    memory = Memory.from_defaults(chat_history=[ChatMessage("I study bridges.")])
    ProStepChatEngine.from_defaults(retriever, llm=llm, memory=memory).chat(QUESTION)
    assert "user: I study bridges." in server.asked[0].prompt
    assert [message.content for message in memory.get_all()] == ["I study bridges.", QUESTION, ANSWER]


def test_a_failed_turn_is_not_remembered(retriever, llm, server, say):
    server.script = lambda asked: Reply("Incorrect key", status=401)
    engine = ProStepChatEngine.from_defaults(retriever, llm=llm)
    with pytest.raises(ModelError, match="refused the API key"):
        say(engine, QUESTION)
    assert turns(engine) == []


@pytest.mark.parametrize(
    ("keywords", "error", "cause"),
    [
        ({"system_promt": "Be formal."}, TypeError, "unexpected keyword argument 'system_promt'"),
        ({"system_prompt": ["Be formal."]}, InputError, "system_prompt must be a string, not list"),
        ({"system_prompt": "Be formal.", "instructions": "Be brief."}, InputError, "not both"),
        ({"memory": []}, InputError, "memory must be a LlamaIndex memory, not list"),
        ({"chat_history": [("user", "Hi")]}, InputError, "chat_history must be a ChatMessage, not tuple"),
    ],
)
def test_a_wrong_keyword_is_named(retriever, llm, keywords, error, cause):
    with pytest.raises(error, match=cause):
        ProStepChatEngine.from_defaults(retriever, llm=llm, **keywords)
