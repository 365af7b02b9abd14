"""Each framework's way to ask, behind one interface. An answer is its text, its result and its sources' texts."""

from typing import NamedTuple

from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda
from langchain_core.runnables.utils import add
from langchain_openai import ChatOpenAI
from llama_index.core.llms import ChatMessage

from langchain_prostep import ProStepRunnable
from llama_index_prostep import ProStepChatEngine, ProStepQueryEngine
from tests.llama_index_prostep.parts import Finder, openai_like, scored


class Answer(NamedTuple):
    text: str
    result: dict
    sources: list


class LlamaIndex:
    extra, needs, package = "llama-index", "llama_index", "llama_index_prostep"
    client = staticmethod(openai_like)

    def __init__(self, find, **settings):
        self._retriever, self._settings = self.retriever(find) if callable(find) else find, settings
        self._engine = ProStepQueryEngine.from_args(self._retriever, **settings)

    @staticmethod
    def retriever(find):
        return Finder(lambda query: [scored(item.id or item.text, item.text) for item in find(query)])

    def ask(self, question, retriever=None):
        return self._read((self._engine.with_retriever(retriever) if retriever else self._engine).query(question))

    async def aask(self, question):
        return self._read(await self._engine.aquery(question))

    def batch(self, questions):
        return list(map(self._read, self._engine.query_many(questions)))

    def chat(self, question, history):
        earlier = [ChatMessage(text, role=role) for role, text in history]
        return self._read(ProStepChatEngine.from_defaults(self._retriever, **self._settings).chat(question, earlier))

    def streamed(self, question):
        engine = ProStepQueryEngine.from_args(self._retriever, streaming=True, **self._settings)
        return "".join(engine.query(question).response_gen)

    async def astream(self, question):
        engine = ProStepQueryEngine.from_args(self._retriever, streaming=True, **self._settings)
        async for piece in (await engine.aquery(question)).async_response_gen():
            yield piece

    def _read(self, response):
        return Answer(str(response), response.metadata["prostep"], [node.text for node in response.source_nodes])


class LangChain:
    extra, needs, package = "langchain", "langchain_core", "langchain_prostep"

    def __init__(self, find, **settings):
        self._chain = ProStepRunnable(retriever=self.retriever(find) if callable(find) else find, **settings)

    @staticmethod
    def client(server):
        return ChatOpenAI(model="scripted", base_url=server.url, api_key="none", max_retries=0)

    @staticmethod
    def retriever(find):
        return RunnableLambda(lambda query: [Document(item.text, id=item.id) for item in find(query)])

    def ask(self, question, retriever=None):
        return self._read(self._chain.invoke(question, retriever=retriever))

    async def aask(self, question):
        return self._read(await self._chain.ainvoke(question))

    def batch(self, questions):
        return list(map(self._read, self._chain.batch(questions)))

    def chat(self, question, history):
        return self._read(self._chain.invoke({"input": question, "chat_history": history}))

    def streamed(self, question):
        return add(self._chain.stream(question))["answer"]

    def astream(self, question):
        return self._chain.astream_events(question)

    def _read(self, output):
        return Answer(output["answer"], output["prostep"], [item.page_content for item in output["context"]])
