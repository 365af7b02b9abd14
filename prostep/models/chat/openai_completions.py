"""A trained causal policy on a server, which gets its text form as it is, through `/v1/completions`."""

from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from prostep.errors import InputError, UnreachableError
from prostep.models.chat.base import ChatRequest
from prostep.models.chat.openai_chat import TIMEOUT, OpenAIChat


@dataclass(frozen=True)
class ServedPolicy:
    """A causal policy's folder, and the vLLM or llama.cpp server that runs its weights.

    `model` is the server's name for it. That is needed only if the server has several, and none is named as the folder.
    """

    adapter: str | Path
    base_url: str
    _: KW_ONLY
    model: str | None = None
    api_key: str | None = field(default=None, repr=False)
    timeout: float = TIMEOUT


class OpenAIText(OpenAIChat):
    def __init__(self, served: ServedPolicy) -> None:
        super().__init__(served.model or "", base_url=served.base_url, api_key=served.api_key, timeout=served.timeout)
        self.name = served.model or self._only_model(Path(served.adapter).name)

    def _only_model(self, folder: str) -> str:
        import openai

        try:
            names = [model.id for model in self._client.models.list()]
        except openai.OpenAIError as error:
            raise UnreachableError(f"cannot list the policy server's models: {self.describe(error)}") from None
        fitting = [name for name in names if len(names) == 1 or Path(name).name == folder]
        if len(fitting) != 1:
            raise InputError(f"cannot tell which of the server's models is the policy {folder}: {', '.join(names)}")
        return fitting[0]

    def _route(self, client: Any) -> Any:
        """OpenAI has retired this route, and its client warns of that. The open servers keep it."""
        from openai.types import Completion

        return lambda **body: client.post("/completions", body=body, cast_to=Completion)

    def _arguments(self, request: ChatRequest) -> dict[str, Any]:
        return {"model": self.name, "prompt": "".join(text for _, text in request.messages), **request.options}
