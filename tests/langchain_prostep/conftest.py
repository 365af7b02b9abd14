import re
import zlib

import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import ChatOpenAI

from tests.support.bridge import BRIDGE, FOUNDER


class WordHash(Embeddings):
    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        slots = [zlib.crc32(word.encode()) % 512 for word in re.findall(r"\w+", text.lower())]
        return [float(slots.count(slot)) for slot in range(512)]


@pytest.fixture
def store():
    documents = [Document(item.text, id=item.id, metadata={"title": item.title}) for item in (BRIDGE, FOUNDER)]
    return InMemoryVectorStore.from_documents([*documents, Document("Herring are smoked over alder.")], WordHash())


@pytest.fixture
def retriever(store):
    return store.as_retriever(search_kwargs={"k": 1})


@pytest.fixture
def new_chat(server):
    def build(model="scripted", **settings):
        return ChatOpenAI(model=model, base_url=server.url, api_key="plain-secret", max_retries=0, **settings)

    return build


@pytest.fixture
def chat(new_chat):
    return new_chat()


@pytest.fixture(autouse=True)
def _no_hosted_tracing(monkeypatch):
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.delenv(name, raising=False)
