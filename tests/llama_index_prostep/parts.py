"""Small real LlamaIndex parts for the bridge question."""

import asyncio
import re
import zlib
from collections.abc import Callable

from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.llms import CompletionResponse, CustomLLM, LLMMetadata
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, TextNode
from llama_index.llms.openai_like import OpenAILike

from tests.support import bridge
from tests.support.server import Asked

KEY = "plain-secret-4711"
DECOY = "Quinces ripen late."


def openai_like(server, **settings):
    defaults = {"model": "scripted", "api_key": KEY, "is_chat_model": True, "max_retries": 0}
    return OpenAILike(api_base=server.url, **defaults | settings)


def scored(id, text, **fields):
    return NodeWithScore(node=TextNode(id_=id, text=text, **fields), score=0.5)


def bridge_nodes():
    return [scored("bridge", bridge.BRIDGE.text), scored("decoy", DECOY), scored("founder", bridge.FOUNDER.text)]


def ids(nodes):
    return [node.node_id for node in nodes]


def query(engine, question=bridge.QUESTION):
    return engine.query(question)


def aquery(engine, question=bridge.QUESTION):
    return asyncio.run(engine.aquery(question))


def answer_prompt(prompt):
    return bridge.script(Asked(messages=[{"content": prompt}]))


class WordHash(BaseEmbedding):
    def _get_text_embedding(self, text):
        slots = {zlib.crc32(word.encode()) % 512 for word in re.findall(r"\w+", text.lower())}
        return [float(slot in slots) for slot in range(512)]

    def _get_query_embedding(self, query):
        return self._get_text_embedding(query)

    async def _aget_query_embedding(self, query):
        return self._get_query_embedding(query)


class Finder(BaseRetriever):
    """It has no async code of its own."""

    def __init__(self, find):
        super().__init__()
        self._find = find

    def _retrieve(self, query_bundle):
        return self._find(query_bundle.query_str)


class Local(CustomLLM):
    """Like many, it takes no options."""

    write: Callable = answer_prompt
    raw: object = None

    @property
    def metadata(self):
        return LLMMetadata(model_name="local")

    def complete(self, prompt, formatted=False):
        return CompletionResponse(text=self.write(prompt), raw=self.raw)

    def stream_complete(self, prompt, formatted=False):
        raise NotImplementedError
