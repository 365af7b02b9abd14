"""What int8 on CTranslate2 costs in F1, against float32 in transformers, on the same questions."""

import argparse
import os
from collections.abc import Iterator
from unittest.mock import patch

from benchmarks.harness import scores
from benchmarks.harness.questions import ask_sets
from benchmarks.harness.report import Table, share
from prostep.cli.common import positive


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--limit", type=positive, default=60, help="questions from each set (%(default)s)")


def run(options: argparse.Namespace) -> Iterator[Table]:
    runs = []
    for runtime in ("ctranslate2", "transformers"):
        with patch.dict(os.environ, PROSTEP_RUNTIME=runtime):
            runs.append(scores.pooled(ask_sets(options.data, options.limit)))
    same = share([fast.result.best_guess == plain.result.best_guess for fast, plain in zip(*runs, strict=True)])
    header = ["F1, CTranslate2", "F1, transformers", "difference", "same answer"]
    yield Table("scores", header, [[*map(scores.f1, runs), scores.gain(*runs), same]])
