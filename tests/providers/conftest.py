import pytest
from llama_index.llms.anthropic import utils as anthropic_utils

from prostep.models.chat.retry import PAUSE
from tests.providers.apis import Providers


@pytest.fixture
def server():
    with Providers() as running:
        yield running


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The seconds of each pause between tries, which is not waited for."""
    asked = []
    monkeypatch.setattr(PAUSE, "call", lambda seconds, context: asked.append(seconds))
    return asked


@pytest.fixture(autouse=True)
def _no_hosted_tracing(monkeypatch):
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.delenv("LANGSMITH_GATEWAY", raising=False)


@pytest.fixture(autouse=True)
def _callable_message_param(monkeypatch):
    """Let llama-index-llms-anthropic 0.12 build its messages beside anthropic 2.25, where it cannot on its own.

    It calls `MessageParam`, which was a `TypedDict` and has become a union of them.
    """
    if not isinstance(anthropic_utils.MessageParam, type):
        monkeypatch.setattr(anthropic_utils, "MessageParam", dict)
