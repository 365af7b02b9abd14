"""`prostep verify`: a verdict for each step of finished trajectories, ours or any other agent's."""

import argparse
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from prostep.cli import options
from prostep.cli.common import positive
from prostep.engine.factory import make_verifier
from prostep.errors import InputError
from prostep.formats.trajectories import read_trajectories, trajectory_to_dict
from prostep.jobs.failures import verdict_failure
from prostep.jobs.run import run_job
from prostep.jobs.work import Work
from prostep.reports.terminal import one_line
from prostep.runtime.run import run_all
from prostep.runtime.tasks import Task
from prostep.schema.steps import Trajectory
from prostep.verifiers.calibration import confidence

FORMAT = 1


def register(commands: Any) -> None:
    """Add the `verify` command."""
    parser = commands.add_parser("verify", help="judge each step of finished trajectories")
    parser.add_argument(
        "trajectories", type=Path, help="JSON Lines: results of `prostep ask`, or another agent's steps"
    )
    parser.add_argument("--out", type=Path, required=True, help="one line a trajectory; a stopped run resumes")
    options.add_model(parser, "to judge the steps")
    options.add_model_limits(parser)
    options.add_adapter(parser, "verifier")
    parser.add_argument("--limit", type=positive, help="judge only the first N trajectories")
    parser.set_defaults(command=verify)


def verify(arguments: argparse.Namespace) -> None:
    """Judge the trajectories into `--out`, as a resumable job."""
    items = list(read_trajectories(arguments.trajectories))
    if not items:
        raise InputError(f"{arguments.trajectories} holds no trajectories")
    inputs = [(id, trajectory_to_dict(trajectory)) for id, trajectory in items]
    verdicts: list[dict[str, Any]] = []
    tally = run_job(
        _prepare(arguments),
        items,
        arguments.out,
        inputs=inputs,
        sources=[arguments.trajectories],
        limit=arguments.limit,
        failure=lambda row: verdict_failure(row["steps"]),
        on_row=lambda row: verdicts.extend(step["verdict"] for step in row["steps"]),
    )
    tally.check()
    unknown = [verdict["reason"] for verdict in verdicts if verdict["label"] == "unknown"]
    note = f"; {len(unknown)} steps are unknown, the first because: {unknown[0]}" if unknown else ""
    print(one_line(f"{arguments.out}: {tally.wanted} trajectories{note}"), file=sys.stderr)


def _prepare(arguments: argparse.Namespace) -> Work:
    verifier = make_verifier(arguments.verifier, options.model(arguments))

    def judged(id: str, trajectory: Trajectory) -> Task[dict[str, Any]]:
        steps = yield from verifier.verify_all(trajectory)
        answered = bool(steps) and steps[-1].answer is not None
        return {
            "format": FORMAT,
            "trajectory_id": id,
            "score": confidence(steps, verifier.calibration) if answered else 0.0,
            "steps": [{"verdict": asdict(step.verdict)} for step in steps if step.verdict],
        }

    limits = options.model_limits(arguments)
    settings = (verifier.name, limits) if limits else verifier.name
    return Work(settings, lambda items: run_all(judged(*item) for item in items))
