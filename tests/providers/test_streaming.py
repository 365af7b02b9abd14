"""Every real client streams sentences through its framework. The server holds the rest back until the first is read."""

import asyncio
from contextlib import aclosing, closing

import pytest
from langchain_core.runnables.utils import add
from langchain_openai import ChatOpenAI
from llama_index.core.instrumentation import get_dispatcher
from llama_index.core.instrumentation.event_handlers import BaseEventHandler

from langchain_prostep import ProStepRunnable
from llama_index_prostep import DraftEvent, ProStepChatEngine, ProStepQueryEngine, StepEvent
from prostep import AnswerDelta, InputError, ProStep
from prostep.results.result import NOTICES
from tests.frameworks.fronts import LangChain, LlamaIndex
from tests.llama_index_prostep.parts import Local, ids
from tests.providers.apis import Turn
from tests.providers.clients import BY_NAME, CLIENTS, through_core, through_langchain, through_llama_index
from tests.support import streams
from tests.support.streams import CITED, FACTS, HOLD, LIE, QUESTION, answer, honest

TEXT = " ".join(CITED)
HELD = answer(FACTS[0], HOLD, *FACTS[1:])
ASYNC = pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
EVERY_CLIENT = pytest.mark.parametrize("client", CLIENTS, ids=list(BY_NAME))


@pytest.fixture
def server():
    with streams.Streams() as running:
        running.script = lambda asked: HELD
        yield running
        running.gate.set()


def chain(llm):
    return ProStepRunnable(
        retriever=LangChain.retriever(streams.retriever), llm=llm, verifier=honest, stream_sentences=True
    )


def engine(llm, kind=ProStepQueryEngine):
    return kind(LlamaIndex.retriever(streams.retriever), llm, verifier=honest, stream_sentences=True)


def opening(server, items, is_piece=lambda item: True):
    """Return all of a stream, sync or async, and open the server's gate at the reader's first piece."""

    def taken(item):
        if is_piece(item):
            server.gate.set()
        return item

    async def take_all():
        return [taken(item) async for item in items]

    return asyncio.run(take_all()) if hasattr(items, "__aiter__") else list(map(taken, items))


def in_core(server, llm, is_async):
    core = ProStep(streams.retriever, llm=llm, verifier=honest)
    stream = (core.astream_answer if is_async else core.stream_answer)(QUESTION)
    events = opening(server, stream, lambda event: isinstance(event, AnswerDelta))
    return [event.text for event in events if isinstance(event, AnswerDelta)], events[-1].to_dict()


def in_langchain(server, llm, is_async):
    chunks = opening(server, (chain(llm).astream if is_async else chain(llm).stream)(QUESTION))
    return [chunk["answer"] for chunk in chunks if "answer" in chunk], add(chunks)["prostep"]


def in_llama_index(server, llm, is_async):
    responses = []

    async def pieces():
        responses.append(await engine(llm).aquery(QUESTION))
        async for piece in responses[0].async_response_gen():
            yield piece

    if not is_async:
        responses.append(engine(llm).query(QUESTION))
    return opening(server, pieces() if is_async else responses[0].response_gen), responses[0].metadata["prostep"]


STREAM = {through_core: in_core, through_langchain: in_langchain, through_llama_index: in_llama_index}


@EVERY_CLIENT
@ASYNC
def test_the_first_sentence_comes_before_the_rest_is_sent_and_every_token_is_counted(client, server, is_async):
    pieces, result = STREAM[client.through](server, client.build(server.root), is_async)
    assert (pieces[0], "".join(pieces), server.stalled) == (CITED[0], TEXT, False)
    assert (result["status"], result["text"], result["warnings"]) == ("verified", TEXT, [])
    (asked,) = server.asked
    assert (result["cost"]["input_tokens"], result["cost"]["output_tokens"]) == (asked.tokens, asked.written)


@EVERY_CLIENT
def test_a_streamed_reply_that_was_cut_off_is_never_taken_as_whole(client, server):
    server.script = lambda asked: Turn(HELD.partition(" runs")[0], ending="limit")
    pieces, result = STREAM[client.through](server, client.build(server.root), False)
    assert (pieces[0], pieces[-1], result["status"]) == (CITED[0], NOTICES["no_answer"], "no_answer")
    assert "Ida" not in "".join(pieces)


