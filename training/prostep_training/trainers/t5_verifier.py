"""Train the T5 verifier: the adapter on labelled checks, then the weights that join its replies to the signals."""

import json
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from random import Random
from typing import Any

from prostep.errors import InputError
from prostep.evidence.reader import Reader
from prostep.formats.labels import LabelledStep
from prostep.models.adapters import Adapter, find_adapter, write_manifest
from prostep.models.local import registry
from prostep.runtime.run import run_in_order
from prostep.stats import logistic
from prostep.stats.auroc import auroc
from prostep.storage.cache import digest
from prostep.storage.writing import write_rows
from prostep.verifiers.checks.manifest import MIN_ODDS, MODEL_ALONE, STEP_FORMAT, migrated
from prostep.verifiers.checks.scorers import CheckScorer, T5Scorer
from prostep_training.data.check_examples import (
    SHARES,
    LabelledCheck,
    PromptsOnly,
    balanced,
    checks_of,
    distinct,
)
from prostep_training.data.splits import held_out
from prostep_training.trainers.config import TrainingConfig
from prostep_training.trainers.lora import leave_to_first_process
from prostep_training.trainers.manifest import lineage
from prostep_training.trainers.output_dir import staging_dir
from prostep_training.trainers.t5 import LOWER_ENCODER, train_t5

SETTINGS: dict[str, Any] = {"learning_rate": 7e-4, "frozen": LOWER_ENCODER}

_FEW = 10
"""With fewer held-out checks than this of either verdict, a kind of check is left to the model alone."""
_ENOUGH = 140
"""With fewer held-out checks of a kind than this, an adapter that goes on from another keeps that one's weights."""
_MOST = 800
"""Held-out checks of one kind. A handful of weights needs no more."""


def train(
    labels: Sequence[LabelledStep],
    out: Path,
    config: TrainingConfig,
    limit: int,
    provenance: dict[str, Any],
    start: Adapter | None = None,
) -> None:
    """Train an adapter on at most `limit` checks, and fit its weights on the questions that were set aside."""
    reader = Reader(registry.t5(base=config.base), registry.ranker())
    verdicts = [(label.key, label.good, label.failed) for label in labels]
    with staging_dir(out, verdicts, asdict(config), limit, start and start.version) as work:
        if not (saved := work / "examples.json").exists():
            training = [label for label in labels if not held_out(label.group)]
            checks = checks_of(training, PromptsOnly(reader.model, reader.ranker))
            if len({item.good for item in checks}) < 2:
                raise InputError("too few labels: the questions left for training need both good and bad steps")
            chosen = balanced(checks, limit, Random(config.seed))
            counts = Counter(item.check.kind for item in chosen)
            print("Checks: " + ", ".join(f"{count} {kind}" for kind, count in counts.items()), file=sys.stderr)
            write_rows(saved, [[item.example for item in chosen]])
        examples = [(prompt, target) for prompt, target in json.loads(saved.read_bytes())]
        print(f"Training on {len(examples)} checks", file=sys.stderr)
        folder = train_t5(examples, work, config, start)
        leave_to_first_process()

        details = {
            **lineage(config, start),
            "data": {"examples": len(examples), "hash": digest(examples), **provenance},
        }
        write_manifest(folder, "verifier", STEP_FORMAT, config.base, **details)
        scorer = T5Scorer(registry.t5(find_adapter(folder, "verifier", STEP_FORMAT)))
        weights, scores = fit_weights(held_out_checks(labels, reader), scorer)
        fitted = {"weights": weights, "min_odds": MIN_ODDS, "scores": scores}
        if start:
            own = migrated(start.manifest)
            refitted = {kind: weights[kind] for kind, found in scores.items() if found["held_out"] >= _ENOUGH}
            fitted |= {"weights": own["weights"] | refitted, "min_odds": own.get("min_odds", MIN_ODDS)}
        write_manifest(folder, "verifier", STEP_FORMAT, config.base, **details, **fitted)


def held_out_checks(labels: Sequence[LabelledStep], reader: Reader) -> list[LabelledCheck]:
    """Return the checks of real steps that no adapter sees, so that a score is a probability and not a memory."""
    return checks_of([label for label in labels if label.origin != "near_miss" and held_out(label.group)], reader)


def fit_weights(checks: Sequence[LabelledCheck], scorer: CheckScorer) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the weights of each kind of check, and the AUROC of the model alone on it."""
    weights: dict[str, Any] = dict.fromkeys(SHARES, MODEL_ALONE)
    scores: dict[str, Any] = {}
    for kind in SHARES:
        items = [item for item in distinct(checks) if item.check.kind == kind]
        items = Random(0).sample(items, min(len(items), _MOST))
        truth = [item.good for item in items]
        if min(truth.count(True), truth.count(False)) >= _FEW:
            logits = [replies[0].logit for replies in run_in_order(scorer.score([item.check]) for item in items)]
            rows = [{**item.check.signals, "model": logit} for item, logit in zip(items, logits, strict=True)]
            weights[kind] = _fit_doubts(rows, truth)
            scores[kind] = {"held_out": len(items), "model_auroc": round(auroc(logits, truth), 3)}
            print(f"{kind}: AUROC {scores[kind]['model_auroc']} on {len(items)} held-out checks", file=sys.stderr)
    return weights, scores


def _fit_doubts(rows: list[dict[str, float]], truth: list[bool]) -> dict[str, float]:
    """A signal that would raise a score has not earned its place, so it is dropped and the rest are fitted again."""
    weights = logistic.fit(rows, truth, MODEL_ALONE)
    worst = max(weights.keys() - MODEL_ALONE.keys(), key=weights.__getitem__, default=None)
    if worst is None or weights[worst] < 0:
        return weights
    return _fit_doubts([{name: value for name, value in row.items() if name != worst} for row in rows], truth)
