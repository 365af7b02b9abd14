"""Fit the weights of `cpu-large`, whose grounding checks go to flan-t5-large with no adapter."""

import argparse
import json
from pathlib import Path
from random import Random

from benchmarks import model_cache
from prostep.evidence.reader import Reader
from prostep.formats.labels import read_labels
from prostep.models.local import registry
from prostep.verifiers.checks.check import GROUNDING
from prostep.verifiers.checks.scorers import T5Scorer
from prostep_training.data.check_examples import distinct
from prostep_training.trainers.t5_verifier import fit_weights, held_out_checks

LARGE = "google/flan-t5-large"
SAMPLE = {"fact": 140, "claim": 120, "answer": 60}
"""Checks of each kind. A handful of weights needs no more, and the model is slow."""

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, help="the file that build_labels.py wrote")
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    model_cache.install()
    checks = distinct(held_out_checks(read_labels([arguments.labels]), Reader(registry.t5(), registry.ranker())))
    Random(0).shuffle(checks)
    sample = [item for kind in GROUNDING for item in [c for c in checks if c.check.kind == kind][: SAMPLE[kind]]]
    weights, scores = fit_weights(sample, T5Scorer(registry.t5(base=LARGE)))
    changes = {
        "models": {"grounding": {"name": LARGE, "kind": "t5"}},
        "weights": {kind: weights[kind] for kind in GROUNDING},
        "scores": scores,
    }
    arguments.out.write_text(json.dumps(changes, indent=2) + "\n", encoding="utf-8")
