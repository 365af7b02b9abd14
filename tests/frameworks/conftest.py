import pytest

from tests.frameworks.fronts import LangChain, LlamaIndex
from tests.langchain_prostep.conftest import _no_hosted_tracing  # noqa: F401
from tests.llama_index_prostep.conftest import _fresh_settings  # noqa: F401


@pytest.fixture(params=[LlamaIndex, LangChain])
def front(request):
    return request.param


@pytest.fixture
def build(front, server):
    """From a function that finds passages, and settings, to a component with its framework's own OpenAI client."""
    return lambda find, **settings: front(find, **{"llm": front.client(server)} | settings)
