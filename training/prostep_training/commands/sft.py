"""`prostep-train sft`: train a policy to take the steps of demonstrations."""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from prostep.cli import options
from prostep.cli.common import positive
from prostep.engine.factory import find_policy
from prostep.errors import InputError, needs_extra
from prostep.evidence.prompt_text import CONTEXT_CHARS
from prostep.formats.questions import Question, question_with_history
from prostep.formats.trajectories import prefixes
from prostep.models.adapters import BASE, Adapter
from prostep.policies.causal import SYSTEM, TextForm
from prostep.retrieval.session import RetrievalSession
from prostep.runtime.callables import Function
from prostep.runtime.run import run_one
from prostep.schema.options import Retriever
from prostep.schema.steps import Trajectory
from prostep.search.requests import Retrieve
from prostep.storage.cache import digest
from prostep.storage.rows import Row, read_rows
from prostep.storage.text_files import read_text
from prostep_training.commands.options import add_parts, add_training_flags, amount
from prostep_training.data.demonstrations import Demonstration, Example
from prostep_training.data.lessons import Lessons, plan_for, rehearsed
from prostep_training.data.rollouts import Rollout
from prostep_training.trainers.config import TrainingConfig
from prostep_training.trainers.manifest import write_policy_manifest
from prostep_training.trainers.output_dir import check_free, staging_dir

_CAUSAL: dict[str, Any] = {"learning_rate": 2e-4, "rank": 16, "batch_size": 8}


def register(commands: Any) -> None:
    """Add the `sft` command and its flags."""
    parser = commands.add_parser("sft", help="train a policy on demonstrations")
    parser.add_argument("demonstrations", type=Path, nargs="+", help="questions with hops, moves or gold data")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--base", default=BASE, help="a T5 model, or a causal chat model (default: %(default)s)")
    start.add_argument("--policy", help="go on from this policy: cpu, an adapter folder, or hf:OWNER/NAME")
    add_training_flags(parser)
    add_parts(parser)
    parser.add_argument("--limit", type=positive, help="use only the first N demonstrations")
    parser.add_argument(
        "--rehearse", type=amount, default=0, help="for a T5 policy: bundled demonstrations to add for each of yours"
    )
    options.add_retriever(parser, required=False)
    parser.add_argument("--system-prompt", type=Path, help="a file with the system prompt of a new causal policy")
    parser.add_argument(
        "--room", type=positive, default=CONTEXT_CHARS, help="the characters of passages in its prompts"
    )
    parser.set_defaults(command=train)


def train(arguments: argparse.Namespace) -> None:
    """Fine-tune a policy on the demonstrations, and write its adapter to `--out`."""
    check_free(arguments.out)
    rows = [row for path in arguments.demonstrations for row in read_rows(path)][: arguments.limit]
    shown = [_shown(row) for row in rows if row.fields.keys().isdisjoint(("steps", "moves"))]
    corrected = [Rollout.from_row(row) for row in rows if "moves" in row.fields]
    start = find_policy(arguments.policy) if arguments.policy else None
    base = start.base if start else arguments.base
    with needs_extra("train"):
        from prostep.models.local.loading import is_encoder_decoder, load_tokenizer
        from prostep_training.trainers import causal, t5_policy

    form = None if is_encoder_decoder(base) else _form(start, arguments)
    recorded = [row for row in rows if "steps" in row.fields]
    if form and corrected:
        raise InputError("rows with 'moves' are for a T5 planner; a causal policy learns from 'hops' or 'steps'")
    if form:
        plans = [plan for _, plan in shown if plan and plan.finish not in ("quote", "decline")]
        lessons = Lessons(_in_text_form([*_replayed(plans, arguments), *_taken(recorded)], form))
    elif recorded:
        raise recorded[0].error("a T5 planner learns from 'hops'; rows with 'steps' are for a causal --base")
    else:
        lessons = _lessons(shown, corrected, arguments)
    if not (lessons.plans or (start and any(lessons.counts.values()))):
        raise InputError(f"{arguments.demonstrations[0]} holds no demonstrations")

    counts = ", ".join(f"{count} for the {part}" for part, count in lessons.counts.items() if count)
    print(f"{len(rows)} demonstrations, {len(lessons.plans)} steps" if form else f"Examples: {counts}", file=sys.stderr)
    config = TrainingConfig.from_flags(arguments, base, **(_CAUSAL if form else {}))
    data = {"examples": sum(lessons.counts.values()), "hash": digest(asdict(lessons))}
    with staging_dir(arguments.out, data, asdict(config), start and start.version) as work:
        if form:
            folder = causal.train_sft(causal.tokenized(load_tokenizer(base), lessons.plans), work, config, start)
        else:
            folder = t5_policy.train_sft(lessons, work, config, start)
        write_policy_manifest(folder, "sft", config, start, form, data=data)
    print(arguments.out)


