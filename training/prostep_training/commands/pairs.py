"""`prostep-train pairs`: search each question's tree of steps, and keep the siblings of which one is clearly better."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from prostep.cli import options
from prostep.cli.common import positive
from prostep.engine.factory import find_policy, make_policy, make_verifier
from prostep.errors import InputError
from prostep.formats.questions import Question, read_questions
from prostep.jobs.failures import Failure, stored_failure
from prostep.jobs.work import Work
from prostep.models.adapters import Adapter
from prostep.reports.terminal import one_line
from prostep.runtime.run import finished
from prostep.search.mcts import ValueSearch
from prostep.search.requests import Settings
from prostep.storage.rows import Row, read_rows
from prostep.storage.writing import write_rows
from prostep_training.commands.options import add_parts
from prostep_training.commands.question_jobs import complete_rows
from prostep_training.data.pair_mining import mine
from prostep_training.data.preference_pairs import FORMAT, PARTS, RULES, Sibling, preferred
from prostep_training.trainers.output_dir import check_new

_DEPTH = 8
"""The paper's 7 steps of the policy, after the search for the question itself."""


def register(commands: Any) -> None:
    """Add the `pairs` command and its flags."""
    parser = commands.add_parser("pairs", help="mine step pairs by value tree search")
    parser.add_argument("questions", type=Path, help="with their answers")
    options.add_retriever(parser)
    parser.add_argument("--out", type=Path, required=True, help="one pair a line, in TRL's preference format")
    parser.add_argument("--trees", type=Path, help="keeps the search, to resume it or to try another --rule on it")
    options.add_model(parser, "as the verifier")
    options.add_adapter(parser, "policy")
    options.add_adapter(parser, "verifier")
    add_parts(parser)
    parser.add_argument("--rule", choices=RULES, default="verified", help="which siblings make a pair")
    parser.add_argument("--iterations", type=positive, default=ValueSearch.iterations, help="default: %(default)s")
    parser.add_argument("--concurrency", type=positive, default=16, help="questions in flight at once")
    parser.add_argument("--limit", type=positive, help="use only the first N questions")
    parser.add_argument("--seed", type=int, default=0)
    options.add_ray(parser)
    parser.set_defaults(command=pairs)


def pairs(arguments: argparse.Namespace) -> None:
    """Search the questions that have no tree yet, and write the pairs that `--rule` finds in the trees."""
    check_new(arguments.out)
    trees = _trees(arguments)
    if trees.resolve() == arguments.out.resolve():
        raise InputError("--trees and --out must be two files")
    adapter = find_policy(arguments.policy or "cpu")
    wanted = _search(arguments, trees)
    rows = [row for row in read_rows(trees) if row.get("job")["row"] < wanted]
    steps, unjudged = (sum(row.get(name) for row in rows) for name in ("steps", "unjudged"))
    found = [pair for row in rows for pair in _pairs(row, arguments.rule, adapter) if pair["part"] in arguments.parts]
    if not found:
        raise InputError(
            f"no pairs were found in the {steps} steps tried for {len(rows)} questions: a pair needs two different "
            "steps, of which one leads to a better answer. Give more questions, or first warm the policy up with `sft`"
        )
    write_rows(arguments.out, found)
    doubt = f"; {unjudged} of them could not be judged" if unjudged else ""
    print(
        one_line(f"{arguments.out}: {len(found)} pairs from {len(rows)} questions and {steps} steps{doubt}"),
        file=sys.stderr,
    )


def _search(arguments: argparse.Namespace, trees: Path) -> int:
    """Fill the trees file, and return the number of questions that were asked for."""
    questions = read_questions(arguments.questions)
    if bare := next((question for question in questions[: arguments.limit] if not question.has_gold), None):
        raise InputError(f"{arguments.questions}: pairs need answers, and there is none for {bare.text!r}")
    inputs = [(item.id, item.text, item.answers, *item.history) for item in questions]
    return complete_rows(_prepare, arguments, questions, trees, inputs, _failure).wanted


def _prepare(arguments: argparse.Namespace) -> Work:
    retriever, corpus = options.retriever(arguments, arguments.questions, arguments.out, _trees(arguments))
    policy = make_policy(options.policy(arguments), None, plain=False, style="short", instructions="")
    verifier = make_verifier(arguments.verifier, options.model(arguments), "auto")
    search, settings = ValueSearch(iterations=arguments.iterations), Settings(_DEPTH, seed=arguments.seed)

    def rows(questions: Sequence[Question]) -> Iterator[tuple[int, dict[str, Any]]]:
        jobs = (
            mine(question, policy, verifier, retriever, search, settings, arguments.parts) for question in questions
        )
        return finished(jobs, arguments.concurrency)

    fewer = [] if arguments.parts == PARTS else [arguments.parts]
    return Work((policy.name, verifier.name, corpus, vars(search), vars(settings), *fewer), rows)


def _trees(arguments: argparse.Namespace) -> Path:
    return Path(arguments.trees or arguments.out.with_suffix(".trees.jsonl"))


def _failure(tree: dict[str, Any]) -> Failure | None:
    """Return why a tree should be searched again.

    An earlier release stored no `failure`, so one of its trees is searched again if most steps are unjudged.
    """
    if "failure" not in tree and 2 * tree["unjudged"] >= tree["steps"]:
        return Failure("the verifier could not judge most steps")
    return stored_failure(tree)


def _pairs(tree: Row, rule: str, policy: Adapter) -> Iterator[dict[str, Any]]:
    """Yield the rows of the pairs that a rule finds in one stored tree."""
    tree.check_format(FORMAT)
    for fork in tree.get("forks"):
        for pair in preferred([Sibling(**sibling) for sibling in fork["siblings"]], rule):
            sides = dict(zip(("chosen", "rejected"), pair, strict=True))
            yield {
                "format": FORMAT,
                "prompt": fork["prompt"],
                **{side: sibling.text for side, sibling in sides.items()},
                "part": fork.get("part", "planner"),
                "question_id": tree.get("question_id"),
                "step_level": fork["step_level"],
                "source": rule,
                **{key: policy.manifest[key] for key in ("base", "step_format")},
                **{f"{side}_{k}": v for side, item in sides.items() for k, v in vars(item).items() if k != "text"},
            }
