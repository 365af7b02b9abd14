"""Record in a manifest how an adapter was trained."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from prostep.models.adapters import Adapter, write_manifest
from prostep.policies import causal, planner_moves
from prostep_training.trainers.config import TrainingConfig


def lineage(config: TrainingConfig, start: Adapter | None) -> dict[str, Any]:
    """Return a manifest's `recipe`, and its `after`, which keeps each earlier stage's record, oldest first."""
    earlier = []
    if start:
        own = {key: start.manifest[key] for key in ("method", "recipe", "data", "scores") if key in start.manifest}
        earlier = [*start.manifest.get("after", []), {"version": start.version, **own}]
    settings = asdict(config)
    if start and start.lora:  # the adapter that is trained on keeps its own
        del settings["rank"], settings["dropout"], settings["frozen"]
    return {"recipe": settings, "after": earlier}


def write_policy_manifest(
    folder: Path,
    method: str,
    config: TrainingConfig,
    start: Adapter | None,
    form: causal.TextForm | None,
    **details: Any,
) -> None:
    """Write the manifest of the policy in `folder`, and print its scores. `form` is None for a T5 planner."""
    text_form = {"text_form": vars(form)} if form else {}
    step_format = causal.STEP_FORMAT if form else planner_moves.STEP_FORMAT
    details = {"method": method, **lineage(config, start), **details, **text_form}
    write_manifest(folder, "policy", step_format, config.base, **details)
    if scores := details.get("scores"):
        print(", ".join(f"{name.replace('_', ' ')} {value}" for name, value in scores.items()), file=sys.stderr)
