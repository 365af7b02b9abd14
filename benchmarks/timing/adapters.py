"""How much longer a question takes through each framework's component than through `ProStep` itself.

Every side gets the same passages. With an LLM, each uses its own framework's OpenAI client against a scripted loopback
server, so the clients' own time counts as ours.
"""

import argparse
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda
from langchain_openai import ChatOpenAI
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode
from llama_index.llms.openai_like import OpenAILike

from benchmarks.harness import paths
from benchmarks.harness.report import Table, bootstrap
from benchmarks.timing.latency import require, timed
from benchmarks.timing.scripted import DELAY, TWO_HOPS, scripted_server
from langchain_prostep import ProStepRunnable
from llama_index_prostep import ProStepQueryEngine
from prostep import Corpus, OpenAIChat, Passage, ProStep
from prostep.cli.common import positive


class Nodes(BaseRetriever):
    def __init__(self, corpus: Corpus) -> None:
        super().__init__()
        self._corpus = corpus

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        found = self._corpus(query_bundle.query_str)
        return [NodeWithScore(node=TextNode(id_=item.id, text=item.text)) for item in found]


def askers(ours: Any, llama: Any, lang: Any) -> list[Callable[[], dict[str, Any]]]:
    corpus = Corpus(paths.EXAMPLE_NOTES)
    core = ProStep(lambda query: [Passage(item.text, id=item.id) for item in corpus(query)], llm=ours)
    engine = ProStepQueryEngine.from_args(Nodes(corpus), llm=llama)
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
        return bootstrap(lambda sample: 100 * (np.median(times[sample] / core[sample]) - 1), repeats)

    return [f"{name}, {repeats} runs", f"{1000 * np.median(core):.0f}", *map(added, others)]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--repeats", type=positive, default=15, help="with an LLM; twice as many on the CPU profile")


def run(options: argparse.Namespace) -> Iterator[Table]:
    with scripted_server() as (url, _):
        clients = (
            OpenAIChat("scripted", base_url=url, api_key="none"),
            OpenAILike(model="scripted", api_base=url, api_key="none", is_chat_model=True),
            ChatOpenAI(model="scripted", base_url=url, api_key="none"),
        )
        with_llm = row(f"your LLM at {DELAY * 1000:.0f} ms a call", askers(*clients), options.repeats)
    on_cpu = row("CPU", askers(None, None, None), 2 * options.repeats)
    yield Table("added", ["profile", "`ProStep`, ms", "LlamaIndex adds, %", "LangChain adds, %"], [with_llm, on_cpu])
