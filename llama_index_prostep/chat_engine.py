"""`ProStepChatEngine`."""

from dataclasses import dataclass
from typing import Any, Self

from llama_index.core.base.response.schema import RESPONSE_TYPE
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
    metadata: dict[str, Any] | None = None


class ProStepChatEngine(BaseChatEngine):
    """One conversation. Further keywords are those of `ProStepQueryEngine`; `system_prompt` is its `instructions`.

    Each reply's whole result is in `response.metadata["prostep"]`.
    """

    def __init__(
        self,
        retriever: Retrievers,
        llm: LLM | ChatModel | None = None,
        *,
        memory: BaseMemory | None = None,
        chat_history: History = None,
        system_prompt: str | None = None,
        **settings: Any,
    ) -> None:
        check("memory", memory, BaseMemory | None, "a LlamaIndex memory")
        check("system_prompt", system_prompt, str | None, "a string")
        check_each("chat_history", chat_history, ChatMessage, "a ChatMessage")
        if system_prompt and settings.get("instructions"):
            raise InputError("give system_prompt or instructions, not both")
        settings |= {"instructions": system_prompt} if system_prompt else {}
        settings.pop("streaming", None)  # each method says whether it streams
        self._engine = ProStepQueryEngine(retriever, llm, **settings)
        self.callback_manager = self._engine.callback_manager
        # Not the newer `Memory`, whose sync methods each start an event loop.
        self._memory = memory or ChatMemoryBuffer.from_defaults(chat_history=list(chat_history or ()))

    @classmethod
    def from_defaults(cls, retriever: Retrievers, llm: LLM | ChatModel | None = None, **keywords: Any) -> Self:
        """The constructor, under the name that the stock chat engines give it."""
        return cls(retriever, llm, **keywords)

    @property
    def chat_history(self) -> list[ChatMessage]:
        return self._memory.get_all()

    def reset(self) -> None:
        self._memory.reset()

    @trace_method("chat")
    def chat(self, message: str, chat_history: History = None) -> AgentChatResponse:
        _check_call(message, chat_history)
        if chat_history is not None:
            self._memory.set(list(chat_history))
        response = self._engine.query(_follow_up(message, self._memory.get(input=message)))
        self._memory.put_messages(_exchange(message, response))
        return _reply(message, response)

    @trace_method("chat")
    async def achat(self, message: str, chat_history: History = None) -> AgentChatResponse:
        _check_call(message, chat_history)
        if chat_history is not None:
            await self._memory.aset(list(chat_history))
        response = await self._engine.aquery(_follow_up(message, await self._memory.aget(input=message)))
        await self._memory.aput_messages(_exchange(message, response))
        return _reply(message, response)

    def stream_chat(self, message: str, chat_history: History = None) -> StreamingChatResponse:
        return _streamed(self.chat(message, chat_history))

    async def astream_chat(self, message: str, chat_history: History = None) -> StreamingChatResponse:
        return _streamed(await self.achat(message, chat_history))


def _check_call(message: Any, chat_history: Any) -> None:
    check("message", message, str, "a string")
    check_each("chat_history", chat_history, ChatMessage, "a ChatMessage")


def _follow_up(message: str, history: list[ChatMessage]) -> FollowUp:
    return FollowUp(message, history=tuple((turn.role.value, turn.content) for turn in history if turn.content))


def _exchange(message: str, response: RESPONSE_TYPE) -> list[ChatMessage]:
    return [ChatMessage(message, role="user"), ChatMessage(str(response), role="assistant")]


def _reply(message: str, response: RESPONSE_TYPE) -> AgentChatResponse:
    nodes = response.source_nodes
    found = ToolOutput(tool_name="retriever", content=str(nodes), raw_input={"message": message}, raw_output=nodes)
    return AgentChatResponse(str(response), [found], nodes, metadata=response.metadata)


def _streamed(reply: AgentChatResponse) -> StreamingChatResponse:
    piece = ChatResponse(message=ChatMessage(reply.response, role="assistant"), delta=reply.response)
    return StreamingChatResponse(
        reply.response,
        reply.sources,
        chat_stream=one_piece(piece),
        achat_stream=aone_piece(piece),
        source_nodes=reply.source_nodes,
        is_writing_to_memory=False,
        metadata=reply.metadata,
    )
