"""`sft`, then `dpo` or `rl`, on a small causal model, with the model-written workplace questions. It resumes."""

import argparse
import json
import sys
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np

from benchmarks.harness import paths, versions
from benchmarks.harness.questions import Answer, read_answers
from benchmarks.harness.report import Table, mean, share
from benchmarks.tuning.objectives import preferences, rewards
from benchmarks.tuning.served import same_tokens, served
from prostep import Corpus, Trajectory, cli
from prostep.engine.factory import find_policy
from prostep.evaluation.answers import measure_answers
from prostep.formats.questions import read_questions
from prostep.storage.cache import digest
from prostep.storage.rows import read_rows
from prostep.storage.writing import write_rows
from prostep_training.cli import main
from prostep_training.data.demonstrations import WORKPLACE
from prostep_training.data.preference_pairs import Pair, read_pairs
from prostep_training.data.splits import held_out

SYSTEM = "Think in <think>, then write a <search> or a short <answer>."
WARM_UP, UNSEEN = 80, 36
"""Demonstrations for `sft`, and the training questions of the later stages that are sure not to be among them."""
CHOSEN_ON = 70
"""The spare questions on which the rules of `rl`'s reward were chosen. Only the others are reported."""
PASSAGES, SAMPLES = 2, 2
FLAGS = {
    "sft": ["--learning-rate=1e-3", "--batch-size=4"],
    "pairs": ["--iterations=4", "--concurrency=3"],
    "sample": ["--samples=1", "--withhold=0", "--concurrency=8"],
    "dpo": ["--learning-rate=1e-4", "--batch-size=4", "--sft-weight=1"],
    "rl": ["--learning-rate=1.5e-4", "--samples=8", "--batch-size=8"],
    "ask": ["--strategy=greedy", "--concurrency=8"],
}


