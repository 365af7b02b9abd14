"""The engine as a LlamaIndex chat engine."""

from collections.abc import AsyncGenerator, Generator
from contextlib import aclosing, closing
from dataclasses import dataclass, replace
from typing import Any, Self

from llama_index.core.base.response.schema import RESPONSE_TYPE, AsyncStreamingResponse, StreamingResponse
from llama_index.core.callbacks import trace_method
from llama_index.core.chat_engine.types import AgentChatResponse, BaseChatEngine, StreamingAgentChatResponse
from llama_index.core.llms import LLM, ChatMessage, ChatResponse
from llama_index.core.memory import BaseMemory, ChatMemoryBuffer
from llama_index.core.tools import ToolOutput

from llama_index_prostep.checks import check, check_each
from llama_index_prostep.query_engine import FollowUp, ProStepQueryEngine, Retrievers, aone_piece, one_piece
from prostep import InputError
from prostep.models.chat.base import ChatModel

History = list[ChatMessage] | None


@dataclass
class StreamingChatResponse(StreamingAgentChatResponse):
    """A streaming reply that also carries the result, in `metadata["prostep"]`."""

    metadata: dict[str, Any] | None = None


class ProStepChatEngine(BaseChatEngine):
    """A chat engine for one conversation, which answers each message as `ProStepQueryEngine` would.

    It stands in for `index.as_chat_engine()`. A follow-up question is read together with the earlier messages, and a
    turn that fails is not remembered. Each reply's whole result is in `metadata["prostep"]`.

    Args:
        retriever: A LlamaIndex retriever, or a list of `prostep.Source`s that each hold one.
        llm: The LLM that writes and judges the steps. The default is `Settings.llm` if you have set one and `policy` is
            not `"cpu"`. With no LLM, the bundled models run on the CPU, which needs the `local` extra.
        memory: Where the conversation is kept. The default is a new `ChatMemoryBuffer`.
        chat_history: The messages with which that default memory starts. It is not used if `memory` is given.
        system_prompt: Another name for `instructions`. Give only one of the two.
        stream_sentences: Whether `stream_chat` and `astream_chat` give each sentence as it is accepted. A reply's
            `metadata` is then filled in, and its turn remembered, once it has been read to its end.
        **settings: The keywords below. `prostep.ProStep` and `ProStepQueryEngine` describe each in full.

    Keyword Args:
        node_postprocessors: They run after every search, with that search's query. Their model calls are outside the
            budget.
        streaming: Ignored. `stream_chat` and `astream_chat` stream, and the other methods do not.
        callback_manager: It gets the `QUERY` event. The default is `Settings.callback_manager`.
        response_mode: `"compact"` (the default) or `"simple_summarize"`. Either way, the passages go to the LLM in one
            prompt. The other modes are refused.
        output_cls: Refused, since a conversation is text. `ProStepQueryEngine` gives structured answers.
        text_qa_template: A template whose wording is added to `instructions`.
        similarity_top_k: The number of nodes that each search asks for. It is set on a copy of the retriever.
        use_async: Ignored. The async methods make async calls, and the others start no event loop.
        verbose: Whether to print each step with its verdict, rejected ones too.
        policy: What writes the steps in place of `llm`: a chat model, a function, `"cpu"`, an adapter's folder,
            `"hf:OWNER/NAME"` or a `prostep.ServedPolicy`.
        verifier: What judges in place of `llm`: a chat model, a function, `"cpu"`, `"cpu-large"`, the folder or
            `"hf:OWNER/NAME"` of an adapter or a grounding cross-encoder, the URL of a `prostep serve`, or a list or
            `prostep.Ensemble` of these.
        strategy: `"tree"` (the default), `"mcts"` or `"best_of_n"`; or `"greedy"` or `"one_shot"`, with no verifier.
        checking: How much is judged: `"auto"` (the default), `"path"`, `"every"`, `"adaptive"` or `"answer"`.
        budget: A `prostep.Budget` with the limits for one question.
        instructions: Your application's persona and style. They need an LLM.
        answer_style: `"full"` (the default) for sentences, or `"short"` for just the name, date or number.
        min_confidence: From 0 to 1. An answer whose confidence is lower is withheld, with the status `deferred`.
        calibration: A file from `prostep calibrate`. Its threshold becomes the default `min_confidence`.
        on_unverified: What a reader gets of an answer that is not verified. `"mark"` (the default) marks it, or
            withholds it if it was found wrong. `"flag"` always marks it, `"defer"` always withholds it, and `"answer"`
            gives it with no mark.
        notices: Your own sentences for the cases `unverified`, `rejected`, `not_covered`, `no_answer`, `deferred`,
            `error` and `withdrawn`.
        seed: The seed for the strategies that sample steps.
        citations: Whether full answers carry markers such as `[2]`, as they do by default.
        prompts: System prompts to use in place of the built-in ones, under the keys `policy` and `verifier`.
        reranker: The Hub name or folder of the cross-encoder with which the CPU policy chooses the passage to read.

    Raises:
        InputError: If a setting is invalid, or conflicts with another.
        ModelError: If a local model or an adapter cannot be loaded.

    Example:
        ```python
        from llama_index_prostep import ProStepChatEngine

        chat = ProStepChatEngine.from_defaults(index.as_retriever(), llm=llm)
        chat.chat("Which pump does the mill use?")
        reply = chat.chat("Who makes it?")
        print(reply, reply.metadata["prostep"]["status"])
        ```
    """

    def __init__(
        self,
        retriever: Retrievers,
        llm: LLM | ChatModel | None = None,
        *,
        memory: BaseMemory | None = None,
        chat_history: History = None,
        system_prompt: str | None = None,
        stream_sentences: bool = False,
        **settings: Any,
    ) -> None:
        check("memory", memory, BaseMemory | None, "a LlamaIndex memory")
        check("system_prompt", system_prompt, str | None, "a string")
        check("stream_sentences", stream_sentences, bool, "True or False")
        check_each("chat_history", chat_history, ChatMessage, "a ChatMessage")
        if system_prompt and settings.get("instructions"):
            raise InputError("give system_prompt or instructions, not both")
        settings |= {"instructions": system_prompt} if system_prompt else {}
        settings.pop("streaming", None)  # each method says whether it streams
        self._engine = ProStepQueryEngine(retriever, llm, **settings)
        if self._engine._schema:
            raise InputError("output_cls or as_structured_llm is not supported in a chat; use ProStepQueryEngine")
        self._stream_sentences = stream_sentences
        self.callback_manager = self._engine.callback_manager
        # Not the newer `Memory`, whose sync methods each start an event loop.
        self._memory = memory or ChatMemoryBuffer.from_defaults(chat_history=list(chat_history or ()))

    @classmethod
    def from_defaults(cls, retriever: Retrievers, llm: LLM | ChatModel | None = None, **keywords: Any) -> Self:
        """Build a chat engine. This is the constructor, under the name that LlamaIndex's chat engines give it.

        Args:
            retriever: A LlamaIndex retriever, or a list of `prostep.Source`s that each hold one.
            llm: The LLM that writes and judges the steps. The default is `Settings.llm` if you have set one and
                `policy` is not `"cpu"`. With no LLM, the bundled models run on the CPU, which needs the `local` extra.
            **keywords: Any other keyword of `ProStepChatEngine`, such as `memory`, `system_prompt` or `verifier`.

        Returns:
            The chat engine.
        """
        return cls(retriever, llm, **keywords)

    @property
    def chat_history(self) -> list[ChatMessage]:
        """Every message in the memory."""
        return self._memory.get_all()

    def reset(self) -> None:
        """Forget the conversation."""
        self._memory.reset()

    @trace_method("chat")
    def chat(self, message: str, chat_history: History = None) -> AgentChatResponse:
        """Answer a message, and add it and the reply to the memory.

        Args:
            message: The user's message.
            chat_history: If given, it replaces the memory's messages first.

        Returns:
            The reply, with its `source_nodes`, and the whole result in `metadata["prostep"]`.

        Raises:
            InputError: If the message is empty or too long, or an argument has the wrong type.
            ModelError: If a model refuses the call, as for a wrong key or model name.
            UnreachableError: If the policy's server stayed down and there is no answer.
        """
        response = self._engine.query(self._question(message, chat_history))
        self._memory.put_messages(_exchange(message, str(response)))
        return _reply(message, response)

    @trace_method("chat")
    async def achat(self, message: str, chat_history: History = None) -> AgentChatResponse:
        """Answer a message, as `chat` does, without blocking the event loop.

        Args:
            message: The user's message.
            chat_history: If given, it replaces the memory's messages first.

        Returns:
            The reply, with its `source_nodes`, and the whole result in `metadata["prostep"]`.
        """
        response = await self._engine.aquery(await self._aquestion(message, chat_history))
        await self._memory.aput_messages(_exchange(message, str(response)))
        return _reply(message, response)

    def stream_chat(self, message: str, chat_history: History = None) -> StreamingChatResponse:
        """Answer a message, as `chat` does, with a streaming reply.

        Args:
            message: The user's message.
            chat_history: If given, it replaces the memory's messages first.

        Returns:
            The reply, once it has text. `response_gen` yields that as one piece, unless `stream_sentences` is set.
        """
        if not self._stream_sentences:
            return _streamed(self.chat(message, chat_history))
        response = self._engine.query(replace(self._question(message, chat_history), stream_sentences=True))
        assert isinstance(response, StreamingResponse)

        def pieces() -> Generator[ChatResponse, None, None]:
            text = ""
            with closing(response.response_gen) as deltas:
                for delta in deltas:
                    text += delta
                    yield _piece(text, delta)
            self._memory.put_messages(_exchange(message, text))

        return _unfinished(message, response, chat_stream=pieces())

    async def astream_chat(self, message: str, chat_history: History = None) -> StreamingChatResponse:
        """Answer a message, as `achat` does, with a streaming reply.

        Args:
            message: The user's message.
            chat_history: If given, it replaces the memory's messages first.

        Returns:
            The reply, once it has text. `async_response_gen()` yields that as one piece, unless `stream_sentences` is
            set.
        """
        if not self._stream_sentences:
            return _streamed(await self.achat(message, chat_history))
        question = await self._aquestion(message, chat_history)
        response = await self._engine.aquery(replace(question, stream_sentences=True))
        assert isinstance(response, AsyncStreamingResponse)

        async def pieces() -> AsyncGenerator[ChatResponse, None]:
            text = ""
            async with aclosing(response.response_gen) as deltas:
                async for delta in deltas:
                    text += delta
                    yield _piece(text, delta)
            await self._memory.aput_messages(_exchange(message, text))

        return _unfinished(message, response, achat_stream=pieces())

    def _question(self, message: str, chat_history: History) -> FollowUp:
        _check_call(message, chat_history)
        if chat_history is not None:
            self._memory.set(list(chat_history))
        return _follow_up(message, self._memory.get(input=message))

    async def _aquestion(self, message: str, chat_history: History) -> FollowUp:
        _check_call(message, chat_history)
        if chat_history is not None:
            await self._memory.aset(list(chat_history))
        return _follow_up(message, await self._memory.aget(input=message))


