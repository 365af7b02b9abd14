"""`prostep-train sample`: trajectories of a policy, unjudged, for a verifier to learn from."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from prostep.cli import options
from prostep.cli.common import positive
from prostep.engine.engine import CONCURRENCY
from prostep.engine.factory import make_policy
from prostep.engine.question_run import EngineConfig, QuestionRun
from prostep.formats.questions import Question, read_questions
from prostep.formats.trajectories import trajectory_to_dict
from prostep.jobs.failures import Failure, search_failure
from prostep.jobs.work import Work
from prostep.models.chat.retry import PromptError
from prostep.runtime.callables import Function
from prostep.runtime.drivers import Job
from prostep.runtime.run import finished
from prostep.runtime.tasks import Task
from prostep.schema.budget import Budget
from prostep.schema.options import Retriever
from prostep.schema.steps import Trajectory
from prostep.search import Strategy
from prostep.search.nodes import Node
from prostep.search.requests import Outcome, Search, Settings
from prostep.search.rollouts import roll_out
from prostep_training.commands.question_jobs import complete_rows

FORMAT = 1


def register(commands: Any) -> None:
    """Add the `sample` command and its flags."""
    parser = commands.add_parser("sample", help="sample a policy's trajectories")
    parser.add_argument("questions", type=Path)
    options.add_retriever(parser)
    parser.add_argument("--out", type=Path, required=True, help="one line a question; a stopped run resumes")
    options.add_model(parser, "as the policy")
    options.add_adapter(parser, "policy")
    parser.add_argument("--samples", type=positive, default=2, help="trajectories a question; the first is greedy")
    parser.add_argument("--withhold", type=float, default=0.15, help="share of questions that lose a gold passage")
    parser.add_argument("--concurrency", type=positive, default=CONCURRENCY, help="questions in flight at once")
    parser.add_argument("--limit", type=positive, help="use only the first N questions")
    parser.add_argument("--seed", type=int, default=0)
    options.add_ray(parser)
    parser.set_defaults(command=sample)


def sample(arguments: argparse.Namespace) -> None:
    """Sample trajectories for each question that has none in `--out` yet."""
    questions = read_questions(arguments.questions)
    inputs = [vars(item) for item in questions]
    tally = complete_rows(_prepare, arguments, questions, arguments.out, inputs)
    print(f"{arguments.out}: {tally.wanted - tally.kept} questions sampled", file=sys.stderr)


def _prepare(arguments: argparse.Namespace) -> Work:
    retriever, corpus = options.retriever(arguments, arguments.questions, arguments.out)
    policy = make_policy(
        options.policy(arguments), options.model(arguments), plain=False, style="short", instructions=""
    )
    strategy = Strategy(partial(_sampled, count=arguments.samples), judged=False)
    budget = Budget(model_calls=48 * arguments.samples, retrievals=12 * arguments.samples)
    method = EngineConfig(strategy, policy, None, Settings(seed=arguments.seed), budget)

    def job_for(question: Question) -> Job:
        withheld = Random(f"{arguments.seed} {question.text}").random() < arguments.withhold
        search = without_last_gold(retriever, question) if withheld else retriever
        run = QuestionRun(method, Trajectory(question.text), Function(search, is_model=False))

        def task() -> Task[dict[str, Any]]:
            try:
                failure = search_failure((yield from run.answer()), policy.name)
            except PromptError as refusal:  # of this question alone, so the others go on
                failure = Failure(str(refusal))
            return _row(question, run.root) | ({"failure": vars(failure)} if failure else {})

        return Job(task(), run.meter)

    settings = policy.name, corpus, arguments.samples, arguments.withhold, arguments.seed
    return Work(settings, lambda questions: finished(map(job_for, questions), arguments.concurrency))


def without_last_gold(retriever: Callable[[str], Any], question: Question) -> Retriever:
    """Return a retriever that hides a gold passage. That is when a policy guesses, and a verifier must object."""
    hidden = question.gold_ids[-1:]
    return lambda query: [item for item in retriever(query) if getattr(item, "id", None) not in hidden]


def _sampled(root: Node, settings: Settings, count: int) -> Search[Outcome]:
    answers = yield from roll_out(root, settings, count, judged=False)
    return Outcome(next(iter(answers), None), "answered")


def _row(question: Question, root: Node) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "id": question.id,
        "question": question.text,
        "golden_answers": question.answers,
        "metadata": question.metadata,
        "trajectories": [trajectory_to_dict(node.trajectory) for node in root.descendants() if not node.children],
    }