@dataclass(frozen=True)
class Run:
    questions: Path
    llama_cpp: Path
    method: str
    base: str
    out: Path

    @property
    def corpus(self) -> Path:
        return self.questions / "workplace.corpus.jsonl"

    @property
    def test(self) -> Path:
        """No stage trains on these. `rl` has its own, since `dpo`'s prompted the rules of its reward."""
        return self._kept("test.jsonl")

    def _kept(self, name: str) -> Path:
        return self.out / f"{self.method}.{name}"

    def write_inputs(self) -> None:
        plans = {row.text("id"): row.fields for row in read_rows(WORKPLACE)}
        questions = {row.text("id"): row.fields for row in read_rows(self.questions / "workplace.jsonl")}
        trained = [id for id in questions if not held_out(id)]
        warm_up = Random(0).sample([id for id in plans if not held_out(id) and id not in trained[:UNSEEN]], WARM_UP)
        spare = [
            row.fields for row in read_rows(self.questions / "workplace.spare.jsonl") if row.text("id") not in warm_up
        ]
        Random(1).shuffle(spare)
        write_rows(self.out / "demonstrations.jsonl", map(plans.get, warm_up))
        # None that `rl` would set aside: its own held-out passes are slow, and give no interval.
        reinforced = [questions[id] for id in trained if not held_out(questions[id]["question"])]
        write_rows(self.out / "dpo.train.jsonl", map(questions.get, trained))
        write_rows(self.out / "rl.train.jsonl", reinforced)
        write_rows(self.out / "dpo.test.jsonl", (questions[id] for id in plans if id in questions and held_out(id)))
        write_rows(self.out / "rl.test.jsonl", spare[CHOSEN_ON:])
        (self.out / "system.txt").write_text(SYSTEM)

    def train(self) -> None:
        search, warm = [f"--corpus={self.corpus}", f"--passages={PASSAGES}"], f"--policy={self.out / 'sft'}"
        new = f"--base={self.base}", f"--system-prompt={self.out / 'system.txt'}"
        self._stage("sft", "demonstrations.jsonl", "sft", *new, *search)
        if (self.out / self.method).exists():
            return
        with served(self.out / "sft", self.llama_cpp) as url:
            remote = [warm, f"--base-url={url}/v1", *search]
            if self.method == "dpo":
                self._stage("pairs", "dpo.train.jsonl", "train.pairs.jsonl", *remote)
                self._stage("pairs", self.test.name, "test.pairs.jsonl", *remote)
            else:
                self._stage("sample", "rl.train.jsonl", "samples.jsonl", *remote)
        if self.method == "dpo":
            self._stage("dpo", "train.pairs.jsonl", "dpo", warm)
        else:
            self._stage("rl", "samples.jsonl", "rl", warm, *search)

    def _stage(self, command: str, source: str, name: str, *flags: str) -> None:
        done = command != "sample" and (self.out / name).exists()  # the others' output appears whole
        words = [command, str(self.out / source), *flags, *FLAGS[command], f"--out={self.out / name}"]
        if not done and (status := main(words)):
            sys.exit(status)

    def _answers(self, name: str) -> list[Answer]:
        return read_answers(read_questions(self.test), self._kept(f"{name}.answers.jsonl"))

    def steps(self) -> list[Trajectory]:
        """Return each step of the `sft` policy on the test questions. Every policy's reward is measured at these."""
        results = [item.result for item in self._answers("sft")]
        return [Trajectory(one.question, one.steps[: at + 1]) for one in results for at in range(1, len(one.steps))]

    def measure(self, name: str) -> dict[str, list[float]]:
        policy, kept = self.out / name, self._kept(f"{name}.figures.json")
        if kept.exists():
            return json.loads(kept.read_text())
        with served(policy, self.llama_cpp) as url:
            flags = [f"--policy={policy}", f"--base-url={url}/v1", f"--passages={PASSAGES}", *FLAGS["ask"]]
            out = self._kept(f"{name}.answers.jsonl")
            if status := cli.main(
                ["ask", f"--questions={self.test}", f"--corpus={self.corpus}", f"--out={out}", *flags]
            ):
                sys.exit(status)
            answers = self._answers(name)
            items = measure_answers([item.question for item in answers], [item.result for item in answers], {}, None)
            figures = {key: [100 * item[key] for item in items] for key in ("f1", "evidence_recall")}
            figures["tokens"] = list(same_tokens(policy, url, self.steps()))
            if self.method == "rl":
                states = [step.before for step in self.steps()]
                figures["reward"] = rewards(policy, url, states, Corpus(self.corpus, k=PASSAGES), SAMPLES)
        if self.method == "dpo":
            figures["preference"] = preferences(policy, self.pairs())
        kept.write_text(json.dumps(figures))
        return figures

    def pairs(self) -> list[Pair]:
        return read_pairs(self.out / "test.pairs.jsonl", find_policy(self.out / "sft"))

    def report(self) -> Table:
        before, after = self.measure("sft"), self.measure(self.method)

        def row(
            title: str, key: str, unit: str, digits: int = 1, groups: Sequence[Hashable] | None = None
        ) -> list[str]:
            start = np.array(before[key])
            return [
                title,
                f"{len(start)} {unit}",
                *(mean(each, digits, groups) for each in (start, after[key] - start)),
            ]

        if self.method == "dpo":
            objective = row("preference margin", "preference", "pairs", 3, [pair.group for pair in self.pairs()])
        else:
            objective = row("reward", "reward", "points", 3, [step.question for step in self.steps()])
        rows = [objective, row("F1", "f1", "questions"), row("evidence recall, %", "evidence_recall", "questions")]
        caption = (
            f"Prompts that the server reads as the tokens of training: {share(before['tokens'])} for `sft`, and "
            f"{share(after['tokens'])} for `{self.method}`."
        )
        return Table(self.method, ["held out", "items", "`sft`", f"`{self.method}` adds"], rows, caption)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--questions", type=Path, required=True, help="the folder that build_questions.py wrote")
    parser.add_argument("--llama-cpp", type=Path, required=True, help="a checkout of llama.cpp, built in its build/")
    parser.add_argument("--method", choices=["dpo", "rl"], required=True)
    parser.add_argument("--base", default="HuggingFaceTB/SmolLM2-135M-Instruct")


def run(options: argparse.Namespace) -> Iterator[Table]:
    # The verifier shapes the pairs and the rewards, so no stage is kept across a change to it or to the code.
    key = digest(options.base, FLAGS, versions.current(["verifier"]), versions.code())
    stages = Run(options.questions, options.llama_cpp, options.method, options.base, paths.RUNS / "causal" / key)
    print(f"The run is in {stages.out}", file=sys.stderr)
    stages.write_inputs()
    stages.train()
    yield stages.report()
