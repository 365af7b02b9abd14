"""Fit a T5 verifier's thresholds to one corpus. The model is left as it is."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from prostep.formats.labels import LabelledStep
from prostep.models.adapters import Adapter, find_adapter, write_manifest
from prostep.runtime.run import run_in_order
from prostep.verifiers.calibration import Calibration
from prostep.verifiers.checks.check import Kind
from prostep.verifiers.checks.loading import from_adapter
from prostep.verifiers.checks.manifest import MIN_ODDS, STEP_FORMAT, migrated
from prostep.verifiers.checks.verdicts import CheckScore
from prostep_training.data.check_examples import LabelledCheck, checks_of, distinct
from prostep_training.trainers.output_dir import ADAPTER, copy_lora, staging_dir

LOWEST: dict[Kind, float] = {"fact": MIN_ODDS["fact"], "extract": 1.0}
"""The kinds of check that are fitted, and the least odds for each. A fact's can only rise, since they were chosen on
traps that a corpus's near misses do not hold."""
_HIGHEST = 9.0
_FEW = 30
"""With fewer bad checks of a kind than this, its odds stay."""

Scored = list[tuple[LabelledCheck, CheckScore]]


def fit(labels: Sequence[LabelledStep], start: Adapter, miss_rate: float, out: Path) -> dict[str, Any]:
    """Write a copy of a verifier in which `miss_rate` of the bad checks pass, and return what was found for each kind.

    Only the bad ones set a threshold. Written questions share more words with their passages than real ones do, so
    their right answers score too well to say where the line should be.
    """
    verifier = from_adapter(start, "every")
    checks = [item for item in distinct(checks_of(labels, verifier.reader)) if item.check.kind in LOWEST]
    scores = run_in_order(verifier.score([item.check]) for item in checks)
    scored = [(item, score) for item, (score,) in zip(checks, scores, strict=True)]
    manifest = {key: value for key, value in migrated(start.manifest).items() if key != "calibration"}
    odds = manifest.get("min_odds", MIN_ODDS) | _odds(scored, miss_rate)
    scored = [(item, replace(score, min_odds=odds.get(item.check.kind, 1.0))) for item, score in scored]
    found = {kind: _passing([pair for pair in scored if pair[0].check.kind == kind]) for kind in LOWEST}
    manifest |= {"min_odds": odds, "fitted": {"miss_rate": miss_rate, "checks": found}}

    with staging_dir(out) as work:
        copy_lora(start.folder, folder := work / ADAPTER)
        write_manifest(folder, **manifest)
        name = from_adapter(find_adapter(folder, "verifier", STEP_FORMAT), "every").name
        write_manifest(folder, **manifest, calibration=Calibration(name, _confidence(start)).to_dict())
    return {kind: {"min_odds": odds.get(kind, 1.0), **counts} for kind, counts in found.items()}


def _odds(scored: Scored, miss_rate: float) -> dict[Kind, float]:
    odds = {}
    for kind, lowest in LOWEST.items():
        bad = [score for item, score in scored if item.check.kind == kind and not item.good and not item.check.veto]
        if len(bad) >= _FEW:
            line = float(np.quantile([score.probability for score in bad], 1 - miss_rate))
            odds[kind] = round(float(np.clip(line / max(1 - line, 1e-6), lowest, _HIGHEST)), 2)
    return odds


def _passing(scored: Scored) -> dict[str, int]:
    good, bad = ([score.passes for item, score in scored if item.good == side] for side in (True, False))
    return {"good": len(good), "good_passed": sum(good), "bad": len(bad), "bad_passed": sum(bad)}


def _confidence(start: Adapter) -> Mapping[str, float]:
    """Return the map from scores to confidence: the verifier's own, or else the bundled one's.

    A score is 0.5 wherever the threshold is, so the map carries over. One fitted to near misses, of which half are
    wrong by design, would be too low for real answers.
    """
    bundled = find_adapter("cpu", "verifier", STEP_FORMAT)
    weights: Mapping[str, float] = (migrated(start.manifest).get("calibration") or bundled.manifest["calibration"])[
        "weights"
    ]
    return weights