def _shown(row: Row) -> tuple[Question, Demonstration | None]:
    """Return a row's question with its plan: the one that it gives, or else the one that its gold data implies."""
    question = question_with_history(row)
    if "hops" in row.fields or "finish" in row.fields or not question.has_gold:
        return question, Demonstration.from_row(row)
    return question, plan_for(question)


def _lessons(
    shown: list[tuple[Question, Demonstration | None]], corrected: list[Rollout], arguments: argparse.Namespace
) -> Lessons:
    """Return a T5 policy's lessons. Without a search there are no passages to learn from, so it only plans."""
    rollouts = [Rollout.following(plan) for _, plan in shown if plan] + [item for item in corrected if any(item.moves)]
    lessons = Lessons([example for rollout in rollouts for example in rollout.examples()])
    moves = [move for _, move in lessons.plans]
    for bundled in rehearsed(moves, round(arguments.rehearse * len(rollouts)), arguments.seed):
        lessons.plans += Rollout.following(bundled).examples()
    # It is opened even if only the planner trains, so that a wrong path is reported.
    retriever = Function(_retriever(arguments), is_model=False) if arguments.corpus or arguments.retriever else None
    if retriever and {*arguments.parts} != {"planner"}:
        for question, plan in shown:
            lessons.add_evidence(
                question, plan, lambda query: run_one(RetrievalSession(retriever).search(Retrieve(query)))
            )
    return lessons.only(arguments.parts)


def _retriever(arguments: argparse.Namespace) -> Retriever:
    return options.retriever(arguments, *arguments.demonstrations, arguments.out)[0]


def _form(start: Adapter | None, arguments: argparse.Namespace) -> TextForm:
    if start and (arguments.system_prompt or arguments.room != CONTEXT_CHARS):
        raise InputError("a --policy keeps its own system prompt and room; those flags go with --base")
    if start:
        return TextForm.of(start)
    system = read_text(arguments.system_prompt).strip() if arguments.system_prompt else SYSTEM
    return TextForm.of_base(arguments.base, system, arguments.room)


def _replayed(plans: list[Demonstration], arguments: argparse.Namespace) -> Iterator[Trajectory]:
    if not plans:
        return
    if not (arguments.corpus or arguments.retriever):
        raise InputError("a causal policy reads passages, so demonstrations need --corpus or --retriever")
    retriever = _retriever(arguments)
    for plan in plans:
        yield from plan.replay(retriever)


def _taken(rows: list[Row]) -> Iterator[Trajectory]:
    """Yield the recorded steps that have an action. Of our own results, only the verified ones are imitated."""
    for row in rows:
        if row.get("status") in (None, "verified"):
            yield from (item for item in prefixes(row) if item.steps[-1].search or item.steps[-1].answer)


def _in_text_form(steps: list[Trajectory], form: TextForm) -> list[Example]:
    """Return a causal policy's examples. The search for the question itself is the engine's, so it is left out."""
    written = [item for item in steps if item.before.steps or item.steps[0].search != item.question]
    if cut := sum(sum(len(passage.text) for passage in item.before.passages) > form.room for item in written):
        print(f"The passages of {cut} steps were shortened to {form.room} characters, as in serving", file=sys.stderr)
    return list(dict.fromkeys(map(form.example, written)))
