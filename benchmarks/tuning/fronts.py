"""Whether each adapter that causal.py trained changes the steps that are written, in each of the three front ends."""

import argparse
from pathlib import Path

from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode
from report import share, table

from langchain_prostep import ProStepRunnable
from llama_index_prostep import ProStepQueryEngine
from prostep import Budget, Corpus, ProStep
from prostep.engine.factory import find_policy
from prostep.formats.questions import read_questions

Written = list[tuple[str | None, ...]]
FRONTS = ("`ProStep`", "LlamaIndex", "LangChain")
STARTS = {"sft": "the base", "dpo": "sft", "rl": "sft"}


class Nodes(BaseRetriever):
    def __init__(self, corpus: Corpus) -> None:
        super().__init__()
        self._corpus = corpus

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        found = self._corpus(query_bundle.query_str)
        return [NodeWithScore(node=TextNode(id_=p.id, text=p.text, metadata={"title": p.title})) for p in found]


def written(policy: str, corpus: Corpus, questions: list[str], calls: int) -> list[list[Written]]:
    """For each front end and question, the text of the steps."""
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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path, help="the folder that training/scripts/build_questions.py wrote")
    parser.add_argument("--adapters", nargs="+", choices=STARTS, default=list(STARTS))
    parser.add_argument("--run", type=Path, default=Path("runs/causal"), help="the --out of causal.py")
    parser.add_argument("--limit", type=int, default=6, help="held-out questions")
    parser.add_argument("--calls", type=int, default=2, help="model calls a question")
    arguments, rows = parser.parse_args(), []
    corpus = Corpus(arguments.questions / "workplace.corpus.jsonl", k=2)
    questions = [item.text for item in read_questions(arguments.run / "dpo.test.jsonl")[: arguments.limit]]
    policies = {name: str(arguments.run / name) for name in STARTS}
    policies["the base"] = f"hf:{find_policy(policies['sft']).base}"
    compared = {name: STARTS[name] for name in arguments.adapters}
    runs = {
        name: written(policies[name], corpus, questions, arguments.calls) for name in {*compared, *compared.values()}
    }
    for name, start in compared.items():
        fronts = zip(runs[name], runs[start], strict=True)
        changed = [share([new != old for new, old in zip(*front, strict=True)]) for front in fronts]
        rows.append([name, start, *changed, share([a == b == c for a, b, c in zip(*runs[name], strict=True)])])
    table(["adapter", "against", *(f"changed in {front}" for front in FRONTS), "the same in all three"], rows)
