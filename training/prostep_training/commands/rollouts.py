"""`prostep-train rollouts`: a T5 planner's own moves on your questions, to be corrected and given to `sft`."""

import argparse
import sys
from pathlib import Path
from typing import Any

from prostep.cli import options
from prostep.cli.common import positive
from prostep.engine.engine import CONCURRENCY
from prostep.engine.factory import make_policy
from prostep.engine.question_run import EngineConfig, QuestionRun
from prostep.errors import InputError
from prostep.formats.questions import Question, read_questions
from prostep.jobs.failures import search_failure
from prostep.jobs.work import Work
from prostep.policies.planner import PlannerPolicy
from prostep.runtime.callables import Function
from prostep.runtime.drivers import Job
from prostep.runtime.run import finished
from prostep.runtime.tasks import Task
from prostep.schema.budget import Budget
from prostep.schema.steps import Trajectory
from prostep.search import STRATEGIES
from prostep.search.requests import Settings
from prostep_training.commands.question_jobs import complete_rows
from prostep_training.data.rollouts import Recorder

_UNHURRIED = Budget(seconds=3600)


def register(commands: Any) -> None:
    """Add the `rollouts` command and its flags."""
    parser = commands.add_parser("rollouts", help="write down a T5 planner's moves, to correct them")
    parser.add_argument("questions", type=Path)
    options.add_retriever(parser)
    parser.add_argument("--out", type=Path, required=True, help="one line a question; a stopped run resumes")
    options.add_adapter(parser, "policy")
    parser.add_argument("--concurrency", type=positive, default=CONCURRENCY, help="questions in flight at once")
    parser.add_argument("--limit", type=positive, help="use only the first N questions")
    options.add_ray(parser)
    parser.set_defaults(command=rollouts)


def rollouts(arguments: argparse.Namespace) -> None:
    """Follow the planner's first choices for each question that has no row in `--out` yet."""
    questions = read_questions(arguments.questions)
    inputs = [(item.id, item.text, *item.history) for item in questions]
    tally = complete_rows(_prepare, arguments, questions, arguments.out, inputs)
    print(f"{arguments.out}: {tally.wanted - tally.kept} rollouts", file=sys.stderr)


def _prepare(arguments: argparse.Namespace) -> Work:
    retriever, corpus = options.retriever(arguments, arguments.questions, arguments.out)
    policy = make_policy(arguments.policy, None, plain=False, style="short", instructions="")
    if not isinstance(policy, PlannerPolicy):
        raise InputError(f"{arguments.policy} is a causal policy, and has no planner; `sample` writes down its steps")

    def job_for(question: Question) -> Job:
        start = Trajectory(question.text, history=question.history)
        recorder = Recorder(policy, start)
        method = EngineConfig(STRATEGIES["greedy"], recorder, None, Settings(), _UNHURRIED)
        run = QuestionRun(method, start, Function(retriever, is_model=False))

        def task() -> Task[dict[str, Any]]:
            result = yield from run.answer()
            failure = search_failure(result, policy.name)
            row = recorder.rollout.to_dict() | {"id": question.id, "best_guess": result.best_guess}
            return row | ({"failure": vars(failure)} if failure else {})

        return Job(task(), run.meter)

    return Work((policy.name, corpus), lambda questions: finished(map(job_for, questions), arguments.concurrency))
