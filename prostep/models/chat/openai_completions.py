"""Call a trained causal policy on a server, which gets its text form as it is through `/v1/completions`."""

from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from prostep.errors import InputError, UnreachableError
from prostep.models.chat.base import ChatRequest
from prostep.models.chat.openai_chat import TIMEOUT, OpenAIChat


@dataclass(frozen=True)
class ServedPolicy:
    """A trained causal policy whose weights run on a vLLM or llama.cpp server. Give it to `ProStep` as `policy`.

    The prompt is built from the adapter's manifest, exactly as in training, and is sent to `/v1/completions`. No
    weights are loaded in this process. Without `model`, the server is asked for its models when the engine is built,
    which raises `UnreachableError` if it does not answer and `InputError` if no one model is clearly the policy.

    Args:
        adapter: The policy's folder.
        base_url: The server's address, which usually ends in `/v1`.
        model: The server's name for the policy. It is needed only if the server has several models, and none is
            named as the folder is.
        api_key: The key. It defaults to `OPENAI_API_KEY`, and a local server needs none.
        timeout: The seconds to wait for one step.

    Example:
        ```python
        policy = ServedPolicy("runs/manuals/dpo", "http://localhost:8000/v1")
        result = ProStep(search, policy=policy).ask("Who signs off a refund of 900 euros?")
        ```
    """

    adapter: str | Path
    base_url: str
    _: KW_ONLY
    model: str | None = None
    api_key: str | None = field(default=None, repr=False)
    timeout: float = TIMEOUT


class OpenAIText(OpenAIChat):
    """A served model that continues its messages, joined, with no chat template around them."""

    streams = False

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
        """Post to `/completions` directly. OpenAI has retired it and its client warns, but open servers keep it."""
        from openai.types import Completion

        return lambda **body: client.post("/completions", body=body, cast_to=Completion)

    def _arguments(self, request: ChatRequest) -> dict[str, Any]:
        return {"model": self.name, "prompt": "".join(text for _, text in request.messages), **request.options}
