"""Whether each adapter that `causal` trained changes the steps that are written, in each of the three front ends."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode

from benchmarks.harness.report import Table
from langchain_prostep import ProStepRunnable
from llama_index_prostep import ProStepQueryEngine
from prostep import Budget, Corpus, ProStep
from prostep.cli.common import positive
from prostep.engine.factory import find_policy
from prostep.formats.questions import read_questions

Written = list[tuple[str | None, ...]]
FRONTS = ("`ProStep`", "LlamaIndex", "LangChain")
STARTS = {"sft": "the bare base", "dpo": "sft", "rl": "sft"}


class Nodes(BaseRetriever):
    def __init__(self, corpus: Corpus) -> None:
        super().__init__()
        self._corpus = corpus

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        found = self._corpus(query_bundle.query_str)
        return [NodeWithScore(node=TextNode(id_=p.id, text=p.text, metadata={"title": p.title})) for p in found]


def written(policy: str, corpus: Corpus, questions: list[str], calls: int) -> list[list[Written]]:
    """Return the text of the steps, for each front end and question."""
    settings = {"policy": policy, "strategy": "greedy", "budget": Budget(model_calls=calls)}
    documents = RunnableLambda(lambda q: [Document(p.text, id=p.id, metadata={"title": p.title}) for p in corpus(q)])
    core, chain = ProStep(corpus, **settings), ProStepRunnable(retriever=documents, **settings)
    engine = ProStepQueryEngine.from_args(Nodes(corpus), **settings)
    fronts = (
        lambda question: core.ask(question).to_dict(),
        lambda question: engine.query(question).metadata["prostep"],
        lambda question: chain.invoke(question)["prostep"],
    )
    keys = ("thought", "search", "answer")
    return [[[tuple(map(step.get, keys)) for step in ask(text)["steps"]] for text in questions] for ask in fronts]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--questions", type=Path, required=True, help="the folder that build_questions.py wrote")
    parser.add_argument("--run", type=Path, required=True, help="the folder that `causal` wrote")
    parser.add_argument("--adapters", nargs="+", choices=STARTS, default=list(STARTS))
    parser.add_argument("--limit", type=positive, default=6, help="held-out questions (%(default)s)")
    parser.add_argument("--calls", type=positive, default=2, help="model calls a question (%(default)s)")


def run(options: argparse.Namespace) -> Iterator[Table]:
    corpus = Corpus(options.questions / "workplace.corpus.jsonl", k=2)
    questions = [item.text for item in read_questions(options.run / "dpo.test.jsonl")[: options.limit]]
    policies = {name: str(options.run / name) for name in STARTS}
    policies["the bare base"] = f"hf:{find_policy(policies['sft']).base}"
    compared, rows = {name: STARTS[name] for name in options.adapters}, []
    runs = {name: written(policies[name], corpus, questions, options.calls) for name in {*compared, *compared.values()}}
    for name, start in compared.items():
        fronts = zip(runs[name], runs[start], strict=True)
        changed = [sum(new != old for new, old in zip(*front, strict=True)) for front in fronts]
        rows.append([f"`{name}`", f"`{start}`" if start in STARTS else start, *changed])
    yield Table("changed", [f"adapter, {len(questions)} questions", "against", *FRONTS], rows)
