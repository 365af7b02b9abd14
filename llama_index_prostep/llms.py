"""Call a LlamaIndex LLM as a `ChatModel`, with the user's own settings left as they are."""

import asyncio
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from llama_index.core import Settings
from llama_index.core.constants import DEFAULT_CONTEXT_WINDOW
from llama_index.core.llms import LLM, ChatMessage, ChatResponse, CustomLLM, LLMMetadata, MockLLM
from llama_index.core.llms.structured_llm import StructuredLLM

from llama_index_prostep.overrides import inherits
from prostep import Ensemble, InputError, ModelError, UnreachableError
from prostep.engine.factory import make_verifier
from prostep.models.chat.base import LIMIT_OPTIONS, ChatModel, ChatReply, ChatRequest, learned_about
from prostep.models.chat.failures import Cause, ErrorInReply, classify
from prostep.models.chat.replies import fields_of, token_counts, with_first_choice
from prostep.models.chat.streaming import Chunks
from prostep.verifiers.base import BaseVerifier

logger = logging.getLogger(__name__)

_OPENAI = "llama_index.llms.openai.base"
_RESPONSES = "llama_index.llms.openai.responses"
_OLLAMA = "llama_index.llms.ollama.base"
_COMPLETION_OPTIONS = ("max_tokens", "max_completion_tokens", "temperature", "seed", "stop")
_CHAT_OPTIONS = (*_COMPLETION_OPTIONS, "logprobs", "top_logprobs", "response_format", "stream_options")
_KEYWORDS = {
    _OPENAI: {name: name for name in _CHAT_OPTIONS},
    _RESPONSES: {"max_tokens": "max_output_tokens", "temperature": "temperature"},
    "llama_index.llms.anthropic.base": {"max_tokens": "max_tokens", "stop": "stop_sequences"},
    _OLLAMA: {
        "max_tokens": "num_predict",
        "temperature": "temperature",
        "seed": "seed",
        "stop": "stop",
        "response_format": "format",
    },
}
"""Each option's keyword, by the module of an LLM's class or of a base of it, since those packages are optional.

Any other LLM is sent no options: many raise on a keyword that they do not know.
"""
_AZURE_DEFAULT_MODEL = "gpt-35-turbo"