@pytest.mark.parametrize(
    "wrap",
    [lambda model: model, lambda model: model.bind(seed=1), lambda model: model.with_fallbacks([model])],
    ids=["plain", "bound", "fallbacks"],
)
def test_in_langchains_events_a_draft_is_only_ever_a_draft_event(server, wrap):
    lying = answer(FACTS[0], HOLD, LIE)
    server.script = lambda asked: answer(*FACTS) if server.asked[1:] else lying
    events = chain(wrap(BY_NAME["langchain-openai"].build(server.root))).astream_events({"input": QUESTION, "id": 7})
    seen = opening(server, events, lambda event: event["event"] == "on_chain_stream")
    drafts = [event["data"] for event in seen if event["name"] == "prostep_draft"]
    assert "".join(draft["tokens"] for draft in drafts if draft["reply"] == 1) == lying.replace(HOLD, "")
    assert [event["data"]["verdict"]["label"] for event in seen if event["name"] == "prostep_step"] == [
        *("good", "bad", "good")
    ]
    output = add(event["data"]["chunk"] for event in seen if event["event"].endswith("_stream"))
    assert (output["answer"], output["id"], [item.id for item in output["context"]]) == (TEXT, 7, ["mill", "bakery"])
    assert not server.stalled


def test_a_langchain_model_that_is_set_not_to_stream_does_not(server):
    llm = ChatOpenAI(model="m", base_url=f"{server.root}/openai/v1", api_key="none", disable_streaming=True)
    assert in_langchain(server, llm, False)[0] == [TEXT]
    assert not server.asked[0].body.get("stream")


@ASYNC
def test_a_llama_index_llm_that_cannot_stream_gives_one_piece(server, is_async):
    assert in_llama_index(server, Local(write=lambda prompt: answer(*FACTS)), is_async)[0] == [TEXT]


def test_llama_index_gets_each_pieces_nodes_with_it_and_drafts_as_events(server):
    seen = []

    class Handler(BaseEventHandler):
        def handle(self, event, **kwargs):
            seen.append(event)

    get_dispatcher().add_event_handler(Handler())
    try:
        response = engine(BY_NAME["llama-index-openai"].build(server.root)).query(QUESTION)
        assert (next(response.response_gen), ids(response.source_nodes)) == (CITED[0], ["mill"])
        server.gate.set()
        assert CITED[0] + "".join(response.response_gen) == TEXT
    finally:
        get_dispatcher().event_handlers.pop()
    assert ids(response.source_nodes) == ["mill", "bakery"]
    assert "".join(event.tokens for event in seen if isinstance(event, DraftEvent)) == answer(*FACTS)
    assert sum(isinstance(event, StepEvent) for event in seen) == 2


@ASYNC
def test_a_chat_remembers_what_the_reader_was_shown_once_it_has_all_been_read(server, is_async):
    server.script = lambda asked: answer(FACTS[0], HOLD, LIE)
    chat, replies = engine(BY_NAME["llama-index-openai"].build(server.root), ProStepChatEngine), []

    async def apieces():
        replies.append(await chat.astream_chat(QUESTION))
        assert chat.chat_history == []
        async with aclosing(replies[0].async_response_gen()) as pieces:
            async for piece in pieces:
                yield piece

    if not is_async:
        replies.append(chat.stream_chat(QUESTION))
        assert chat.chat_history == []
    text = "".join(opening(server, apieces() if is_async else replies[0].response_gen))
    assert text == f"{CITED[0]}\n\n{NOTICES['withdrawn']}\n\n{NOTICES['rejected']}"
    assert text == str(replies[0]) == replies[0].metadata["prostep"]["text"] == chat.chat_history[-1].content
    assert replies[0].source_nodes == []
    assert chat.chat(QUESTION).response == NOTICES["rejected"]


def test_an_async_response_is_for_its_own_loop_and_a_tool_reads_the_answer_whole(server):
    query_engine = engine(BY_NAME["llama-index-openai"].build(server.root, reuse_client=False))
    assert asyncio.run(query_engine.as_tool().acall(QUESTION)).content.startswith(f"{TEXT}\n\nSources:")
    response = asyncio.run(query_engine.aquery(QUESTION))
    with pytest.raises(InputError, match="in the event loop that asked for it"):
        asyncio.run(response.get_response())


@ASYNC
@pytest.mark.parametrize("front", ["chain", "query", "chat"])
def test_a_reader_who_leaves_drops_the_call(server, front, is_async):
    server.script = lambda asked: answer(FACTS[0], HOLD, *FACTS[1:] * 9)
    llm = BY_NAME["langchain-openai" if front == "chain" else "llama-index-openai"].build(server.root)

    def start():
        if front == "chat":
            return engine(llm, ProStepChatEngine).stream_chat(QUESTION).chat_stream
        return chain(llm).stream(QUESTION) if front == "chain" else engine(llm).query(QUESTION).response_gen

    async def astart():
        if front == "chat":
            return (await engine(llm, ProStepChatEngine).astream_chat(QUESTION)).achat_stream
        return chain(llm).astream(QUESTION) if front == "chain" else (await engine(llm).aquery(QUESTION)).response_gen

    async def leave():
        async with aclosing(await astart()) as pieces:
            await anext(pieces)
        return await asyncio.to_thread(server.finds_client_gone)

    if is_async:
        assert asyncio.run(leave())
    else:
        with closing(start()) as pieces:
            next(pieces)
        assert server.finds_client_gone()
    assert len(server.asked) == 1
