"""A model on any OpenAI-compatible server."""

import asyncio
import os
from collections.abc import AsyncGenerator
from typing import Any

from prostep.errors import InputError
from prostep.models.chat.base import MAX_CONCURRENCY, ChatModel, ChatReply, ChatRequest
from prostep.runtime.tasks import off_loop

TIMEOUT = 60.0


class OpenAIChat(ChatModel):
    """OpenAI, vLLM, llama.cpp, Ollama and the like. The key defaults to `OPENAI_API_KEY`; a local server needs none."""

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        timeout: float = TIMEOUT,
        max_concurrency: int = MAX_CONCURRENCY,
    ) -> None:
        import openai  # slow to import, and the CPU profile has no use for it

        super().__init__(model, max_concurrency)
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
        return self._read(request, self._route(self._client)(**self._arguments(request)))

    async def acall(self, request: ChatRequest, context: Any) -> ChatReply:
        loop = asyncio.get_running_loop()
        if loop not in self._async_clients:  # connections belong to the loop that opened them
            owner = self._own_client(loop)
            self._async_clients[loop] = asyncio.ensure_future(anext(owner)), owner
        client = await asyncio.shield(self._async_clients[loop][0])
        return self._read(request, await self._route(client)(**self._arguments(request)))

    def describe(self, error: Exception) -> str:
        message = str(error).replace(self._key, "***") if self._key else str(error)
        address = self._client.base_url.copy_with(username=None, password=None, query=None)
        return f"{super().describe(Exception(message))} ({address})"

    async def _own_client(self, loop: asyncio.AbstractEventLoop) -> AsyncGenerator[Any, None]:
        """A loop closes its async generators as it ends, which is the last chance to close its connections."""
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
        body = completion.model_dump(warnings=False)
        if body.get("error") and not body.get("choices"):  # a gateway that had sent its 200 before the model failed
            raise ConnectionError(body["error"])
        choice, usage = (body.get("choices") or [{}])[0], body.get("usage") or {}
        text = (choice.get("message") or {}).get("content") or choice.get("text") or ""
        if isinstance(text, list):  # some gateways send blocks
            text = "".join(block.get("text") or "" for block in text)
        return self.reply(request, text, choice, (usage.get("prompt_tokens"), usage.get("completion_tokens")))
