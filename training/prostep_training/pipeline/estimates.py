"""Estimate each stage's time, memory and disk, from the recipe's sizes and what a typical question takes."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from prostep.models.adapters import BASE
from prostep.verifiers.checks.loading import LARGE
from prostep_training.pipeline import costs
from prostep_training.pipeline.costs import Estimate, Tokens
from prostep_training.pipeline.plan import Plan, Stage
from prostep_training.trainers.config import TrainingConfig
from prostep_training.trainers.sizing import Machine, ModelSize, base_of, size_of

# From runs of `quick` on manuals.
_QUESTIONS_A_PASSAGE = 0.45
_PAIRS_A_QUESTION = 1
_CALLS_A_PASSAGE = 1
_LABELS_A_QUESTION = 2

# The rest are assumed, in round numbers.
_TEACHERS_QUESTIONS_A_PASSAGE = 2
_STEPS = 2
"""That the policy writes on one path."""
_TREE_STEPS = 8
"""That it writes for a test question, with any strategy but `greedy`."""
_STEPS_AN_ITERATION = 2
"""Of three siblings, one is a repeat."""
_CHARS_A_TOKEN = 4
_ROW_BYTES = 10_000
"""Of a stored step or question, with its passages."""
_PLAN = Tokens(60, 15)
_CHECK = Tokens(150, 2)
_CHECKS_A_STEP = 2
_CAUSAL_STEP, _CAUSAL_VERDICT = 50, 100
"""Tokens written."""


@dataclass(frozen=True)
class Inputs:
    """The sizes of what a run is given."""

    passages: int
    passage_chars: float
    """Their mean length."""
    questions: int
    """The user's own."""


def estimate(
    plan: Plan, parsed: Sequence[argparse.Namespace], inputs: Inputs, machine: Machine
) -> list[tuple[Stage, Estimate]]:
    """Return each stage with its estimate, whose disk includes the weights that it is the first to download.

    Raises:
        ModelError: If a model's config cannot be read.
    """
    return list(_Run(plan, parsed, inputs, machine).stages())


