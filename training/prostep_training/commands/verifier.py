"""`prostep-train verifier`: check the labels, add near misses, and train a verifier on the base that was asked for."""

import argparse
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from prostep.cli.common import positive
from prostep.errors import InputError, needs_extra
from prostep.formats.labels import read_labels
from prostep.models.adapters import BASE, find_adapter
from prostep.verifiers.checks.manifest import STEP_FORMATS
from prostep_training.commands.options import add_training_flags
from prostep_training.data.near_misses import KINDS, near_misses
from prostep_training.trainers.config import TrainingConfig
from prostep_training.trainers.output_dir import check_free

_ONE_KIND = 36
"""A kind of near miss is at most one in this many of the examples."""


def register(commands: Any) -> None:
    parser = commands.add_parser("verifier", help="train a verifier on labelled steps")
    parser.add_argument("labels", type=Path, nargs="+", help="label files; a person's label wins over any other")
    add_training_flags(parser)
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--base", default=BASE, help="a T5 model, or a causal chat model (default: %(default)s)")
    start.add_argument("--verifier", help="go on from this T5 verifier: cpu, an adapter folder, or hf:OWNER/NAME")
    parser.add_argument(
        "--limit", type=positive, default=6000, help="train on at most N examples (default: %(default)s)"
    )
    parser.add_argument("--leave-out", choices=KINDS, help="train on no near miss of this kind, to test on it")
    parser.set_defaults(command=train)


def train(arguments: argparse.Namespace) -> None:
    check_free(arguments.out)
    start = find_adapter(arguments.verifier, "verifier", *STEP_FORMATS) if arguments.verifier else None
    labels = read_labels(arguments.labels)
    if len(classes := {"good" if label.good else "bad" for label in labels}) < 2:
        found = f"all {len(labels)} labels are {classes.pop()}" if classes else "there are no labels"
        raise InputError(f"{found}; a verifier needs both good and bad steps to learn from")
    labels = [
        label
        for label in (*labels, *near_misses(labels, arguments.seed, arguments.limit // _ONE_KIND + 1))
        if label.origin == "person" or label.by != arguments.leave_out
    ]
    origins = dict(Counter(label.origin for label in labels))
    print("Labels: " + ", ".join(f"{count} {origin}" for origin, count in origins.items()), file=sys.stderr)
    with needs_extra("train"):
        from prostep.models.local.loading import is_encoder_decoder
        from prostep_training.trainers import causal_verifier, t5_verifier

    base, provenance = start.base if start else arguments.base, {"labels": origins, "left_out": arguments.leave_out}
    if is_encoder_decoder(base):
        config = TrainingConfig.from_flags(arguments, base, **t5_verifier.SETTINGS)
        t5_verifier.train(labels, arguments.out, config, arguments.limit, provenance, start)
    else:
        config = TrainingConfig.from_flags(arguments, base, **causal_verifier.SETTINGS)
        causal_verifier.train(labels, arguments.out, config, arguments.limit, provenance)
    print(arguments.out)
