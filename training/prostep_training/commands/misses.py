"""`prostep-train misses`: labelled steps from a corpus's own passages, with no policy and no teacher."""

import argparse
import sys
from collections import Counter
from itertools import chain
from pathlib import Path
from random import Random
from typing import Any

from prostep.cli import options
from prostep.cli.common import positive
from prostep.errors import InputError
from prostep.evidence.reader import Reader
from prostep.formats.labels import LabelledStep
from prostep.formats.questions import Question, read_questions
from prostep.jobs.progress import in_order
from prostep.models.local import registry
from prostep.reports.terminal import one_line
from prostep.retrieval.session import RetrievalSession
from prostep.runtime.callables import Function
from prostep.runtime.run import run_all
from prostep.runtime.tasks import Task
from prostep.search.requests import Retrieve
from prostep.storage.writing import write_rows
from prostep_training.data.corpus_misses import CorpusMisses
from prostep_training.trainers.output_dir import check_new


def register(commands: Any) -> None:
    """Add the `misses` command and its flags."""
    parser = commands.add_parser("misses", help="label right answers and near misses from a corpus's own passages")
    parser.add_argument("questions", type=Path, help="with their answers and gold_ids, as `questions` writes them")
    options.add_retriever(parser)
    parser.add_argument("--out", type=Path, required=True, help="one label a line")
    parser.add_argument("--limit", type=positive, help="use only the first N questions")
    parser.add_argument("--seed", type=int, default=0)
    parser.set_defaults(command=misses)


def misses(arguments: argparse.Namespace) -> None:
    """Write the labels of each question of one hop whose gold passage a search finds."""
    check_new(arguments.out)
    questions = read_questions(arguments.questions)[: arguments.limit]
    retriever = Function(options.retriever(arguments, arguments.questions, arguments.out)[0], is_model=False)
    reader = Reader(registry.t5(), registry.ranker())

    def labelled(question: Question) -> Task[list[LabelledStep]]:
        found = yield from RetrievalSession(retriever).search(Retrieve(question.text))
        return (yield from CorpusMisses(question, found, reader, Random(f"{arguments.seed} {question.text}")).labels())

    labels = list(chain.from_iterable(in_order(run_all(map(labelled, questions)), len(questions))))
    counts = Counter(label.good for label in labels)
    if not labels:
        raise InputError(
            f"no question of {arguments.questions} gave a label. One counts if it has one id in gold_ids, and a search "
            "for it finds that passage"
        )
    write_rows(arguments.out, (label.to_dict() for label in labels))
    print(one_line(f"{arguments.out}: {counts[True]} good, {counts[False]} bad"), file=sys.stderr)
