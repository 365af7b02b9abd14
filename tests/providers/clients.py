"""Each provider's real client, aimed at the loopback server, and the component that an application gives it to."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from langchain_anthropic import ChatAnthropic
from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI
from llama_index.llms.anthropic import Anthropic
from llama_index.llms.ollama import Ollama
from llama_index.llms.openai import OpenAIResponses
from llama_index.llms.openai_like import OpenAILike

from langchain_prostep import ProStepRunnable
from llama_index_prostep import ProStepQueryEngine
from prostep import OpenAIChat, ProStep, Result
from tests.llama_index_prostep.parts import Finder, scored
from tests.providers.apis import KEY
from tests.support import bridge

CLAUDE = "claude-sonnet-5-5"


def through_core(llm, search, is_async):
    engine = ProStep(search, llm=llm)
    return asyncio.run(engine.aask(bridge.QUESTION)) if is_async else engine.ask(bridge.QUESTION)


def through_langchain(llm, search, is_async):
    retriever = RunnableLambda(lambda query: [Document(found.text, id=found.id) for found in search(query)])
    chain = ProStepRunnable(retriever=retriever, llm=llm)
    output = asyncio.run(chain.ainvoke(bridge.QUESTION)) if is_async else chain.invoke(bridge.QUESTION)
    return Result.from_dict(output["prostep"])


def through_llama_index(llm, search, is_async):
    retriever = Finder(lambda query: [scored(found.id, found.text) for found in search(query)])
    engine = ProStepQueryEngine.from_args(retriever, llm=llm)
    response = asyncio.run(engine.aquery(bridge.QUESTION)) if is_async else engine.query(bridge.QUESTION)
    return Result.from_dict(response.metadata["prostep"])


@dataclass(frozen=True)
class Client:
    name: str
    api: str
    through: Callable
    build: Callable
    """From the server's address and the user's settings to the model."""
    limit: str = "max_tokens"
    """The setting for the reply limit."""
    window: Callable = lambda tokens: {"context_window": tokens}
    """From a context size to the settings that give it. None where the client has no such setting."""

    def ask(self, llm, search=bridge.retriever, *, is_async=False):
        return self.through(llm, search, is_async)


def profile(tokens):
    return {"profile": {"max_input_tokens": tokens}}


def chat_openai(root, **settings):
    return ChatOpenAI(model="gpt-test", base_url=f"{root}/openai/v1", api_key=KEY, max_retries=0, **settings)


CLIENTS = [
    Client(
        "OpenAIChat",
        "openai",
        through_core,
        lambda root, **settings: OpenAIChat("gpt-test", base_url=f"{root}/openai/v1", api_key=KEY, **settings),
    ),
    Client(
        "OpenAIChat-ollama",
        "ollama",
        through_core,
        lambda root, **settings: OpenAIChat("qwen3", base_url=f"{root}/ollama/v1", api_key=KEY, **settings),
    ),
    Client("langchain-openai", "openai", through_langchain, chat_openai, window=profile),
    Client(
        "langchain-responses",
        "responses",
        through_langchain,
        lambda root, **settings: chat_openai(root, use_responses_api=True, **settings),
        window=profile,
    ),
    Client(
        "langchain-anthropic",
        "anthropic",
        through_langchain,
        lambda root, model=CLAUDE, **settings: ChatAnthropic(
            model=model, base_url=f"{root}/anthropic", api_key=KEY, max_retries=0, **settings
        ),
        window=profile,
    ),
    Client(
        "langchain-ollama",
        "ollama",
        through_langchain,
        lambda root, **settings: ChatOllama(model="qwen3", base_url=f"{root}/ollama", **settings),
        limit="num_predict",
        window=lambda tokens: {"num_ctx": tokens},
    ),
    Client(
        "llama-index-openai",
        "openai",
        through_llama_index,
        lambda root, **settings: OpenAILike(
            model="gpt-test", api_base=f"{root}/openai/v1", api_key=KEY, is_chat_model=True, max_retries=0, **settings
        ),
    ),
    Client(
        "llama-index-responses",
        "responses",
        through_llama_index,
        lambda root, **settings: OpenAIResponses(
            model="gpt-4.1", api_base=f"{root}/openai/v1", api_key=KEY, max_retries=0, **settings
        ),
        limit="max_output_tokens",
    ),
    Client(
        "llama-index-anthropic",
        "anthropic",
        through_llama_index,
        lambda root, model=CLAUDE, **settings: Anthropic(
            model=model, base_url=f"{root}/anthropic", api_key=KEY, max_retries=0, **settings
        ),
        window=None,
    ),
    Client(
        "llama-index-ollama",
        "ollama",
        through_llama_index,
        lambda root, num_predict=None, **settings: Ollama(
            model="qwen3",
            base_url=f"{root}/ollama",
            additional_kwargs={"num_predict": num_predict} if num_predict else {},
            **settings,
        ),
        limit="num_predict",
    ),
]
BY_NAME = {client.name: client for client in CLIENTS}
