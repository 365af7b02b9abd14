"""Fit the calibration that a verifier adapter comes with: on our policy's answers, and on another agent's."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

from public_data import OURS, SETS

from prostep.engine.factory import make_verifier
from prostep.evaluation.answer_match import RIGHT, f1
from prostep.formats.questions import read_questions
from prostep.formats.results import read_results
from prostep.formats.trajectories import trajectory_from_row
from prostep.models.adapters import find_adapter, write_manifest
from prostep.runtime.run import run_in_order
from prostep.schema.steps import Step
from prostep.storage.rows import read_rows
from prostep.verifiers.base import BaseVerifier
from prostep.verifiers.calibration import calibrate
from prostep.verifiers.checks.manifest import STEP_FORMAT

ERROR_RATE = 0.15


def ours(questions: Path, results: Path) -> Iterator[tuple[Sequence[Step], bool]]:
    for name in SETS:
        answers = {question.id: question.answers for question in read_questions(questions / f"{name}.held_out.jsonl")}
        for result in read_results(results / f"{name}.jsonl"):
            yield result.steps, f1(result.best_guess, answers[result.id]) >= RIGHT


def rollouts(data: Path, verifier: BaseVerifier) -> Iterator[tuple[Sequence[Step], bool]]:
    """Only those whose steps we labelled. The others are for measuring."""
    labelled = {row.text("trajectory_id") for row in read_rows(OURS / "rollout_labels.jsonl")}
    rows = [row for row in read_rows(data / "steps" / "rollouts.jsonl") if row.text("trajectory_id") in labelled]
    judged = run_in_order(verifier.verify_all(trajectory_from_row(row)) for row in rows)
    return ((steps, row.get("is_correct")) for steps, row in zip(judged, rows, strict=True) if steps[-1].answer)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds steps/rollouts.jsonl")
    parser.add_argument("adapter", type=Path)
    parser.add_argument("questions", type=Path, help="the folder that build_questions.py wrote")
    parser.add_argument("results", type=Path, help="a folder with this verifier's results on each set's held-out ones")
    arguments = parser.parse_args()
    adapter, verifier = find_adapter(arguments.adapter, "verifier", STEP_FORMAT), make_verifier(arguments.adapter)
    paths, right = zip(*ours(arguments.questions, arguments.results), *rollouts(arguments.data, verifier), strict=True)
    fitted = calibrate(verifier.name, paths, right, ERROR_RATE)
    write_manifest(adapter.folder, **{**adapter.manifest, "calibration": fitted.to_dict()})
    print(fitted)
