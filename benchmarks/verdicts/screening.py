"""What `StepVerifierPostprocessor` keeps of ten retrieved passages, beside a cross-encoder that keeps as many.

A bridge is a gold passage that does not hold the answer. A run that was stopped resumes.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from answers import SETS, dev_files
from llama_index.core.postprocessor import SentenceTransformerRerank
from llama_index.core.schema import NodeWithScore, TextNode
from report import bootstrap, share, table

from llama_index_prostep import StepVerifierPostprocessor
from prostep import Corpus
from prostep.formats.questions import Question, read_questions
from prostep.jobs.journal import journal
from prostep.models.local.registry import RANKER
from prostep.storage.rows import read_rows
from prostep.text.words import contains_phrase

RETRIEVED = 10
KINDS = {"gold": ("answer", "bridge"), "of those, bridges": ("bridge",), "others": ("other",)}

Passages = list[dict[str, Any]]


def kind(question: Question, node: NodeWithScore) -> str:
    if node.node_id not in question.gold_ids:
        return "other"
    return "answer" if any(contains_phrase(node.text, answer) for answer in question.answers) else "bridge"


def screen(data: Path, name: str, count: int, out: Path) -> Iterator[Passages]:
    """For each question, its passages in the cross-encoder's order."""
    path, passages = dev_files(data, name)
    questions, corpus = read_questions(path)[:count], Corpus(passages, k=RETRIEVED)
    ours, reranker = StepVerifierPostprocessor(verifier="cpu"), SentenceTransformerRerank(RETRIEVED, RANKER)
    with journal(out, [item.text for item in questions], corpus.fingerprint) as rows:
        for position in rows.todo:
            question = questions[position]
            nodes = [
                NodeWithScore(node=TextNode(id_=item.id, text=item.text, metadata={"title": item.title}))
                for item in corpus(question.text)
            ]
            kept = {node.node_id for node in ours.postprocess_nodes(nodes, query_str=question.text)}
            ranked = reranker.postprocess_nodes(nodes, query_str=question.text)
            found = [{"kind": kind(question, node), "ours": node.node_id in kept} for node in ranked]
            rows.add(position, {"format": 1, "passages": found})
    for row in read_rows(out):
        found = row.get("passages")
        yield [item | {"reranker": n < sum(one["ours"] for one in found)} for n, item in enumerate(found)]


def kept(questions: list[Passages], by: str, kinds: tuple[str, ...]) -> list[bool]:
    return [item[by] for passages in questions for item in passages if item["kind"] in kinds]


def lead(questions: list[Passages], kinds: tuple[str, ...]) -> str:
    """In points, with questions resampled."""
    gain = np.array([sum(kept([one], "ours", kinds)) - sum(kept([one], "reranker", kinds)) for one in questions])
    count = np.array([len(kept([one], "ours", kinds)) for one in questions])
    return bootstrap(lambda sample: 100 * gain[sample].sum() / count[sample].sum(), len(questions))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds qa/")
    parser.add_argument("--limit", type=int, default=200, help="questions in all")
    parser.add_argument("--out", type=Path, default=Path("runs/screening"))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    counts = {name: len(range(n, arguments.limit, len(SETS))) for n, name in enumerate(SETS)}
    sets = {name: list(screen(arguments.data, name, n, arguments.out / f"{name}.jsonl")) for name, n in counts.items()}
    every = [passages for questions in sets.values() for passages in questions]
    lines = [
        *([by, *(share(kept(every, by, kinds)) for kinds in KINDS.values())] for by in ("ours", "reranker")),
        ["difference", *(lead(every, kinds) for kinds in KINDS.values())],
        *([f"ours, {name}", *(share(kept(one, "ours", k)) for k in KINDS.values())] for name, one in sets.items()),
    ]
    table(["kept", *KINDS], lines)
    print(f"Both keep {np.mean([sum(item['ours'] for item in one) for one in every]):.1f} passages a question.")
