import pytest

from prostep.cli import main
from tests.support import bridge
from tests.support.files import write
from tests.support.tiny import guesser  # noqa: F401


@pytest.fixture
def corpus(tmp_path, cache):
    rows = ({"id": item.id, "title": item.title, "text": item.text} for item in (bridge.BRIDGE, bridge.FOUNDER))
    return write(tmp_path / "corpus.jsonl", *rows)


@pytest.fixture
def model(server):
    return ["--model", "scripted", "--base-url", server.url]


@pytest.fixture
def prostep(capsys):
    """Runs the command, and returns its exit status, stdout and stderr."""
    return lambda *arguments: (main(list(map(str, arguments))), *capsys.readouterr())
