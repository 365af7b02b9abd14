"""Describe a run for `--dry-run`: where labels come from, how many calls that takes, and what text is sent."""

import argparse
import os
import shlex
from collections.abc import Iterator, Mapping

from prostep.schema.budget import Budget
from prostep_training.data.question_drafts import MAX_CALLS
from prostep_training.pipeline.plan import Plan


def forecast(
    plan: Plan, parsed: Mapping[str, argparse.Namespace], passages: int, questions: int | None
) -> Iterator[str]:
    """Yield the lines of the description. Its numbers of calls are upper bounds, without retries.

    `parsed` holds each command's flags, and `questions` counts the user's own.
    """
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
        asked = min(questions or 2 * read, parsed["sample"].limit or 10**9)
        steps = min(asked * parsed["sample"].samples * (Budget.depth - 1), parsed["label"].limit or 10**9)
        source = (
            f"from {teacher}, one call each" if teacher else "by rule, from gold answers and passages, with no call"
        )
        yield f"Labels: at most {steps}, {source}."
        sent += ["each sampled step with its question, its gold answers and its passages"] if teacher else []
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
