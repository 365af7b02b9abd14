"""End a run: compare before and after on the test questions, and keep what did no worse, with its model card."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from prostep.engine.factory import find_policy
from prostep.evaluation.answer_match import exact_match, f1
from prostep.evaluation.correctness import holds_answer
from prostep.formats.questions import Question, read_questions
from prostep.formats.results import read_results
from prostep.models.adapters import find_folder
from prostep.results.result import Result
from prostep.stats.intervals import Estimate, bootstrap
from prostep.storage.rows import read_rows
from prostep_training.pipeline.plan import Plan
from prostep_training.trainers.output_dir import ADAPTER, staging_dir

CARD = "README.md"
_F1, _RIGHT, _WRONG = "F1", "verified and right, %", "verified and wrong, %"

Scores = dict[str, np.ndarray]
"""Each measure's value for each question that it applies to, in percent."""


def conclude(plan: Plan) -> None:
    """Write the result and its model card, in one move. A policy's folder holds its fitted verifier."""
    questions = read_questions(plan.file("test.jsonl"))
    before, after = (_scores(questions, read_results(plan.file(f"{name}.jsonl"))) for name in ("before", "after"))
    between = before if plan.trains_policy else after  # the old policy's, with the new verifier
    if plan.trains_policy and plan.calibrates:
        between = _scores(questions, read_results(plan.file("between.jsonl")))
    gains = {name: after[name] - before[name] for name in before}
    answers = _mean(after[_F1] - between[_F1] if _F1 in after else np.zeros(1))
    trust = _mean(between[_RIGHT] - between[_WRONG] - before[_RIGHT] + before[_WRONG])
    policy = find_policy(plan.start if answers.value < 0 else plan.end)
    verifier = plan.verifier if plan.calibrates and trust.value >= 0 else plan.inherited
    outcomes = [
        *([_outcome("policy", answers)] if plan.trains_policy else []),
        *([_outcome("verifier", trust)] if plan.calibrates else []),
    ]
    strategy = next(read_rows(plan.file("after.jsonl"))).get("run")["settings"]["strategy"]
    lines = [
        f"# A prostep {plan.result.name}\n",
        *(f"{outcome}\n" for outcome in outcomes),
        f"| {len(questions)} test questions, `{strategy}` | before | after | difference |\n|---|---|---|---|",
        *(f"| {name} | {' | '.join(_mean(one[name]).text(1) for one in (before, after, gains))} |" for name in gains),
        "\nAfter is with all that was trained, kept or not. Brackets hold a 95% bootstrap interval. "
        f"{_origin(plan, questions)}\n",
        f"The recipe was `{Path(plan.flags.recipe).name}`, and `prostep.json` holds each stage's settings. "
        + _use(plan, has_verifier=verifier is not None),
    ]
    with staging_dir(plan.result, policy.version, verifier) as work:
        home = work / ADAPTER / "verifier" if plan.trains_policy else work / ADAPTER
        if plan.trains_policy:
            _copy(policy.folder, work / ADAPTER)
        if verifier or not plan.trains_policy:
            _copy(verifier or find_folder("cpu", "verifier"), home)
        (work / ADAPTER / CARD).write_text("\n".join(lines) + "\n", encoding="utf-8")


def _copy(source: Path, target: Path) -> None:
    shutil.copytree(source, target, copy_function=shutil.copyfile, dirs_exist_ok=True)
    for folder, _, _ in os.walk(target):  # the installed package, which it may be a copy of, is often read-only
        Path(folder).chmod(0o755)


def _outcome(role: str, gain: Estimate) -> str:
    if gain.value < 0:
        return f"**Training made the {role} worse, so this is the {role} that the run started from.**"
    if gain.low > 0:
        return f"Training made the {role} better. This is the trained one."
    return f"This is the trained {role}. It did no worse, but its gain may be noise."


def _origin(plan: Plan, questions: Sequence[Question]) -> str:
    """Return where the test questions came from, with a warning if they were written."""
    if plan.flags.questions:
        return "The questions are your own, and no stage trained on them."
    longer = sum(len(question.gold_ids) > 1 for question in questions)
    return (
        f"The questions were written from the corpus, and no stage trained on them. Of them, {longer} took two hops. "
        "They resemble the training questions, so they can hide a loss on real ones: compare before and after on "
        "questions of your own, with `prostep eval`."
    )


def _use(plan: Plan, *, has_verifier: bool) -> str:
    role = plan.result.name
    brings = " That brings the verifier in `verifier/` along, which an LLM can use too." if plan.trains_policy else ""
    return f"Use it with `prostep ask --{role}` or `ProStep({role}=…)`.{brings * has_verifier}"


def _scores(questions: Sequence[Question], results: Sequence[Result]) -> Scores:
    pairs = list(zip(questions, results, strict=True))
    covered = [(result.best_guess, question.answers) for question, result in pairs if question.covered]
    verified = [(result.status == "verified", holds_answer(question, result.best_guess)) for question, result in pairs]
    columns = {
        _F1: [f1(*pair) for pair in covered],
        "EM": [exact_match(*pair) for pair in covered],
        _RIGHT: [passed and right for passed, right in verified],
        _WRONG: [passed and not right for passed, right in verified],
        "not covered, and declined, %": [result.answer is None for question, result in pairs if not question.covered],
    }
    return {name: 100.0 * np.array(values, float) for name, values in columns.items() if values}


def _mean(values: np.ndarray) -> Estimate:
    return bootstrap(lambda at: float(values[at].mean()), len(values))
