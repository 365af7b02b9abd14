"""Whether a chat model finds a wrong fact in one step of a path, in one call and step by step, and at what cost.

Each path is judged as it was written, and with the fact planted. Its other steps are the same both times, so a later
step does not give the fault away. Without --model, only the cost is measured, which needs no model.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from random import Random
from typing import Any

from benchmarks.answers.declining import PATIENCE
from benchmarks.harness import paths
from benchmarks.harness.report import Table, tally
from prostep import Corpus, Cost, InputError, OpenAIChat, Passage, ProStep, Step, Trajectory, Verdict
from prostep.engine.factory import make_verifier
from prostep.evidence.prompt_text import written_action
from prostep.jobs.progress import progress
from prostep.models.chat.base import ChatModel, ChatReply, ChatRequest
from prostep.runtime.drivers import Job
from prostep.runtime.meter import Meter
from prostep.runtime.run import AMPLE, finished
from prostep.schema.options import Checking
from prostep.storage.rows import Row, read_rows

CASES = paths.NOTES / "planted.jsonl"
WAYS: dict[str, Checking] = {"in one call": "path", "step by step": "every"}
PASSAGES = 6
"""For each search, as a `Corpus` gives by default."""
_LATE = Verdict("unknown", reason="No reply came in time.")


@dataclass(frozen=True)
class Case:
    """A sound path, and the same path with a wrong fact in step `number`."""

    id: str
    kind: str
    number: int
    clean: Trajectory
    planted: Trajectory

    @property
    def hops(self) -> int:
        return len(self.clean.steps) - 1


@dataclass(frozen=True)
class Judged:
    """The verdict on each step of a path, and what they cost together."""

    verdicts: list[Verdict]
    cost: Cost

    @property
    def rejected(self) -> bool:
        return any(verdict.label == "bad" for verdict in self.verdicts)


Outcome = tuple[Case, Judged, Judged]
"""A case, and how its clean path and its planted one were judged."""


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--base-url", help="of an OpenAI-compatible server")
    parser.add_argument("--model", help="the chat model that judges the paths")


def run(options: argparse.Namespace) -> Iterator[Table]:
    if options.base_url and not options.model:
        raise InputError("--base-url needs --model")
    corpus = Corpus(paths.NOTES / "corpus", k=100)
    cases = [_case(row, corpus) for row in read_rows(CASES)]
    yield _overhead(cases)
    if not options.model:
        return
    model = OpenAIChat(options.model, base_url=options.base_url, timeout=PATIENCE, max_concurrency=10 * len(cases))
    outcomes = _judge(cases, model)
    faults = ([way, *fault] for way, found in outcomes.items() for outcome in found for fault in _faults(*outcome))
    yield Table(None, ["judged", "path", "step", "fault", "reason"], faults)
    yield Table.of("caught", "judged", {way: _cells(found) for way, found in outcomes.items()})


def _case(row: Row, corpus: Corpus) -> Case:
    question, notes, fault = row.text("question"), row.get("notes"), row.get("planted")
    steps = [Step(search=question), *(Step(**fields) for fields in row.get("steps"))]
    for hop, note in enumerate(notes):
        # A later hop's note is held back: a search for what is already known would rightly be rejected.
        found = [item for item in corpus(steps[hop].search or "") if _note(item) not in notes[hop + 1 :]][:PASSAGES]
        if note not in map(_note, found):
            raise row.error(f"search {hop + 1} does not find {note}")
        steps[hop] = replace(steps[hop], passages=tuple(found))
    clean, sound = Trajectory(question, tuple(steps)), steps[fault["step"] - 1]
    thought = sound.thought.replace(fault["true"], fault["false"])
    answer = sound.answer and sound.answer.replace(fault["true"], fault["false"])
    steps[fault["step"] - 1] = replace(sound, thought=thought, answer=answer)
    if tuple(steps) == clean.steps:
        raise row.error("the words to replace are not in that step")
    return Case(row.text("id"), fault["kind"], fault["step"], clean, Trajectory(question, tuple(steps)))


def _note(passage: Passage) -> str:
    return passage.id.partition("#")[0]


def _judge(cases: Sequence[Case], model: ChatModel) -> dict[str, list[Outcome]]:
    """Judge every path both ways, all at once. They are shuffled, so that a relay does not show twins side by side."""
    judges = {way: make_verifier(model, checking=checking, paths=True) for way, checking in WAYS.items()}
    todo = list(product(WAYS, (path for case in cases for path in (case.clean, case.planted))))
    Random(0).shuffle(todo)
    jobs = []
    for way, path in todo:
        meter, judging = Meter(replace(AMPLE, seconds=PATIENCE)), judges[way].verify_steps
        jobs.append(Job(meter.charge(judging(path, range(1, len(path.steps) + 1)), "verifier_calls"), meter))
    done = progress(finished(jobs, len(jobs)), len(jobs), 0)
    judged = {
        todo[number]: Judged([verdict or _LATE for verdict in verdicts], jobs[number].meter.cost)
        for number, verdicts in done
    }
    return {way: [(case, judged[way, case.clean], judged[way, case.planted]) for case in cases] for way in WAYS}


def _cells(outcomes: Sequence[Outcome]) -> dict[str, object]:
    cases, clean, planted = zip(*outcomes, strict=True)
    at_fault = [path.verdicts[case.number - 1] for case, path in zip(cases, planted, strict=True)]
    return {
        "caught at the planted step": tally([verdict.label == "bad" for verdict in at_fault]),
        "rejected at any step": tally([path.rejected for path in planted]),
        "false alarms": tally([path.rejected for path in clean]),
        "steps left unjudged": sum(item.label == "unknown" for path in (*clean, *planted) for item in path.verdicts),
        "calls, on the clean paths": sum(path.cost.verifier_calls for path in clean),
        "input tokens, on the same": f"{sum(path.cost.input_tokens for path in clean):,}",
    }


def _faults(case: Case, clean: Judged, planted: Judged) -> Iterator[list[object]]:
    if (verdict := planted.verdicts[case.number - 1]).label != "bad":
        yield [case.id, case.number, f"missed ({case.kind}), scored {verdict.score}", verdict.reason]
    for number, verdict in enumerate(clean.verdicts, 1):
        if verdict.label != "good":
            yield [case.id, number, f"a clean step is {verdict.label}", verdict.reason]


class _Replay(ChatModel):
    """Writes a path's own steps, and then accepts them. Its tokens are prostep's estimate."""

    def __init__(self, path: Trajectory) -> None:
        super().__init__("replay")
        verdicts = "\n".join(f"Step: {number}\nLabel: 1" for number in range(2, len(path.steps) + 1))
        self._replies = iter([*map(written_action, path.steps[1:]), verdicts])

    def call(self, request: ChatRequest, context: Any) -> ChatReply:
        return self.reply(request, next(self._replies), {}, (None, None))


def _replayed(path: Trajectory, strategy: str) -> Cost:
    found = {step.search: step.passages for step in path.steps}
    result = ProStep(lambda query: found[query], llm=_Replay(path), strategy=strategy).ask(path.question)
    if len(result.steps) != len(path.steps) or (strategy == "tree" and result.status != "verified"):
        raise InputError(f"the replay of {path.question!r} left its path")
    return result.cost


def _overhead(cases: Sequence[Case]) -> Table:
    """Return what the default checking adds to `greedy`, when the engine itself takes each clean path."""
    rows = []
    for hops in sorted({case.hops for case in cases}):
        costs = [[_replayed(case.clean, way) for way in ("tree", "greedy")] for case in cases if case.hops == hops]
        calls = [tree.policy_calls + tree.verifier_calls - greedy.policy_calls for tree, greedy in costs]
        shares = [tree.input_tokens / greedy.input_tokens - 1 for tree, greedy in costs]
        rows.append(
            [hops, len(costs), sum(calls) / len(calls), f"{sum(shares) / len(shares):.0%}", f"{max(shares):.0%}"]
        )
    return Table("cost", ["hops", "paths", "calls added", "input tokens added", "at most"], rows)