class LlamaIndexChat(ChatModel):
    """A LlamaIndex LLM. The context of a call is its question's lock.

    A `CustomLLM` is often a model in this process, such as llama.cpp, which two calls at once can crash. Its calls
    take turns at that lock.
    """

    streams = True

    def __init__(self, llm: LLM) -> None:
        if isinstance(llm, StructuredLLM):
            raise InputError("as_structured_llm is supported only as the llm of ProStepQueryEngine; give the plain LLM")
        self._llm: Any = llm
        self._metadata = self._read_metadata()
        # Azure needs only a deployment. The LLM then gives the name and the window of a default model.
        deployment = getattr(llm, "engine", None) if self._metadata.model_name == _AZURE_DEFAULT_MODEL else None
        super().__init__(deployment or self._metadata.model_name)
        self.learned = learned_about(llm)
        self._sync_only = inherits(llm, CustomLLM, "achat")
        self._family = next((kind.__module__ for kind in type(llm).__mro__ if kind.__module__ in _KEYWORDS), "")
        keywords = _KEYWORDS.get(self._family, {})
        if self._family == _OPENAI and not self._metadata.is_chat_model:
            keywords = {name: name for name in _COMPLETION_OPTIONS}
        own = {option: value for option, name in keywords.items() if (value := _setting(llm, name)) is not None}
        limits = [own[option] for option in LIMIT_OPTIONS & own.keys()]
        taken = {*own, *(LIMIT_OPTIONS if limits else ())}
        self._keywords = {option: name for option, name in keywords.items() if option not in taken}
        self.max_tokens = min((limit for limit in limits if limit > 0), default=None)  # Ollama's -1 is for no limit

        window = self._metadata.context_window
        if self._family == _OLLAMA:
            self.context_window = _setting(llm, "num_ctx") or window
        elif window > 0 and window != DEFAULT_CONTEXT_WINDOW and not deployment:  # the default says nothing of a model
            self.context_window = window

    def call(self, request: ChatRequest, context: threading.Lock) -> ChatReply:
        if self._sync_only:
            with context:
                return self._chat(request)
        return self._chat(request)

    async def acall(self, request: ChatRequest, context: asyncio.Lock) -> ChatReply:
        if self._sync_only:
            async with context:
                return await asyncio.to_thread(self._chat, request)
        llm, keywords = self._configured(request, "async_client")
        if request.on_text:
            chunks = Chunks(request.on_text)
            async for chunk in await llm.astream_chat(self._messages(request), **keywords):
                _add(chunks, chunk)
            return chunks.reply(self, request)
        with self._errors_in_replies():
            response = await llm.achat(self._messages(request), **keywords)
        return self._read(request, response)

    def can_send(self, option: str) -> bool:
        return option in self._keywords

    def _secrets(self) -> Iterator[str]:
        keys = (getattr(holder, "api_key", None) for holder in (self._llm, getattr(self._llm, "_client", None)))
        return (key for key in keys if isinstance(key, str))

    def _read_metadata(self) -> LLMMetadata:
        """Return the LLM's metadata, for which Ollama's asks its server."""
        try:
            metadata: LLMMetadata = self._llm.metadata
        except Exception as error:
            kind = UnreachableError if classify(error).cause is Cause.TRANSIENT else ModelError
            raise kind(f"cannot read the metadata of {self._llm.class_name()}: {self.describe(error)}") from None
        return metadata

    def _chat(self, request: ChatRequest) -> ChatReply:
        llm, keywords = self._configured(request, "client")
        if request.on_text:
            chunks = Chunks(request.on_text)
            for chunk in llm.stream_chat(self._messages(request), **keywords):
                _add(chunks, chunk)
            return chunks.reply(self, request)
        with self._errors_in_replies():
            response = llm.chat(self._messages(request), **keywords)
        return self._read(request, response)

    def _messages(self, request: ChatRequest) -> list[ChatMessage]:
        return [
            ChatMessage(role=self._metadata.system_role if role == "system" else role, content=text)
            for role, text in request.messages
        ]

    def _configured(self, request: ChatRequest, client: str) -> tuple[LLM, dict[str, Any]]:
        """Return the LLM to call, which may be a copy, and the keywords that send a request's options."""
        llm = self._llm
        keywords = {self._keywords[name]: value for name, value in request.options.items() if name in self._keywords}
        if self._family == _OLLAMA:  # it ignores a call's other keywords
            form = keywords.pop("format", None)
            getattr(llm, client)  # made on first use, and now so that every copy shares it
            copy = llm.model_copy(update={"additional_kwargs": keywords | llm.additional_kwargs})
            return copy, {"format": form["json_schema"]["schema"]} if form else {}
        if self._family in (_OPENAI, _RESPONSES) and "temperature" in self._keywords:
            from openai import omit  # slow to import, but this LLM has done so already

            # The LLM sends its default temperature in place of none, and a server that refused ours refuses that too.
            keywords.setdefault("temperature", omit)
        if getattr(llm, "track_previous_responses", False):  # drafts and critiques stay out of the user's conversation
            return llm.model_copy(), keywords | {"previous_response_id": None}
        return llm, keywords

    @contextmanager
    def _errors_in_replies(self) -> Iterator[None]:
        """Name the fault when an OpenAI LLM trips over a response that holds an error. The error itself is lost."""
        try:
            yield
        except (TypeError, AttributeError) as error:
            if self._family in (_OPENAI, _RESPONSES) and str(error).startswith("'NoneType' object"):
                raise ErrorInReply("the response had status 200, but no reply") from None
            raise

    def _read(self, request: ChatRequest, response: ChatResponse) -> ChatReply:
        fields = with_first_choice(response.raw)
        if fields.get("error"):
            raise ErrorInReply(fields["error"])
        fields["refusal"] = fields["refusal"] or response.additional_kwargs.get("refusal")
        return self.reply(request, response.message.content or "", fields, token_counts(fields))


def _add(chunks: Chunks, chunk: ChatResponse) -> None:
    """Add one chunk. The Responses API has its ending in an event's `response`, and Anthropic in its `delta`."""
    fields = with_first_choice(chunk.raw)
    chunks.add(chunk.delta or "", {**fields, **fields_of(fields.get("response")), **fields_of(fields.get("delta"))})


def _setting(llm: LLM, name: str) -> Any:
    """Return what the user has set under a name, or None. An LLM does not record that, so a default counts as unset."""
    given = getattr(llm, "additional_kwargs", None) or {}
    field = type(llm).model_fields.get(name)
    return given.get(name, getattr(llm, name) if field and getattr(llm, name) != field.default else None)


def chat_model(llm: Any) -> ChatModel | None:
    """Return what was given as `llm` as a chat model of the core."""
    if isinstance(llm, LLM):
        return LlamaIndexChat(llm)
    if llm is None or isinstance(llm, ChatModel):
        return llm
    raise InputError(f"llm must be a LlamaIndex LLM, not {type(llm).__name__}")


def adapted(role: Any) -> Any:
    """Return what was given as `policy` or `verifier`, with each LLM in it wrapped. The core checks the rest."""
    if isinstance(role, Ensemble):
        return replace(role, members=[adapted(member) for member in role.members])
    if isinstance(role, list | tuple):
        return [adapted(member) for member in role]
    return LlamaIndexChat(role) if isinstance(role, LLM) else role


def verifier_for(llm: Any, verifier: Any) -> BaseVerifier:
    """Return the verifier of a component that has no policy."""
    return make_verifier(adapted(verifier), chat_model(configured_llm() if llm is None and verifier is None else llm))


def configured_llm() -> LLM | None:
    """Return the LLM that the application has put in `Settings`, if any."""
    # Reading `Settings.llm` while none is held would build an OpenAI client. Setting it to None stores a MockLLM.
    if Settings._llm is None or isinstance(Settings._llm, MockLLM):
        logger.info("No llm was given and Settings holds none: the CPU profile is the default")
        return None
    logger.info("No llm was given: using Settings.llm (%s)", Settings.llm.metadata.model_name)
    return Settings.llm
