"""What the commands that train a policy share: where it starts from, and how it is described afterwards."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from prostep.adapters import Adapter, write_manifest
from prostep.policies import causal, plan
from prostep.tasks import T
from prostep_training.recipe import Recipe
from prostep_training.splits import held_out


def set_aside(items: Sequence[T], group: Callable[[T], str]) -> tuple[list[T], list[T]]:
    """The items to train on, and those to measure on. If that would leave nothing to train on, none is set aside."""
    kept = [item for item in items if not held_out(group(item))]
    return (kept, [item for item in items if held_out(group(item))]) if kept else (list(items), [])


def describe(
    folder: Path, method: str, recipe: Recipe, start: Adapter | None, form: causal.TextForm | None, **details: Any
) -> None:
    """`form` is None for a T5 planner. `after` keeps each earlier stage's record, oldest first."""
    earlier = []
    if start:
        own = {key: start.manifest[key] for key in ("method", "recipe", "data", "scores") if key in start.manifest}
        earlier = [*start.manifest.get("after", []), {"version": start.version, **own}]
    settings = asdict(recipe)
    if start and start.lora:  # the adapter that is trained on keeps its own
        del settings["rank"], settings["dropout"]
    text_form = {"text_form": vars(form)} if form else {}
    step_format = causal.STEP_FORMAT if form else plan.STEP_FORMAT
    details = {"method": method, "recipe": settings, **details, "after": earlier, **text_form}
    write_manifest(folder, "policy", step_format, recipe.base, **details)
    if scores := details.get("scores"):
        print(", ".join(f"{name.replace('_', ' ')} {value}" for name, value in scores.items()), file=sys.stderr)
