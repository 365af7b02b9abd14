"""Train the T5 verifier: the adapter on labelled checks, then the weights that join its replies to the signals."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from random import Random
from typing import Any

from prostep.errors import InputError
from prostep.evidence.reader import Reader
from prostep.formats.labels import LabelledStep
from prostep.jobs.progress import progress
from prostep.models.adapters import find_adapter, write_manifest
from prostep.models.local import registry
from prostep.models.local.workers import T5, Judge, Scores
from prostep.runtime.run import run_all
from prostep.stats import logistic
from prostep.stats.auroc import auroc
from prostep.storage.cache import digest
from prostep.storage.writing import write_rows
from prostep.verifiers.checks.build import STEP_FORMAT, by_agent
from prostep.verifiers.checks.verifier import CAUTION
from prostep_training.data.check_examples import SHARES, Marked, PromptsOnly, balanced, marked_checks
from prostep_training.data.splits import held_out
from prostep_training.trainers.config import TrainingConfig
from prostep_training.trainers.output_dir import staging_dir
from prostep_training.trainers.t5 import train_t5

SETTINGS: dict[str, Any] = {"learning_rate": 7e-4, "frozen": r"encoder\.block\.[0-5]\..*"}
"""With the encoder's first six layers frozen no gradient passes through them, which saves a fifth of the arithmetic."""

_FEW = 10
"""With fewer held-out checks than this of either verdict, a kind of check is left to the model alone."""
_MODEL_ALONE = {"bias": 0.0, "model": 1.0}
_AGENT_KINDS = ("agent_search", "agent_answer")
_AGENT_STEPS = 1000
_POSITION = ("earlier", "searches")
"""An agent's late steps are often bad, but lateness is no fault: a question may need many hops."""


def train(
    labels: Sequence[LabelledStep], out: Path, recipe: TrainingConfig, limit: int, provenance: dict[str, Any]
) -> None:
    reader = Reader(registry.t5(base=recipe.base), registry.ranker())
    with staging_dir(out, [(label.key, label.good, label.failed) for label in labels], asdict(recipe), limit) as work:
        if not (saved := work / "examples.json").exists():
            training = _thinned([label for label in labels if not held_out(label.group)], limit, Random(recipe.seed))
            marked = _marked(training, PromptsOnly(reader.model, reader.ranker))
            if len({item.good for item in marked}) < 2:
                raise InputError("too few labels: the questions left for training need both good and bad steps")
            write_rows(saved, [[item.example for item in balanced(marked, limit, Random(recipe.seed))]])
        examples = [(prompt, target) for prompt, target in json.loads(saved.read_bytes())]
        print(f"Training on {len(examples)} checks", file=sys.stderr)
        folder = train_t5(examples, work, recipe)

        details = {
            "recipe": asdict(recipe),
            "data": {"examples": len(examples), "hash": digest(examples), **provenance},
        }
        write_manifest(folder, "verifier", STEP_FORMAT, recipe.base, **details)
        model = registry.t5(find_adapter(folder, "verifier", STEP_FORMAT))
        weights, scores = fit_weights(_for_weights(labels, reader), model)
        fitted = {"weights": weights, "caution": CAUTION, "scores": scores}
        write_manifest(folder, "verifier", STEP_FORMAT, recipe.base, **details, **fitted)


def fit_weights(marked: Sequence[Marked], model: T5) -> tuple[dict[str, Any], dict[str, Any]]:
    weights, scores = {}, {}
    for kind in (*SHARES, "conclusion", *_AGENT_KINDS):
        items = list({item.check.prompt: item for item in marked if item.check.weighed_as == kind}.values())
        truth = [item.good for item in items]
        if kind not in _AGENT_KINDS:
            weights[kind] = {"all": _MODEL_ALONE, "signals": {"bias": 0.0}}
        if min(truth.count(True), truth.count(False)) >= _FEW:
            (reply,) = model.run([Judge(tuple(item.check.prompt for item in items))])
            assert isinstance(reply, Scores)
            unused = _POSITION if kind in _AGENT_KINDS else ()
            signals = [{k: v for k, v in item.check.signals.items() if k not in unused} for item in items]
            rows = [{**row, "model": logit} for row, logit in zip(signals, reply.logits, strict=True)]
            weights[kind] = {"all": logistic.fit(rows, truth, _MODEL_ALONE), "signals": logistic.fit(signals, truth)}
            scores[kind] = {"held_out": len(items), "model_auroc": round(auroc(reply.logits, truth), 3)}
            print(f"{kind}: AUROC {scores[kind]['model_auroc']} on {len(items)} held-out checks", file=sys.stderr)
    return weights, scores


def _for_weights(labels: Sequence[LabelledStep], reader: Reader) -> list[Marked]:
    """Real steps that the adapter never saw, so that a score is a probability and not a memory.

    Labelled actions of other agents are too scarce for that, and are weighed mostly by their signals, so all count.
    Their real wrong answers are all subtle, so blatant ones are mixed in.
    """
    real = [label for label in labels if label.origin != "near_miss"]
    acted = [label for label in labels if label.by == "wrong_value"]
    acted += [label for label in real if not held_out(label.group)]
    acted = [label for label in acted if by_agent(label.trajectory)]
    acted = [label for label in acted if label.trajectory.steps[-1].search or label.trajectory.steps[-1].answer]
    seen = [item for item in _marked(acted[:_AGENT_STEPS], reader) if item.check.by_agent]
    return [*_marked([label for label in real if held_out(label.group)], reader), *seen]


def _thinned(labels: list[LabelledStep], limit: int, random: Random) -> list[LabelledStep]:
    """Making a check costs reranker time, so near misses far beyond what can be used are dropped first."""
    made = [label for label in labels if label.origin == "near_miss"]
    return [
        *(label for label in labels if label.origin != "near_miss"),
        *random.sample(made, min(len(made), limit // 4)),
    ]


def _marked(labels: Sequence[LabelledStep], reader: Reader) -> list[Marked]:
    done = dict(progress(run_all((marked_checks(label, reader) for label in labels), 64), len(labels)))
    return [item for number in sorted(done) for item in done[number]]
