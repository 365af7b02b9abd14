"""Build a check verifier from its name: `cpu`, `cpu-large`, an adapter, or a cross-encoder."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from prostep.evidence.reader import Reader
from prostep.models.adapters import BUNDLED, Adapter, find_adapter
from prostep.models.local import registry
from prostep.schema.options import Checking
from prostep.storage.cache import digest
from prostep.storage.rows import Row
from prostep.verifiers.calibration import Calibration
from prostep.verifiers.checks.check import GROUNDING
from prostep.verifiers.checks.manifest import MODEL_ALONE, STEP_FORMATS, Scoring, migrated
from prostep.verifiers.checks.scorers import CheckScorer, EntailmentScorer, SplitScorer, T5Scorer
from prostep.verifiers.checks.verifier import CheckVerifier

LARGE = "cpu-large"
LARGE_MANIFEST = BUNDLED / "verifier" / "large.json"
"""What `cpu-large` changes in the bundled verifier's manifest."""


def from_adapter(adapter: Adapter, checking: Checking, changes: Mapping[str, Any] | None = None) -> CheckVerifier:
    """Return an adapter's verifier. `changes` replace parts of its manifest, and its weights kind by kind."""
    manifest = dict(migrated(adapter.manifest))
    if changes:
        manifest |= {"calibration": None, **changes, "weights": manifest["weights"] | changes["weights"]}
    scoring = Scoring.read(manifest, str(adapter.folder))
    models = scoring.models
    scorer: CheckScorer = T5Scorer(registry.t5(adapter))
    if models.grounding and models.grounding.kind == "t5":
        scorer = SplitScorer(T5Scorer(registry.t5(base=models.grounding.name)), scorer)
    elif models.grounding:
        scorer = SplitScorer(EntailmentScorer(registry.cross_encoder(models.grounding.name)), scorer)
    reader = Reader(registry.t5(base=models.reader or adapter.base), registry.ranker(models.reranker))
    name = (
        f"{models.grounding.name if models.grounding else adapter.base}+{digest(adapter.version, scoring.model_dump())}"
    )
    verifier = CheckVerifier(name, scorer, reader, scoring, checking)
    if fitted := manifest.get("calibration"):
        verifier.calibration = Calibration.from_row(Row(fitted, str(adapter.folder)))
    return verifier


def large(checking: Checking) -> CheckVerifier:
    """Return the bundled verifier with flan-t5-large for the grounding checks."""
    return from_adapter(_bundled(), checking, json.loads(LARGE_MANIFEST.read_bytes()))


def from_cross_encoder(name: str | Path, checking: Checking) -> CheckVerifier:
    """Return the bundled verifier with an NLI or grounding model, at its own word, for the grounding checks."""
    grounding = {"name": str(name), "kind": "entailment"}
    changes = {"models": {"grounding": grounding}, "weights": dict.fromkeys(GROUNDING, MODEL_ALONE)}
    return from_adapter(_bundled(), checking, changes)


def _bundled() -> Adapter:
    return find_adapter("cpu", "verifier", *STEP_FORMATS)
