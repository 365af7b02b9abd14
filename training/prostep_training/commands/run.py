"""`prostep-train run`: every stage, from a corpus to a policy and a verifier for it."""

import argparse
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from prostep.cli import ask, options
from prostep.engine.factory import find_policy, verifier_with
from prostep.errors import InputError
from prostep.evaluation.gold_passages import ids_of
from prostep.formats.questions import Question, read_questions
from prostep.models.local import registry
from prostep.reports.terminal import one_line
from prostep.results.result import passage_to_dict
from prostep.retrieval.corpus import Corpus
from prostep.storage.cache import digest
from prostep.storage.rows import read_rows
from prostep.storage.writing import write_rows
from prostep_training.commands import calibrate, dpo, label, misses, pairs, questions, rl, sample, sft, verifier
from prostep_training.data.feedback import FEW_MARKS, Feedback
from prostep_training.pipeline.dry_run import forecast
from prostep_training.pipeline.model_card import CARD, conclude
from prostep_training.pipeline.plan import FORMAT, NAMES, Plan, Stage, read_recipe
from prostep_training.pipeline.question_files import MIN_QUESTIONS, write_splits
from prostep_training.trainers.output_dir import check_free, staging_dir_of

STAGES = (questions, sft, sample, label, misses, verifier, calibrate, pairs, dpo, rl)

_RECORD = "run.json"


