import pytest

from prostep import OpenAIChat
from tests.support import bridge
from tests.support.server import Server


@pytest.fixture
def server():
    """Answers the bridge question, until a test gives it another `script`."""
    with Server(bridge.script) as running:
        yield running


@pytest.fixture
def llm(server):
    return OpenAIChat("scripted", base_url=server.url)


@pytest.fixture(autouse=True)
def _no_real_server(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)


@pytest.fixture
def cache(tmp_path_factory, monkeypatch):
    """An empty one. Tests of the bundled models do without, and share the user's, since converting takes a minute."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("PROSTEP_CACHE", str(folder))
    return folder
