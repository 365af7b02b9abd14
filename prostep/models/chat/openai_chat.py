"""Call a model on any OpenAI-compatible server."""

import asyncio
import os
from collections.abc import AsyncGenerator, Iterable, Mapping
from typing import Any

from prostep.errors import InputError
from prostep.models.chat.base import MAX_CONCURRENCY, ChatModel, ChatReply, ChatRequest
from prostep.models.chat.failures import ErrorInReply
from prostep.models.chat.replies import fields_of, token_counts, with_first_choice
from prostep.models.chat.streaming import Chunks
from prostep.runtime.tasks import off_loop

TIMEOUT = 60.0


class OpenAIChat(ChatModel):
    """A chat model on a server that speaks OpenAI's Chat Completions API, such as OpenAI, vLLM, llama.cpp or Ollama.

    Give it to `ProStep` as `llm`, `policy` or `verifier`. One instance can serve many threads and event loops. An
    option that the server refuses, such as `logprobs`, is left out from then on.

    Args:
        model: The server's name for the model.
        base_url: The API's address, which usually ends in `/v1`. It defaults to `OPENAI_BASE_URL`, and then to OpenAI.
        api_key: The key. It defaults to `OPENAI_API_KEY`, and a local server needs none.
        timeout: The seconds to wait for one reply.
        max_concurrency: The most calls that are in flight at once.
        max_tokens: The most tokens in one reply, thinking included. By default the limit starts at 400, and is raised
            when a reply is cut off.
        context_window: The tokens that the server has for a prompt and its reply together. Passages are cut to fit,
            and the result says so. This does not change the server's window.

    Raises:
        InputError: There is neither a key nor a base URL, the base URL is malformed, or a number of tokens is not a
            positive whole number.

    Example:
        ```python
        llm = OpenAIChat("qwen3:8b", base_url="http://localhost:11434/v1", context_window=4096)
        result = ProStep(search, llm=llm).ask("Who signs off a refund of 900 euros?")
        ```
    """

    streams = True

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        timeout: float = TIMEOUT,
        max_concurrency: int = MAX_CONCURRENCY,
        max_tokens: int | None = None,
        context_window: int | None = None,
    ) -> None:
        import openai  # slow to import, and the CPU profile has no use for it

        super().__init__(model, max_concurrency)
        self.max_tokens = _checked("max_tokens", max_tokens)
        self.context_window = _checked("context_window", context_window)
        base_url = base_url or os.environ.get("OPENAI_BASE_URL")
        self._key = (api_key or os.environ.get("OPENAI_API_KEY") or "").strip()
        if not self._key and not base_url:
            raise InputError(f"no API key for {model}: set OPENAI_API_KEY, or give the base URL of your own server")
        if base_url and not base_url.startswith(("http://", "https://")):
            raise InputError(f"the base URL must start with http:// or https://, not {base_url!r}")
        # Retries are ours, so that they count against the budget.
        settings: dict[str, Any] = {
            "base_url": base_url,
            "api_key": self._key or "none",
            "timeout": timeout,
            "max_retries": 0,
        }
        try:
            self._client = openai.OpenAI(**settings)
        except Exception as error:  # the HTTP library's own, which is not ours to import
            raise InputError(f"the base URL cannot be used: {error}") from error
        self._route(self._client)  # imported on first use, which must not be on an event loop
        self._new_async_client = lambda: openai.AsyncOpenAI(**settings)
        self._async_clients: dict[asyncio.AbstractEventLoop, tuple[asyncio.Future[Any], object]] = {}

    def __repr__(self) -> str:
        return f"OpenAIChat({self.name!r})"

    def call(self, request: ChatRequest, context: Any) -> ChatReply:
        if request.on_text is None:
            return self._read(request, self._route(self._client)(**self._arguments(request)))
        chunks = Chunks(request.on_text)
        with self._route(self._client)(**self._arguments(request), stream=True) as stream:
            for fields in map(with_first_choice, stream):
                chunks.add(_text(fields), fields)
        return chunks.reply(self, request)

    async def acall(self, request: ChatRequest, context: Any) -> ChatReply:
        loop = asyncio.get_running_loop()
        if loop not in self._async_clients:  # connections belong to the loop that opened them
            owner = self._own_client(loop)
            self._async_clients[loop] = asyncio.ensure_future(anext(owner)), owner
        client = await asyncio.shield(self._async_clients[loop][0])
        if request.on_text is None:
            return self._read(request, await self._route(client)(**self._arguments(request)))
        chunks = Chunks(request.on_text)
        async with await self._route(client)(**self._arguments(request), stream=True) as stream:
            async for chunk in stream:
                fields = with_first_choice(chunk)
                chunks.add(_text(fields), fields)
        return chunks.reply(self, request)

    def describe(self, error: Exception) -> str:
        address = self._client.base_url.copy_with(username=None, password=None, query=None)
        return f"{super().describe(error)} ({address})"

    def _secrets(self) -> Iterable[str]:
        return [self._key]

    async def _own_client(self, loop: asyncio.AbstractEventLoop) -> AsyncGenerator[Any, None]:
        """Yield a loop's client. A loop closes its async generators as it ends, and so closes the connections."""
        try:
            async with await off_loop(self._new_async_client) as client:  # it reads every root certificate
                yield client
        finally:
            del self._async_clients[loop]

    def _route(self, client: Any) -> Any:
        return client.chat.completions.create

    def _arguments(self, request: ChatRequest) -> dict[str, Any]:
        messages = [{"role": role, "content": text} for role, text in request.messages]
        return {"model": self.name, "messages": messages, **request.options}

    def _read(self, request: ChatRequest, completion: Any) -> ChatReply:
        if not hasattr(completion, "choices"):
            raise ValueError("the server's reply is not a chat completion; does the base URL end in /v1?")
        fields = with_first_choice(completion)
        if fields.get("error"):
            raise ErrorInReply(fields["error"])
        return self.reply(request, _text(fields), fields, token_counts(fields))


def _text(fields: Mapping[str, Any]) -> str:
    """Return the text of a completion, or of one chunk of it. Some gateways send it as blocks."""
    text = fields_of(fields.get("message") or fields.get("delta")).get("content") or fields.get("text") or ""
    return "".join(block.get("text") or "" for block in text) if isinstance(text, list) else str(text)


def _checked(name: str, tokens: int | None) -> int | None:
    if tokens is not None and (isinstance(tokens, bool) or not isinstance(tokens, int) or tokens < 1):
        raise InputError(f"{name} must be a positive whole number, not {tokens!r}")
    return tokens
