"""How much longer a question takes through each framework's component than through `ProStep` itself.

Every side gets the same passages. With an LLM, each uses its own framework's OpenAI client against a scripted loopback
server, so the clients' own time counts as ours.
"""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda
from langchain_openai import ChatOpenAI
from latency import NOTES, require, timed
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode
from llama_index.llms.openai_like import OpenAILike
from report import bootstrap, table
from scripted import DELAY, TWO_HOPS, scripted_server

from langchain_prostep import ProStepRunnable
from llama_index_prostep import ProStepQueryEngine
from prostep import Corpus, OpenAIChat, Passage, ProStep
from prostep.cli.common import positive

corpus = Corpus(NOTES)


class Nodes(BaseRetriever):
    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return [NodeWithScore(node=TextNode(id_=item.id, text=item.text)) for item in corpus(query_bundle.query_str)]


def askers(ours: Any, llama: Any, lang: Any) -> list[Callable[[], dict[str, Any]]]:
    core = ProStep(lambda query: [Passage(item.text, id=item.id) for item in corpus(query)], llm=ours)
    engine = ProStepQueryEngine.from_args(Nodes(), llm=llama)
    documents = RunnableLambda(lambda query: [Document(item.text, id=item.id) for item in corpus(query)])
    chain = ProStepRunnable(retriever=documents, llm=lang)
    return [
        lambda: core.ask(TWO_HOPS).to_dict(),
        lambda: (engine.query(TWO_HOPS).metadata or {})["prostep"],
        lambda: chain.invoke(TWO_HOPS)["prostep"],
    ]


def row(name: str, runs: list[Callable[[], dict[str, Any]]], repeats: int) -> list[str]:
    require(len({str(run()["steps"]) for run in runs}) == 1, f"with {name}, the three took different steps")
    core, *others = map(np.array, timed(repeats, *runs))

    def added(times: Any) -> str:
        percent = bootstrap(lambda sample: 100 * (np.median(times[sample] / core[sample]) - 1), repeats)
        return f"{1000 * np.median(times - core):.0f} ms, {percent} %"

    return [name, f"{1000 * np.median(core):.0f} ms", *map(added, others)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=positive, default=15)
    repeats = parser.parse_args().repeats
    with scripted_server() as (url, _):
        clients = (
            OpenAIChat("scripted", base_url=url, api_key="none"),
            OpenAILike(model="scripted", api_base=url, api_key="none", is_chat_model=True),
            ChatOpenAI(model="scripted", base_url=url, api_key="none"),
        )
        with_llm = row(f"an LLM that takes {DELAY * 1000:.0f} ms a call", askers(*clients), repeats)
    on_cpu = row("the CPU profile", askers(None, None, None), 2 * repeats)
    table(["two hops with", "`ProStep`", "LlamaIndex adds", "LangChain adds"], [with_llm, on_cpu])
