import pytest
from llama_index.core import Settings, VectorStoreIndex

from tests.llama_index_prostep.parts import WordHash, aquery, bridge_nodes, openai_like, query


@pytest.fixture(autouse=True)
def _fresh_settings(monkeypatch):
    monkeypatch.setattr(Settings, "_llm", None)
    monkeypatch.setattr(Settings, "_callback_manager", None)


@pytest.fixture
def llm(server):
    return openai_like(server)


@pytest.fixture
def index():
    return VectorStoreIndex([found.node for found in bridge_nodes()], embed_model=WordHash(), transformations=[list])


@pytest.fixture
def retriever(index):
    """One node a search, so that the bridge question takes two."""
    return index.as_retriever(similarity_top_k=1)


@pytest.fixture(params=[query, aquery])
def ask(request):
    return request.param
