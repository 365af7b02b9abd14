"""A LlamaIndex LLM as a chat model."""

import asyncio
import logging
import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from llama_index.core import Settings
from llama_index.core.bridge.pydantic import BaseModel
from llama_index.core.llms import LLM, ChatMessage, ChatResponse, CustomLLM, MockLLM

from llama_index_prostep.overrides import inherits
from prostep import Ensemble, InputError
from prostep.engine.factory import make_verifier
from prostep.models.chat.base import ChatModel, ChatReply, ChatRequest, refused_by
from prostep.verifiers.base import BaseVerifier

logger = logging.getLogger(__name__)


class LlamaIndexChat(ChatModel):
    """The context of a call is its question's lock.

    A `CustomLLM` is often a model in this process, such as llama.cpp, which two calls at once can crash. Its calls
    take turns at that lock.
    """

    def __init__(self, llm: LLM) -> None:
        self._llm, self._metadata = llm, llm.metadata
        super().__init__(self._metadata.model_name)
        self.refused = refused_by(llm)
        self._sync_only = inherits(llm, CustomLLM, "achat")
        # By name, since that package is optional. OpenAILike and AzureOpenAI derive from its class.
        self._is_openai = any(kind.__module__ == "llama_index.llms.openai.base" for kind in type(llm).__mro__)

    def call(self, request: ChatRequest, context: threading.Lock) -> ChatReply:
        if self._sync_only:
            with context:
                return self._chat(request)
        return self._chat(request)

    async def acall(self, request: ChatRequest, context: asyncio.Lock) -> ChatReply:
        if self._sync_only:
            async with context:
                return await asyncio.to_thread(self._chat, request)
        return self._read(request, await self._llm.achat(self._messages(request), **self._options(request)))

    def describe(self, error: Exception) -> str:
        key = getattr(self._llm, "api_key", None)
        return super().describe(Exception(str(error).replace(key, "***")) if key and isinstance(key, str) else error)

    def _chat(self, request: ChatRequest) -> ChatReply:
        return self._read(request, self._llm.chat(self._messages(request), **self._options(request)))

    def _messages(self, request: ChatRequest) -> list[ChatMessage]:
        return [
            ChatMessage(role=self._metadata.system_role if role == "system" else role, content=text)
            for role, text in request.messages
        ]

    def _options(self, request: ChatRequest) -> dict[str, Any]:
        """Other LLMs have their own names for these, and many raise on one that they do not know."""
        if not self._is_openai:
            return {}
        from openai import omit  # slow to import, but this LLM has done so already

        # The LLM sends its own temperature in place of none, and a server that refused ours refuses that too.
        options = {"temperature": omit, **request.options}
        if self._metadata.is_chat_model:
            return options
        return {name: value for name, value in options.items() if "logprobs" not in name}  # /completions differs

    def _read(self, request: ChatRequest, response: ChatResponse) -> ChatReply:
        raw = _fields(response.raw)
        choice = _fields((raw.get("choices") or [None])[0]) or {
            "finish_reason": raw.get("stop_reason") or raw.get("done_reason")  # Anthropic's name, and Ollama's
        }
        usage = _fields(raw.get("usage"))
        counts = (
            usage.get("prompt_tokens") or usage.get("input_tokens"),
            usage.get("completion_tokens") or usage.get("output_tokens"),
        )
        return self.reply(request, response.message.content or "", choice, counts)


def chat_model(llm: Any) -> ChatModel | None:
    """What was given as `llm`, for the core."""
    if isinstance(llm, LLM):
        return LlamaIndexChat(llm)
    if llm is None or isinstance(llm, ChatModel):
        return llm
    raise InputError(f"llm must be a LlamaIndex LLM, not {type(llm).__name__}")


def adapted(role: Any) -> Any:
    """What was given as `policy` or `verifier`, with each LLM in it wrapped. The core checks the rest."""
    if isinstance(role, Ensemble):
        return replace(role, members=[adapted(member) for member in role.members])
    if isinstance(role, list | tuple):
        return [adapted(member) for member in role]
    return LlamaIndexChat(role) if isinstance(role, LLM) else role


def verifier_for(llm: Any, verifier: Any) -> BaseVerifier:
    """The verifier of a component that has no policy."""
    return make_verifier(adapted(verifier), chat_model(configured_llm() if llm is None and verifier is None else llm))


def configured_llm() -> LLM | None:
    """The LLM that the application has put in `Settings`, if any."""
    # Reading `Settings.llm` while none is held would build an OpenAI client. Setting it to None stores a MockLLM.
    if Settings._llm is None or isinstance(Settings._llm, MockLLM):
        logger.info("No llm was given and Settings holds none: the CPU profile is the default")
        return None
    logger.info("No llm was given: using Settings.llm (%s)", Settings.llm.metadata.model_name)
    return Settings.llm


def _fields(value: Any) -> Mapping[str, Any]:
    """A raw reply is whatever the provider's client returned."""
    if isinstance(value, BaseModel):
        return value.model_dump(warnings=False)
    return value if isinstance(value, Mapping) else {}
