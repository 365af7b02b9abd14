"""What a verified answer costs beside plain one-shot RAG, and how fast `prostep verify` checks."""

import argparse
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from unittest.mock import patch

from benchmarks.harness import paths
from benchmarks.harness.questions import SETS, dev_corpus, dev_questions
from benchmarks.harness.report import Table, spread
from benchmarks.timing.processes import PROSTEP, measure
from prostep import Trajectory, cli
from prostep.cli.common import positive
from prostep.formats.trajectories import read_trajectories, trajectory_to_dict
from prostep.storage.writing import write_rows
from prostep.verifiers.checks.scorers import T5Scorer

PLAIN = sys.executable, Path(__file__).with_name("plain_rag.py")
QUESTION = "Where was the designer of the Lantern Bridge born?"
PARTS = "question", "sets", "verify"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--limit", type=positive, default=60, help="questions or trajectories a set (%(default)s)")
    parser.add_argument("--repeats", type=positive, default=3, help="of the single question (%(default)s)")
    parser.add_argument("--tables", nargs="+", choices=PARTS, default=PARTS, help="all by default")


def run(options: argparse.Namespace) -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as name:  # a resumed run would time nothing
        out = Path(name)
        if "question" in options.tables:
            yield one_question(out, options.repeats)
        if "sets" in options.tables:
            yield many_questions(options.data, out, options.limit)
        if "verify" in options.tables:  # last, as it loads models here, and a child's peak memory starts at ours
            yield checks(options.data, out, options.limit)


def one_question(out: Path, repeats: int) -> Table:
    """Time whole processes that answer one question, after a round that warms up."""
    write_rows(questions := out / "question.jsonl", [{"question": QUESTION}])
    commands = {
        "plain script": (*PLAIN, paths.EXAMPLE_NOTES, questions, 1),
        "`prostep ask`, after its first run": (PROSTEP, "ask", QUESTION, "--corpus", paths.EXAMPLE_NOTES),
    }
    _, *rounds = [[measure(*command) for command in commands.values()] for _ in range(repeats + 1)]
    rows = [
        [name, spread([use.seconds for use in uses], 1), f"{max(use.megabytes for use in uses):,}"]
        for name, uses in zip(commands, zip(*rounds, strict=True), strict=True)
    ]
    return Table("question", [f"one question on `examples/notes`, {repeats} runs", "seconds", "peak MB"], rows)


def many_questions(data: Path, out: Path, limit: int) -> Table:
    """Time whole processes that answer each set's questions. prostep starts with no index, as the plain script does."""
    measure(PROSTEP, "ask", QUESTION, "--corpus", paths.EXAMPLE_NOTES)  # a new adapter is converted on its first use
    rows = []
    for name in SETS:
        questions, corpus = (
            out / f"{name}.jsonl",
            Path(shutil.copy(dev_corpus(data, name), out / f"{name}.corpus.jsonl")),
        )
        write_rows(questions, ({"question": question.text} for question in dev_questions(data, name)[:limit]))
        ask = PROSTEP, "ask", "--questions", questions, "--corpus", corpus, "--answer-style", "short"
        plain = measure(*PLAIN, corpus, questions, limit)
        tree = measure(*ask, "--out", out / f"{name}.tree.jsonl")
        corpus.touch()
        fast = measure(*ask, "--out", out / f"{name}.one_shot.jsonl", "--strategy", "one_shot")
        rows.append((name, plain.seconds, fast.seconds, tree.seconds, tree.megabytes))
    _, *seconds, megabytes = zip(*rows, strict=True)
    rows.append(("all", *map(sum, seconds), max(megabytes)))
    cells = {
        name: {
            "plain script, s": f"{plain:.0f}",
            "`one_shot`, s": f"{fast:.0f}",
            "`tree`, s": f"{tree:.0f}",
            "÷ plain": f"{tree / plain:.2f}",
            "÷ `one_shot`": f"{tree / fast:.2f}",
            "peak MB": f"{peak:,}",
        }
        for name, plain, fast, tree, peak in rows
    }
    return Table.of("sets", f"{limit} questions a set, one run, indexing included", cells)


def checks(data: Path, out: Path, limit: int) -> Table:
    """Time `prostep verify` once its models are loaded, and count the checks that it puts to the model."""
    rows = {}
    for name in ("rollouts", "long_answers"):
        *found, warm_up = (item for _, item in read_trajectories(data / "steps" / f"{name}.jsonl"))
        _verify([warm_up], out / f"{name}.warm_up")
        with patch.object(T5Scorer, "score", autospec=True, side_effect=T5Scorer.score) as score:
            seconds = _verify(found[:limit], out / name)
        steps = sum(len(item.steps) for item in found[:limit])
        count = sum(len(call.args[1]) for call in score.call_args_list)
        rows[f"`{name}`"] = {
            "trajectories": len(found[:limit]),
            "checks": f"{count:,}",
            "seconds": f"{seconds:.0f}",
            "checks a second": f"{count / seconds:.1f}",
            "steps a second": f"{steps / seconds:.1f}",
        }
    return Table.of("verify", "`prostep verify`, one run", rows)


def _verify(trajectories: Sequence[Trajectory], folder: Path) -> float:
    write_rows(folder / "in.jsonl", map(trajectory_to_dict, trajectories))
    started = time.perf_counter()
    if status := cli.main(["verify", str(folder / "in.jsonl"), "--out", str(folder / "out.jsonl")]):
        sys.exit(status)
    return time.perf_counter() - started
