"""`prostep-train calibrate`: fit a T5 verifier's thresholds to the near misses of a corpus."""

import argparse
import sys
from pathlib import Path
from typing import Any

from prostep.errors import InputError
from prostep.formats.labels import read_labels
from prostep.models.adapters import find_adapter
from prostep.verifiers.checks.manifest import STEP_FORMATS
from prostep_training.commands.options import fraction
from prostep_training.trainers import thresholds
from prostep_training.trainers.output_dir import check_free


def register(commands: Any) -> None:
    """Add the `calibrate` command and its flags."""
    parser = commands.add_parser("calibrate", help="fit a T5 verifier's thresholds to labelled steps")
    parser.add_argument("labels", type=Path, nargs="+", help="from `misses`; none that the verifier trained on")
    parser.add_argument("--verifier", default="cpu", help="cpu, an adapter folder, or hf:OWNER/NAME (default: cpu)")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the fitted copy")
    parser.add_argument(
        "--miss-rate", type=fraction, default=0.15, help="the share of bad steps that may pass (default: %(default)s)"
    )
    parser.set_defaults(command=calibrate)


def calibrate(arguments: argparse.Namespace) -> None:
    """Write the fitted verifier to `--out`, and print how many good and bad checks of each kind it passes."""
    check_free(arguments.out)
    start = find_adapter(arguments.verifier, "verifier", *STEP_FORMATS)
    if not (labels := read_labels(arguments.labels)):
        raise InputError(f"{arguments.labels[0]} holds no labels")
    for kind, found in thresholds.fit(labels, start, arguments.miss_rate, arguments.out).items():
        told = "at odds of {min_odds}, it passes {good_passed} of {good} good checks and {bad_passed} of {bad} bad"
        print(f"{kind}: {told.format(**found)}", file=sys.stderr)
    print(arguments.out)
