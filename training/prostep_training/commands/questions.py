"""`prostep-train questions`: questions as people ask them, with answers and gold passages, from a corpus alone."""

import argparse
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Any

from prostep.cli import options
from prostep.cli.common import positive
from prostep.errors import InputError, UnreachableError
from prostep.jobs.run import run_job
from prostep.jobs.work import Work
from prostep.reports.terminal import one_line
from prostep.retrieval.corpus import Corpus
from prostep.retrieval.session import RetrievalSession
from prostep.runtime.callables import Function
from prostep.runtime.run import run_all
from prostep.runtime.tasks import Task, Unreachable
from prostep.storage.rows import read_rows
from prostep.storage.writing import write_rows
from prostep.text.words import normalize
from prostep_training.data.demonstrations import FORMAT
from prostep_training.data.question_drafts import Drafter
from prostep_training.data.question_writers import ChatAuthor, LocalAuthor
from prostep_training.trainers.output_dir import check_new

_VERSION = 2
"""Of the drafting. A stopped run whose drafts have another form is refused, and not mixed in."""


def register(commands: Any) -> None:
    """Add the `questions` command and its flags."""
    parser = commands.add_parser("questions", help="write questions and answers for a corpus")
    parser.add_argument("--corpus", type=Path, required=True, help="a file or a folder")
    parser.add_argument("--retriever", metavar="MODULE:FUNCTION", help="your own search of that corpus")
    parser.add_argument("--out", type=Path, required=True, help="one question a line; a stopped run resumes")
    options.add_model(parser, "to write them in place of the CPU model")
    parser.add_argument("--limit", type=positive, default=200, help="passages to write from (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0)
    parser.set_defaults(command=questions)


def questions(arguments: argparse.Namespace) -> None:
    """Draft questions from a sample of passages, and write the distinct ones to `--out`."""
    check_new(arguments.out)
    drafts = arguments.out.with_name(f".{arguments.out.name}.partial.jsonl")
    llm, corpus = options.model(arguments), Corpus(arguments.corpus, skip=[arguments.out])
    retriever = Function(options.own_retriever(arguments.retriever) if arguments.retriever else corpus, is_model=False)
    author = ChatAuthor(llm) if llm else LocalAuthor()
    order = Random(arguments.seed).sample(range(len(corpus)), len(corpus))[: arguments.limit]
    picked = set(order)
    passages = {number: passage for number, passage in enumerate(corpus) if number in picked}
    down: list[Unreachable] = []

    def drafted(number: int) -> Task[dict[str, Any] | None]:
        own = ChatAuthor(llm) if llm else author  # it counts the failed calls of this passage alone
        drafter = Drafter(own, RetrievalSession(retriever), Random(f"{arguments.seed} {number}"))
        try:
            row = {"format": FORMAT, "questions": (yield from drafter.questions(passages[number]))}
        except Unreachable as failure:
            down.append(failure)
            return None
        return row | ({"failure": vars(own.failure)} if own.failure else {})

    def rows(numbers: Sequence[int]) -> Iterator[tuple[int, dict[str, Any]]]:
        tasks = (drafted(number) for number in numbers if not down)  # calls in flight finish, and are kept
        yield from ((at, row) for at, row in run_all(tasks) if row)
        if down:
            raise UnreachableError(str(down[0]))

    work = Work((author.name, _VERSION, corpus.fingerprint, arguments.retriever, arguments.seed), rows)
    run_job(work, order, drafts, inputs=order, may_give_up=True).check()
    found = _distinct([row for draft in read_rows(drafts) for row in draft.get("questions")])
    if not found:
        raise InputError(
            f"no question could be written from {len(order)} passages of {arguments.corpus}: the corpus is too small, "
            "or has too few names, numbers and dates to ask about"
        )
    write_rows(arguments.out, found)
    drafts.unlink()
    kinds = ", ".join(
        f"{count} {kind}" for kind, count in Counter(row["metadata"]["kind"] for row in found).most_common()
    )
    print(one_line(f"{arguments.out}: {len(found)} questions: {kinds}"), file=sys.stderr)


def _distinct(rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return one row for each question. One that was given two different values is dropped."""
    alike = defaultdict[str, list[dict[str, Any]]](list)
    for row in rows:
        alike[normalize(row["question"])].append(row)
    return [same[0] for same in alike.values() if len({row["golden_answers"][0] for row in same if "hops" in row}) < 2]