def register(commands: Any) -> None:
    """Add the `run` command and its flags."""
    parser = commands.add_parser("run", help="every stage, from a corpus to a policy and a verifier for it")
    parser.add_argument("--corpus", type=Path, help="a file or a folder; questions are written from it")
    parser.add_argument(
        "--retriever", metavar="MODULE:FUNCTION", help="your own search, in place of BM25 over --corpus"
    )
    parser.add_argument("--out", type=Path, required=True, help="a folder for the result; a stopped run resumes")
    parser.add_argument("--recipe", default="quick", help=f"{', '.join(NAMES)}, or a TOML file (default: quick)")
    parser.add_argument("--questions", type=Path, help="your own, with their answers")
    parser.add_argument(
        "--feedback",
        type=Path,
        nargs="+",
        default=[],
        metavar="FILE",
        help="results whose answers were verified or marked, and marks of `prostep review`",
    )
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--base", help="train a new policy on this T5 or causal chat model")
    start.add_argument("--policy", help="go on from this policy: cpu, an adapter folder, or hf:OWNER/NAME")
    options.add_model(parser, "as the teacher")
    parser.add_argument("--verifier", help="use this verifier, and train none")
    parser.add_argument(
        "--dry-run", action="store_true", help="tell what would be done and sent, and estimate time, memory and disk"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.set_defaults(command=run)


def run(arguments: argparse.Namespace) -> None:
    """Run each stage of the recipe that is not done yet, and print the result's model card."""
    if arguments.base_url and not arguments.model:
        raise InputError("--base-url needs --model")
    if "LOCAL_RANK" in os.environ and os.environ.get("WORLD_SIZE", "1") != "1":  # each would write the same files
        raise InputError(
            "run works in one process; start it without a launcher. To train on several GPUs, launch that stage's "
            "own command, which --dry-run prints"
        )
    plan, corpus = _plan(arguments)
    parsed = [_parse(stage) for stage in plan.stages]  # a mistake in the last table must not wait for the first stages
    if arguments.dry_run:
        print(*forecast(plan, parsed, corpus), sep="\n")
        return

    options.model(arguments)
    chosen = {name: getattr(arguments, name) for name in ("retriever", "base", "model", "verifier", "seed")}
    start = plan.given_policy and find_policy(plan.given_policy).version
    inputs = start, corpus and corpus.fingerprint, [vars(item) for item in plan.own]
    fed_back = (
        [plan.feedback.questions, [item.to_dict() for item in plan.feedback.labels]] if arguments.feedback else []
    )
    _claim(plan, digest(plan.recipe, chosen, *inputs, *fed_back))
    if corpus and not plan.file("corpus.jsonl").exists():
        write_rows(plan.file("corpus.jsonl"), map(passage_to_dict, corpus))
    if not plan.result.exists():
        for number, (stage, flags) in enumerate(zip(plan.stages, parsed, strict=True), 1):
            print(one_line(f"[{number}/{len(parsed)}] {stage.command}: {stage.out.name}"), file=sys.stderr)
            if stage.command != "questions" and not plan.file("test.jsonl").exists():
                write_splits(plan)
            # Once the next stage has begun on a file, no row of it may be done again.
            if not stage.out.exists() or (stage.grows and not any(map(_has_begun, plan.stages[number : number + 1]))):
                flags.command(flags)
            registry.clear()  # one GPU cannot hold this stage's models beside the next one's
        conclude(plan)
    print((plan.result / CARD).read_text(encoding="utf-8"), plan.result, sep="\n")


def _plan(arguments: argparse.Namespace) -> tuple[Plan, Corpus | None]:
    """Return the plan for the flags and its corpus, or raise `InputError` if they do not go with the recipe."""
    own = _own_questions(arguments.questions) if arguments.questions else []
    plan = Plan(read_recipe(arguments.recipe), arguments, own, Feedback.read(arguments.feedback))
    unfetched = arguments.dry_run and str(plan.given_policy).startswith("hf:")  # finding it would download its weights
    start = find_policy(plan.given_policy) if plan.given_policy and not unfetched else None
    if "rl" in plan.recipe and start and not start.is_causal:
        raise InputError(f"the recipe's [rl] needs a causal policy, and {plan.given_policy} is on {start.base}")
    if not plan.trains_policy and (arguments.base or arguments.verifier):
        raise InputError(
            "this recipe fits the bundled verifier and trains no policy, so it takes no --base or --verifier"
        )
    corpus = _corpus(plan)
    plan = replace(
        plan,
        plans_hops=bool(start and not start.is_causal),
        inherited=verifier_with(start.folder.absolute()) if start else None,
        passage_ids=ids_of(corpus) if corpus and own else frozenset(),
    )
    if not (plan.trains_policy or plan.calibrates):
        raise InputError(
            f"too few questions of {arguments.questions} stand alone and name one passage of --corpus in "
            "gold_ids, which near misses need. Leave --questions out, and they are written from the corpus"
        )
    if arguments.feedback and not (plan.trains_policy or plan.feedback.has_marks):
        raise InputError(
            f"a verifier learns only from people's marks, and needs {FEW_MARKS} good and {FEW_MARKS} bad ones"
        )
    return plan, corpus


def _has_begun(stage: Stage) -> bool:
    return stage.out.exists() or staging_dir_of(stage.out).exists()


class _StageParser(argparse.ArgumentParser):
    """A parser for a stage's flags, which blames the recipe for an error and does not exit."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"the recipe cannot be used: {message}")


def _parse(stage: Stage) -> argparse.Namespace:
    parser = _StageParser()
    commands = parser.add_subparsers()
    for module in (*STAGES, ask):
        module.register(commands)
    flags = parser.parse_args(stage.words)
    flags.may_give_up = True  # for `ask`, which on its own never does
    return flags


def _own_questions(path: Path) -> list[Question]:
    found = read_questions(path)
    if bare := next((question for question in found if not question.has_gold), None):
        raise InputError(f"{path}: training needs answers, and there is none for {bare.text!r}")
    if len(found) < MIN_QUESTIONS:
        raise InputError(f"{path} has {len(found)} questions, and a run needs at least {MIN_QUESTIONS}")
    return found


def _corpus(plan: Plan) -> Corpus | None:
    flags = plan.flags
    if flags.corpus:
        return Corpus(flags.corpus, skip=[path for path in (flags.out, flags.questions, *flags.feedback) if path])
    if not flags.retriever:
        raise InputError("give --corpus, or --retriever with --questions")
    if plan.writes_questions:
        raise InputError("questions are written from --corpus; without one, give --questions and a --policy to tune")
    return None


def _claim(plan: Plan, settings: str) -> None:
    """Record the run in a new folder, or check that the folder's record is of this run."""
    record = plan.file(_RECORD)
    if not record.exists():
        check_free(plan.flags.out)
        write_rows(record, [{"format": FORMAT, "settings": settings, "recipe": plan.recipe}])
    elif [row.get("settings") for row in read_rows(record)] != [settings]:
        raise InputError(f"{plan.flags.out} holds a run with other settings or other input; choose another --out")