class _Run:
    """Follows the counts of questions, steps and pairs from stage to stage. Each command has a method of its name."""

    def __init__(self, plan: Plan, parsed: Sequence[argparse.Namespace], inputs: Inputs, machine: Machine) -> None:
        self._plan, self._parsed, self._inputs, self._machine = plan, parsed, inputs, machine
        self._flags = {stage.command: flags for stage, flags in zip(plan.stages, parsed, strict=True)}
        self._size = cache(size_of)
        self._used: set[ModelSize] = set()
        start = plan.given_policy or (None if plan.trains_policy else "cpu")
        self._policy = self._size(base_of(start, "policy") if start else self._flags["sft"].base)
        self._rank = self._rank_of(self._flags.get("sft"), self._policy)

        self._read = min(inputs.passages, self._flags["questions"].limit) if plan.writes_questions else 0
        self._written = self._read * (_TEACHERS_QUESTIONS_A_PASSAGE if plan.flags.model else _QUESTIONS_A_PASSAGE)
        questions = inputs.questions or self._written
        self._test = min(plan.recipe["test_questions"], questions / 4)
        self._train = questions - self._test + len(plan.feedback.questions)
        self._misses = 0.0

    def stages(self) -> Iterator[tuple[Stage, Estimate]]:
        for stage, flags in zip(self._plan.stages, self._parsed, strict=True):
            before = set(self._used)
            work: Callable[[argparse.Namespace], Estimate] = getattr(self, stage.command)
            found = work(flags) + costs.PROCESS
            yield stage, found + Estimate(disk=sum(model.download for model in self._used - before))

    def questions(self, flags: argparse.Namespace) -> Estimate:
        files = Estimate(disk=2 * self._inputs.passages * self._inputs.passage_chars)  # the corpus and its index
        return (
            files
            if flags.model
            else files + self._infer(self._size(BASE), self._read * _CALLS_A_PASSAGE, self._reading)
        )

    def sft(self, flags: argparse.Namespace) -> Estimate:
        shown = self._written if self._inputs.questions else self._train
        rehearsed = 0 if self._policy.causal else flags.rehearse
        rows = _at_most(shown, flags.limit) * (1 + rehearsed) * _STEPS
        planning = self._fit(self._policy, rows, self._step, flags, self._rank)
        return self._with_reader(planning, _at_most(shown, flags.limit), flags, flags)

    def sample(self, flags: argparse.Namespace) -> Estimate:
        return self._writing(self._sampled)

    def label(self, flags: argparse.Namespace) -> Estimate:
        return Estimate(disk=_at_most(self._sampled, flags.limit) * _ROW_BYTES)

    def misses(self, flags: argparse.Namespace) -> Estimate:
        questions = _at_most(self._train / (2 if self._plan.adapts_to_misses else 1), flags.limit)
        self._misses = questions * _LABELS_A_QUESTION
        return self._infer(self._size(BASE), questions, self._reading) + Estimate(disk=self._misses * _ROW_BYTES)

    def verifier(self, flags: argparse.Namespace) -> Estimate:
        model, rows = self._trained_verifier, self._misses + len(self._plan.feedback.labels)
        if self._plan.trains_verifier:  # with as many near misses as labels
            rows += 2 * _at_most(self._sampled, self._flags["label"].limit) * (1 if model.causal else _CHECKS_A_STEP)
        tokens = self._verdict if model.causal else _CHECK
        return self._fit(model, _at_most(rows, flags.limit), tokens, flags, self._rank_of(flags, model))

    def calibrate(self, flags: argparse.Namespace) -> Estimate:
        return self._infer(self._size(BASE), 2 * self._misses, _CHECK)  # each is read, and then judged

    def pairs(self, flags: argparse.Namespace) -> Estimate:
        steps = _at_most(self._train, flags.limit) * flags.iterations * _STEPS_AN_ITERATION
        steps *= 2 if self._trains_reader(flags) else 1  # as many siblings again vary the passage or the reading
        return self._writing(steps) + self._judging(steps)

    def dpo(self, flags: argparse.Namespace) -> Estimate:
        pairs = _at_most(_at_most(self._train, self._flags["pairs"].limit) * _PAIRS_A_QUESTION, flags.limit)
        prompts = 2 if self._policy.causal else 1  # a T5 reads a pair's prompt once
        both = Tokens(prompts * self._step.read, 2 * self._step.written)
        planning = self._fit(self._policy, pairs, both, flags, self._rank, reference=True)
        return self._with_reader(planning, pairs, self._flags["pairs"], flags)

    def rl(self, flags: argparse.Namespace) -> Estimate:
        points = _at_most(self._sampled, flags.limit)
        steps, group = points * flags.samples * flags.epochs, flags.samples
        drawn = replace(self._writing(steps / group), memory=0)  # a group is one batch, on the model that is trained
        rows = Tokens(self._step.read * (group if self._machine.gpu else 1), self._step.written * group)
        return drawn + self._judging(steps) + self._fit(self._policy, points, rows, flags, self._rank, reference=True)

    def ask(self, flags: argparse.Namespace) -> Estimate:
        if flags.strategy == "greedy":
            return self._writing(self._test * _STEPS)
        return self._writing(self._test * _TREE_STEPS) + self._judging(self._test * _TREE_STEPS)

    def _trains_reader(self, flags: argparse.Namespace) -> bool:
        return not self._policy.causal and "reader" in flags.parts

    def _with_reader(
        self, planning: Estimate, rows: float, source: argparse.Namespace, flags: argparse.Namespace
    ) -> Estimate:
        """Add the training of a T5 policy's reader, if `source` gives it rows. It follows the planner's."""
        if not (self._trains_reader(source) and self._trains_reader(flags)):
            return planning
        reading = self._fit(self._policy, rows, self._reading, flags, self._rank)
        return replace(planning + reading, memory=max(planning.memory, reading.memory))

    @property
    def _sampled(self) -> float:
        flags = self._flags["sample"]
        return float(_at_most(self._train, flags.limit) * flags.samples * _STEPS)

    @property
    def _reading(self) -> Tokens:
        """A T5's call on one passage."""
        return Tokens(40 + self._inputs.passage_chars / _CHARS_A_TOKEN, 15)

    @property
    def _evidence(self) -> float:
        """The tokens of passages that a causal model reads, which on average are those of a search and a half."""
        return float(1.5 * self._flags["pairs"].passages * self._inputs.passage_chars / _CHARS_A_TOKEN)

    @property
    def _step(self) -> Tokens:
        return Tokens(150 + self._evidence, _CAUSAL_STEP) if self._policy.causal else _PLAN

    @property
    def _verdict(self) -> Tokens:
        return Tokens(600 + self._evidence, _CAUSAL_VERDICT)

    @property
    def _trained_verifier(self) -> ModelSize:
        return self._size(self._flags["verifier"].base)

    def _writing(self, steps: float) -> Estimate:
        """The policy's part of some steps. A T5 policy plans, and its plain base reads a passage."""
        written = self._infer(self._policy, steps, self._step) + Estimate(disk=steps * _ROW_BYTES)
        return written if self._policy.causal else written + self._infer(self._size(BASE), steps, self._reading)

    def _judging(self, steps: float) -> Estimate:
        """The verifier's part of some steps. A server's time is not counted."""
        name = self._plan.flags.verifier or "cpu"
        if name.lower().startswith(("http://", "https://")):
            return Estimate()
        if self._plan.trains_verifier:
            model = self._trained_verifier
        else:
            model = self._size("google/flan-t5-large" if name == LARGE else base_of(name, "verifier"))
        if model.causal:
            return self._infer(model, steps, self._verdict)
        return self._infer(model, steps * _CHECKS_A_STEP, _CHECK)

    def _infer(self, model: ModelSize, calls: float, tokens: Tokens) -> Estimate:
        self._used.add(model)
        return costs.inference(model, calls, tokens, self._machine)

    def _fit(
        self,
        model: ModelSize,
        rows: float,
        tokens: Tokens,
        flags: argparse.Namespace,
        rank: int,
        reference: bool = False,
    ) -> Estimate:
        self._used.add(model)
        at_once = 1 if model.causal else flags.batch_size or TrainingConfig.batch_size
        rows *= flags.epochs
        return costs.training(model, rows, tokens, self._machine, at_once=at_once, rank=rank, reference=reference)

    @staticmethod
    def _rank_of(flags: argparse.Namespace | None, model: ModelSize) -> int:
        return (flags and flags.rank) or (16 if model.causal else TrainingConfig.rank)


def _at_most(count: float, limit: int | None) -> float:
    return min(count, limit or count)
