import pytest

from prostep.verifiers.remote import _connect
from tests.support import bridge
from tests.support.server import Server
from tests.support.service import KEY, serving


@pytest.fixture(scope="package")
def _shared():
    with Server() as model:
        flags = "--model", "judge", "--base-url", model.url, "--retriever", "tests.support.bridge:retriever"
        with serving(*flags, "--max-queue", 4) as client:
            client.model = model
            yield client


@pytest.fixture
def service(_shared):
    """It judges and answers with the scripted `service.model`, and has room for four requests."""
    _shared.model.script, _shared.model.asked = bridge.script, []
    return _shared


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("PROSTEP_API_KEY", KEY)
    _connect.cache_clear()
