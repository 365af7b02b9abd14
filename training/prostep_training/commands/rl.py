"""`prostep-train rl`: policy gradient on the verifier's judgement of single steps."""

import argparse
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from prostep.cli import options
from prostep.cli.common import positive
from prostep.engine.factory import find_policy, make_verifier
from prostep.errors import InputError, needs_extra
from prostep.formats.trajectories import prefixes, trajectory_rows
from prostep.policies.causal import TextForm
from prostep.storage.cache import digest
from prostep_training.commands.options import add_training_flags, amount
from prostep_training.data.splits import set_aside
from prostep_training.trainers.config import TrainingConfig
from prostep_training.trainers.manifest import write_policy_manifest
from prostep_training.trainers.output_dir import check_free, staging_dir
from prostep_training.trainers.rewards import StepReward

_DEFAULTS: dict[str, Any] = {"learning_rate": 1e-5, "rank": 16}


def register(commands: Any) -> None:
    """Add the `rl` command and its flags."""
    parser = commands.add_parser("rl", help="train a causal policy on the verifier's step rewards")
    parser.add_argument("trajectories", type=Path, help="from `sample`; new steps are drawn at each of their points")
    options.add_retriever(parser)
    options.add_model(parser, "as the verifier")
    options.add_adapter(parser, "policy")
    options.add_adapter(parser, "verifier")
    add_training_flags(parser)
    parser.add_argument("--samples", type=positive, default=4, help="steps drawn at each point (default: %(default)s)")
    parser.add_argument(
        "--kl", type=amount, default=0.04, help="the penalty for leaving --policy (default: %(default)s)"
    )
    parser.add_argument("--token-cost", type=amount, default=0.0, help="taken off a reward of 0 to 1 for each token")
    parser.add_argument("--limit", type=positive, help="use only the first N points")
    parser.set_defaults(command=train)


def train(arguments: argparse.Namespace) -> None:
    """Train the policy by GRPO, and write its adapter to `--out`."""
    check_free(arguments.out)
    start = find_policy(arguments.policy or "cpu")
    if not start.is_causal:
        raise InputError(f"rl needs a causal --policy, and this one is on {start.base}; a T5 policy learns by `dpo`")
    if arguments.base_url and not arguments.model:
        raise InputError("--base-url needs --model: rl runs the policy itself, and only its verifier can be served")
    if arguments.samples < 2:
        raise InputError("--samples must be at least 2, since a step is rewarded for beating the others")
    points = (prefix for row in trajectory_rows(arguments.trajectories) for prefix in prefixes(row))
    form = TextForm.of(start)
    states = {form.prompt(point): point for point in points if point.steps[-1].search is not None}
    rows = [{"prompt": prompt, "state": number} for number, prompt in enumerate(states)][: arguments.limit]
    if not rows:
        raise InputError(f"{arguments.trajectories} holds no search to go on from")
    with needs_extra("train"):
        from prostep_training.trainers.causal import train_grpo
        from prostep_training.trainers.lora import join_processes

    join_processes()  # first, so that the verifier and the embedder go to this process's GPU
    retriever, corpus = options.retriever(arguments, arguments.trajectories, arguments.out)
    verifier = make_verifier(arguments.verifier, options.model(arguments))
    reward = StepReward(list(states.values()), verifier, retriever, arguments.token_cost)
    prompts, aside = set_aside(rows, lambda row: states[str(row["prompt"])].question)

    print(f"Training at {len(prompts)} points, with {len(aside)} set aside", file=sys.stderr)
    config = TrainingConfig.from_flags(arguments, start.base, **_DEFAULTS)
    objective = {"verifier": verifier.name, **{key: getattr(arguments, key) for key in ("samples", "kl", "token_cost")}}
    data = {"points": len(prompts), "hash": digest(rows), "corpus": corpus}
    with staging_dir(arguments.out, data, asdict(config), objective, start.version) as work:
        folder, figures = train_grpo(
            prompts, aside, work, config, start, reward.reward, group=arguments.samples, kl=arguments.kl
        )
        scores = {"held_out_points": len(aside), **figures}
        write_policy_manifest(folder, "rl", config, start, form, objective=objective, data=data, scores=scores)
    print(arguments.out)
