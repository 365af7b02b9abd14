"""End a run: compare the two policies on the test questions, and keep the better one with its model card."""

import shutil
from pathlib import Path

import numpy as np

from prostep.engine.factory import find_policy
from prostep.evaluation.answer_match import exact_match, f1
from prostep.formats.questions import read_questions
from prostep.formats.results import result_from_row
from prostep.stats.intervals import bootstrap
from prostep.storage.rows import read_rows
from prostep_training.pipeline.plan import Plan
from prostep_training.trainers.output_dir import ADAPTER, staging_dir

CARD = "README.md"
_MEASURES = ("F1", "EM", "verified, %")


def conclude(plan: Plan) -> None:
    """Write the better policy and its model card to the run's `policy` folder, in one move."""
    before, after = (_scores(plan.file(f"{name}.jsonl"), plan.file("test.jsonl")) for name in ("before", "after"))
    gain = bootstrap(lambda at: float((after - before)[at, 0].mean()), len(before))
    if gain.value < 0:
        outcome = "**Training made the policy worse, so this is the policy that the run started from.**"
    elif gain.low > 0:
        outcome = "Training made the policy better. This is the trained one."
    else:
        outcome = "This is the trained policy. It did no worse, but its gain may be noise."
    kept = find_policy(plan.start if gain.value < 0 else plan.end)
    origin = "your own" if plan.flags.questions else "model-written, from the corpus that it was trained on"
    strategy = next(read_rows(plan.file("after.jsonl"))).get("run")["settings"]["strategy"]
    lines = [
        "# A prostep policy\n",
        f"{outcome}\n",
        f"| {len(before)} test questions, `{strategy}` | before | after | difference |\n|---|---|---|---|",
        *(_row(name, before[:, column], after[:, column]) for column, name in enumerate(_MEASURES)),
        f"\nBrackets hold a 95% bootstrap interval. The questions are {origin}; no stage trained on them.\n",
        *_blind_spot(plan),
        f"Its base is `{kept.manifest['base']}`, and the recipe was `{Path(plan.flags.recipe).name}`. `prostep.json` "
        "holds each stage's settings and data hashes. Use it with `prostep ask --policy` or `ProStep(policy=…)`.",
    ]
    with staging_dir(plan.file("policy"), kept.version) as work:
        shutil.copytree(kept.folder, work / ADAPTER, copy_function=shutil.copyfile, dirs_exist_ok=True)
        (work / ADAPTER).chmod(0o755)  # the installed package, which it may be a copy of, is often read-only
        (work / ADAPTER / CARD).write_text("\n".join(lines) + "\n", encoding="utf-8")


def _blind_spot(plan: Plan) -> list[str]:
    """Return the card's warning about model-written test questions, if the run used those."""
    if plan.flags.questions:
        return []
    longer = sum(len(question.gold_ids) > 1 for question in read_questions(plan.file("test.jsonl")))
    return [
        f"Of them, {longer} took two hops. They resemble the training questions, so they can hide a loss on real ones: "
        "compare the two policies on questions of your own, with `prostep eval`.\n"
    ]


def _scores(results: Path, questions: Path) -> np.ndarray:
    """Return a row of `_MEASURES` for each question, in percent."""
    found = zip(map(result_from_row, read_rows(results)), read_questions(questions), strict=True)
    rows = (
        (f1(result.best_guess, gold.answers), exact_match(result.best_guess, gold.answers), result.status == "verified")
        for result, gold in found
    )
    return np.array([[100.0 * value for value in row] for row in rows])


def _row(name: str, before: np.ndarray, after: np.ndarray) -> str:
    def mean(values: np.ndarray) -> str:
        return bootstrap(lambda at: float(values[at].mean()), len(values)).text(1)

    return f"| {name} | {mean(before)} | {mean(after)} | {mean(after - before)} |"