def _check_call(message: Any, chat_history: Any) -> None:
    check("message", message, str, "a string")
    check_each("chat_history", chat_history, ChatMessage, "a ChatMessage")


def _follow_up(message: str, history: list[ChatMessage]) -> FollowUp:
    return FollowUp(message, history=tuple((turn.role.value, turn.content) for turn in history if turn.content))


def _exchange(message: str, reply: str) -> list[ChatMessage]:
    return [ChatMessage(message, role="user"), ChatMessage(reply, role="assistant")]


def _found(message: str, response: RESPONSE_TYPE) -> list[ToolOutput]:
    nodes = response.source_nodes
    return [ToolOutput(tool_name="retriever", content=str(nodes), raw_input={"message": message}, raw_output=nodes)]


def _reply(message: str, response: RESPONSE_TYPE) -> AgentChatResponse:
    return AgentChatResponse(
        str(response), _found(message, response), response.source_nodes, metadata=response.metadata
    )


def _piece(text: str, delta: str) -> ChatResponse:
    return ChatResponse(message=ChatMessage(text, role="assistant"), delta=delta)


def _unfinished(message: str, response: RESPONSE_TYPE, **stream: Any) -> StreamingChatResponse:
    """Return a reply that shares its nodes and metadata with a response which is still filling them in."""
    return StreamingChatResponse(
        sources=_found(message, response),
        source_nodes=response.source_nodes,
        is_writing_to_memory=False,
        metadata=response.metadata,
        **stream,
    )


def _streamed(reply: AgentChatResponse) -> StreamingChatResponse:
    piece = _piece(reply.response, reply.response)
    return StreamingChatResponse(
        reply.response,
        reply.sources,
        chat_stream=one_piece(piece),
        achat_stream=aone_piece(piece),
        source_nodes=reply.source_nodes,
        is_writing_to_memory=False,
        metadata=reply.metadata,
    )
