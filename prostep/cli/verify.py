"""`prostep verify`: a verdict for each step of finished trajectories, ours or any other agent's."""

import argparse
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from prostep.calibration import confidence
from prostep.cli import options
from prostep.cli.common import one_line, positive, progress
from prostep.errors import InputError, ProStepError
from prostep.journal import journal
from prostep.records import read_trajectories, trajectory_to_dict
from prostep.roles import make_verifier
from prostep.runtime.chores import run_all
from prostep.verifiers.base import RULES

FORMAT = 1


def register(commands: Any) -> None:
    parser = commands.add_parser("verify", help="judge each step of finished trajectories")
    parser.add_argument(
        "trajectories", type=Path, help="JSON Lines: results of `prostep ask`, or another agent's steps"
    )
    parser.add_argument("--out", type=Path, required=True, help="one line a trajectory; a stopped run resumes")
    options.add_model(parser, "to judge the steps")
    options.add_adapter(parser, "verifier")
    parser.add_argument("--limit", type=positive, help="judge only the first N trajectories")
    parser.set_defaults(command=verify)


def verify(arguments: argparse.Namespace) -> None:
    rows = list(read_trajectories(arguments.trajectories))
    if not rows:
        raise InputError(f"{arguments.trajectories} holds no trajectories")
    verifier = make_verifier(arguments.verifier, options.model(arguments))
    inputs = [(id, trajectory_to_dict(trajectory)) for id, trajectory in rows]
    wanted, asked, unknown = len(rows[: arguments.limit]), 0, []
    with journal(arguments.out, inputs, verifier.name, sources=[arguments.trajectories], failed=_has_unknown) as out:
        todo = [position for position in out.todo if position < wanted]
        judged = run_all(verifier.verify_all(rows[position][1]) for position in todo)
        for number, steps in progress(judged, wanted, wanted - len(todo)):
            answered = bool(steps) and steps[-1].answer is not None
            verdicts = [step.verdict for step in steps if step.verdict]
            asked += sum(verdict.by != RULES for verdict in verdicts)
            unknown += [verdict.reason for verdict in verdicts if verdict.label == "unknown"]
            row = {
                "format": FORMAT,
                "trajectory_id": rows[todo[number]][0],
                "score": confidence(steps, verifier.calibration) if answered else 0.0,
                "steps": [{"verdict": asdict(verdict)} for verdict in verdicts],
            }
            out.add(todo[number], row)
    if unknown and len(unknown) == asked:
        raise ProStepError(f"none of the {asked} steps sent to the verifier could be judged: {unknown[0]}")
    note = f"; {len(unknown)} steps are unknown, the first because: {unknown[0]}" if unknown else ""
    print(one_line(f"{arguments.out}: {wanted} trajectories{note}"), file=sys.stderr)


def _has_unknown(row: dict[str, Any]) -> bool:
    return any(step["verdict"]["label"] == "unknown" for step in row["steps"])
