"""Describe a run for `--dry-run`: its commands, its calls, the text that it sends, and what it may cost."""

import argparse
import os
import shlex
from collections.abc import Iterator, Sequence
from statistics import fmean

from prostep.errors import ProStepError, needs_extra
from prostep.reports.terminal import one_line
from prostep.retrieval.corpus import Corpus
from prostep.schema.budget import Budget
from prostep_training.data.question_drafts import MAX_CALLS, MAX_QUESTIONS
from prostep_training.pipeline.plan import Plan

_PASSAGE_CHARS = 800
"""Assumed where there is no corpus to measure."""


def forecast(plan: Plan, parsed: Sequence[argparse.Namespace], corpus: Corpus | None) -> Iterator[str]:
    """Yield the lines of the description. `parsed` holds each stage's flags."""
    questions = len(plan.own)
    yield from _calls(plan, parsed, len(corpus or ()), questions)
    try:
        yield from _estimates(plan, parsed, corpus, questions)
    except ProStepError as error:  # the rest is still of use offline, or before the extra is installed
        yield one_line(f"Time, memory and disk cannot be estimated: {error}")


def _estimates(
    plan: Plan, parsed: Sequence[argparse.Namespace], corpus: Corpus | None, questions: int
) -> Iterator[str]:
    """Yield a table of the estimates for each stage and in all."""
    with needs_extra("train"):
        from prostep_training.pipeline.estimates import Inputs, estimate
        from prostep_training.trainers.sizing import measure_machine

    chars = fmean(len(passage.whole) for passage in corpus) if corpus else _PASSAGE_CHARS
    machine = measure_machine()
    stages = estimate(plan, parsed, Inputs(len(corpus or ()), chars, questions), machine)
    rows = [(f"{stage.command}: {stage.out.name}", cost.seconds, cost.memory, cost.disk) for stage, cost in stages]
    _, seconds, memory, disk = zip(*rows, strict=True)
    yield f"Rough estimates for {machine.name}, which was just timed at {machine.training_flops / 1e9:,.0f} GFLOP/s:"
    yield f"  {'stage':<26}{'time':>10}{'GPU memory' if machine.gpu else 'memory':>12}{'disk':>10}"
    for name, taken, held, stored in (*rows, ("in all", sum(seconds), max(memory), sum(disk))):
        yield f"  {name:<26}{_duration(taken):>10}{_size(held):>12}{_size(stored):>10}"
    yield "They come from arithmetic, so a run may take half or several times as long. No server's time is counted."


def _duration(seconds: float) -> str:
    if seconds < 60:
        return "< 1 min"
    if seconds < 2 * 3600:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 72 * 3600 else f"{seconds / 86400:,.0f} days"


def _size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{max(1, count / 1e6):.0f} MB"


def _calls(plan: Plan, stages: Sequence[argparse.Namespace], passages: int, questions: int) -> Iterator[str]:
    """Yield the commands, and what they send where. The numbers of calls are upper bounds, without retries."""
    parsed = {stage.command: flags for stage, flags in zip(plan.stages, stages, strict=True)}
    flags, teacher, sent = plan.flags, plan.flags.model, []
    yield "Commands:"
    for stage in plan.stages:
        yield f"  {'prostep' if stage.command == 'ask' else 'prostep-train'} {shlex.join(stage.words)}"

    read = min(passages, parsed["questions"].limit) if plan.writes_questions else 0
    if read:
        author = teacher or "the CPU model"
        yield f"Questions: written from {read} passages by {author}, in at most {read * MAX_CALLS} calls."
        sent += [f"those {read} passages, and the ones that they link to"] if teacher else []
    if plan.trains_verifier:
        asked = min(questions or MAX_QUESTIONS * read, parsed["sample"].limit or 10**9)
        steps = min(asked * parsed["sample"].samples * (Budget.depth - 1), parsed["label"].limit or 10**9)
        source = (
            f"from {teacher}, one call each" if teacher else "by rule, from gold answers and passages, with no call"
        )
        yield f"Labels: at most {steps}, {source}."
        sent += ["each sampled step with its question, its gold answers and its passages"] if teacher else []
    elif plan.calibrates:
        use = (
            "train the bundled verifier further, and set its thresholds"
            if plan.adapts
            else "set the bundled verifier's thresholds"
        )
        yield f"Labels: near misses of the corpus's own passages, with no teacher's call. They {use}."
    else:
        yield f"Labels: none are made. Steps are judged by {flags.verifier or 'the bundled verifier'}."

    server = flags.base_url or os.environ.get("OPENAI_BASE_URL") or "OpenAI"
    leaving = [f"to {server}: {'; '.join(sent)}"] if sent else []
    if str(flags.verifier).startswith(("http://", "https://")):
        leaving.append(f"to {flags.verifier}: each step tried, with its question and its passages")
    if flags.retriever:
        leaving.append(f"to wherever {flags.retriever} sends them: the queries")
    clusters = {vars(stage).get("ray") for stage in parsed.values()} - {None, "local"}
    leaving += [
        f"to the Ray cluster at {address}: the questions and their steps" for address in sorted(map(str, clusters))
    ]
    yield f"Text that leaves this machine: {'. And '.join(leaving) or 'none'}."
