"""Train the parts of a T5 policy one after another, and put them together as one adapter."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from prostep.models.adapters import Adapter
from prostep.models.local.registry import RANKER
from prostep.storage.writing import write_rows
from prostep_training.data.lessons import Lessons
from prostep_training.data.preference_pairs import PARTS, Objective, Pair, PolicyPart
from prostep_training.trainers import reranker, t5
from prostep_training.trainers.config import TrainingConfig
from prostep_training.trainers.lora import is_first_process, leave_to_first_process
from prostep_training.trainers.output_dir import ADAPTER, copy_lora

Figures = dict[str, float]
Training = Callable[[Path, TrainingConfig, Adapter | None], tuple[Path, Figures]]
"""Trains one part in a folder, from its adapter if it has one. Returns the PEFT folder, and any held-out figures."""

_CHOSEN_ONLY = Objective(beta=0.0, sft_weight=1.0)
_FEW = 16
_DONE = "figures.json"


def train_sft(lessons: Lessons, work: Path, config: TrainingConfig, start: Adapter | None) -> Path:
    """Train each part that has lessons, and return the policy's folder."""

    def imitating(examples: Sequence[tuple[str, str]]) -> Training:
        return lambda *how: (t5.train_t5(examples, *how), {})

    choosing = partial(reranker.train_dpo, lessons.choices, (), objective=_CHOSEN_ONLY)
    trainings: dict[PolicyPart, Training] = {
        "planner": imitating(lessons.plans),
        "reranker": choosing,
        "reader": imitating(lessons.readings),
    }
    return _trained(
        {part: trainings[part] for part in PARTS if _is_worth(part, lessons.counts[part], start)}, work, config, start
    )[0]


def train_dpo(
    pairs: Sequence[Pair],
    aside: Sequence[Pair],
    work: Path,
    config: TrainingConfig,
    start: Adapter,
    objective: Objective,
) -> tuple[Path, Figures]:
    """Train each part that has pairs. Returns the policy's folder, and the figures on the pairs set aside."""
    trainings: dict[PolicyPart, Training] = {}
    for part in PARTS:
        own, held_out = ([pair for pair in some if pair.part == part] for some in (pairs, aside))
        if _is_worth(part, len(own), start):
            trainer = reranker.train_dpo if part == "reranker" else t5.train_dpo
            trainings[part] = partial(trainer, own, held_out, objective=objective)
    return _trained(trainings, work, config, start)


def _is_worth(part: PolicyPart, rows: int, start: Adapter | None) -> bool:
    """A part with weights of its own is one more model to load and to run, which a handful of rows does not repay."""
    is_new = part != "planner" and not (start and part in start.parts)
    if is_new and 0 < rows < _FEW:
        print(f"The {part} is left as it is: it has {rows} examples, and needs {_FEW}", file=sys.stderr)
    return rows >= (_FEW if is_new else 1)


def _trained(
    trainings: Mapping[PolicyPart, Training], work: Path, config: TrainingConfig, start: Adapter | None
) -> tuple[Path, Figures]:
    """A part that is not trained is copied from `start`. One that was finished before a kill is not trained again."""
    before: dict[Any, Adapter] = {"planner": start, **start.parts} if start else {}
    for part, training in trainings.items():
        if not (done := work / part / _DONE).exists():
            print(f"Training the {part}", file=sys.stderr)
            _, found = training(done.parent, _config_of(part, config, before.get(part)), before.get(part))
            if is_first_process():
                write_rows(done, [found])
    leave_to_first_process()

    figures = {
        (name if part == "planner" else f"{part}_{name}"): value
        for part in trainings
        for name, value in json.loads((work / part / _DONE).read_bytes()).items()
    }
    folders = {part: adapter.folder for part, adapter in before.items()}
    folders |= {part: work / part / ADAPTER for part in trainings}
    for part, folder in folders.items():
        copy_lora(folder, work / ADAPTER / ("" if part == "planner" else part))
    return work / ADAPTER, figures


def _config_of(part: PolicyPart, config: TrainingConfig, start: Adapter | None) -> TrainingConfig:
    if part == "reranker":
        return replace(config, base=start.base if start else RANKER, frozen="classifier")
    return replace(config, frozen=t5.LOWER_ENCODER) if part == "reader" else config
