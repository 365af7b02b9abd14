"""Every stage of training on a small causal model, with the model-written workplace questions. It resumes."""

import argparse
import json
import sys
from pathlib import Path
from random import Random

import numpy as np
from answers import ask
from report import mean, table

from prostep.evaluation.answers import measure_answers
from prostep.files import read_rows, write_rows
from prostep_training.cli import main
from prostep_training.demonstrations import WORKPLACE
from prostep_training.splits import held_out

SYSTEM = "Think in <think>, then write a <search> or a short <answer>."
WARM_UP, TRAINED, MEASURED = 80, 36, 16
"""Questions for `sft`; others for `dpo` and `rl`; and test questions on which those two report their own figures."""


def write_inputs(folder: Path, out: Path) -> None:
    questions = {row.text("id"): row.fields for row in read_rows(folder / "workplace.jsonl")}
    plans = {row.text("id"): row.fields for row in read_rows(WORKPLACE)}
    test = [id for id in plans if id in questions and held_out(id)]
    later = [id for id in questions if id in plans and not held_out(id)][:TRAINED]
    warm_up = Random(0).sample([id for id in plans if not held_out(id) and id not in later], WARM_UP)
    write_rows(out / "demonstrations.jsonl", map(plans.get, warm_up))
    write_rows(out / "train.jsonl", map(questions.get, [*later, *test[:MEASURED]]))
    write_rows(out / "test.jsonl", map(questions.get, test))
    (out / "system.txt").write_text(SYSTEM)


def train(base: str, search: list[str], out: Path) -> None:
    warm = ["--policy", out / "sft"]
    stages = {
        "sft": ["sft", out / "demonstrations.jsonl", "--base", base, "--system-prompt", out / "system.txt", *search],
        "pairs.jsonl": ["pairs", out / "train.jsonl", *warm, *search, "--iterations=2"],
        "dpo": ["dpo", out / "pairs.jsonl", *warm, "--learning-rate=1e-4", "--batch-size=4", "--sft-weight=1"],
        "samples.jsonl": ["sample", out / "train.jsonl", *warm, *search, "--samples=1", "--withhold=0"],
        "rl": ["rl", out / "samples.jsonl", *warm, *search, "--learning-rate=1e-4", "--batch-size=8"],
    }
    stages["sft"] += ["--learning-rate=1e-3", "--batch-size=4"]
    for name, words in stages.items():
        done = words[0] != "sample" and (out / name).exists()  # the others' output appears whole
        if not done and (status := main([*map(str, words), f"--out={out / name}"])):
            sys.exit(status)


def compare(corpus: Path, flags: list[str], out: Path) -> None:
    rows, start = [], None
    for name in ("sft", "dpo", "rl"):
        policy = ["--policy", str(out / name), "--strategy", "greedy"]
        answers = ask(out / "test.jsonl", corpus, out / f"{name}.answers.jsonl", 100, [*policy, *flags])
        items = measure_answers([item.question for item in answers], [item.result for item in answers], {}, None)
        figures = 100 * np.array([[item[key] for item in items] for key in ("f1", "evidence_recall")])
        gains, start = (("", ""), figures) if start is None else (map(mean, figures - start), start)
        own = json.loads((out / name / "prostep.json").read_text()).get("scores", "")
        rows.append([name, len(answers), *map(mean, figures), *gains, own])
    table(["policy", "questions", "F1", "evidence recall", "gain in F1", "gain in recall", "its own figures"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path, help="the folder that training/scripts/build_questions.py wrote")
    parser.add_argument("--base", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--out", type=Path, default=Path("runs/causal"))
    arguments = parser.parse_args()
    corpus, flags = arguments.questions / "workplace.corpus.jsonl", ["--passages", "2"]
    write_inputs(arguments.questions, arguments.out)
    train(arguments.base, ["--corpus", str(corpus), *flags], arguments.out)
    compare(corpus, flags, arguments.out)
