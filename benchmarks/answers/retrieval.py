"""What the retriever is worth: `tree` on the CPU profile over BM25, dense and hybrid retrieval."""

import argparse
from pathlib import Path
from typing import get_args

from answers import SETS, ask, dev_files
from report import mean, table

from prostep.formats.questions import read_questions
from prostep.retrieval.corpus import Corpus, RetrievalMode


def scores(retrieval: RetrievalMode, name: str, arguments: argparse.Namespace) -> list[float]:
    out = arguments.out / retrieval / f"{name}.jsonl"
    return [item.f1 for item in ask(*dev_files(arguments.data, name), out, arguments.limit, ["--retrieval", retrieval])]


def recalls(retrieval: RetrievalMode, name: str, arguments: argparse.Namespace) -> list[float]:
    """The share of each question's gold passages that one search for the question finds."""
    questions, path = dev_files(arguments.data, name)
    corpus = Corpus(path, retrieval=retrieval)
    found = ((set(item.gold_ids), {passage.id for passage in corpus(item.text)}) for item in read_questions(questions))
    return [100 * len(gold & ids) / len(gold) for gold, ids in found]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds qa/NAME/dev")
    parser.add_argument("--limit", type=int, default=60, help="questions from each set, for F1")
    parser.add_argument("--out", type=Path, default=Path("runs/retrieval"))
    arguments = parser.parse_args()
    for title, measure in (("F1", scores), ("recall of one search", recalls)):
        runs = {kind: [measure(kind, name, arguments) for name in SETS] for kind in get_args(RetrievalMode)}
        for kind in ("dense", "hybrid"):
            pairs = zip(runs[kind], runs["bm25"], strict=True)
            runs[f"{kind} − bm25"] = [[a - b for a, b in zip(*pair, strict=True)] for pair in pairs]
        rows = ([kind, *map(mean, sets), mean([x for values in sets for x in values])] for kind, sets in runs.items())
        table([title, *SETS, "all"], rows)
