"""How good the CPU profile's answers are, what they cost in tokens, and what `verified` and `confidence` are worth."""

import argparse
from pathlib import Path

import numpy as np
from answers import SETS, Answer, ask, dev_files
from report import bootstrap, mean, share, table

from prostep.formats.questions import read_questions
from prostep.storage.rows import read_rows
from prostep.storage.writing import write_rows
from prostep.verifiers.calibration import calibrate, confidence

RUNS = {
    "one_shot": ["--strategy", "one_shot"],
    "greedy": ["--strategy", "greedy"],
    "tree": [],
    "tree-every": ["--checking", "every"],
    "tree-answer": ["--checking", "answer"],
    "best_of_n": ["--strategy", "best_of_n"],
}
UNANSWERABLE = "unanswerable"
Run = dict[str, list[Answer]]


def pooled(run: Run) -> list[Answer]:
    return [answer for answers in run.values() for answer in answers]


def scores(runs: dict[str, Run]) -> None:
    rows = [
        [name, *(mean([item.f1 for item in answers]) for answers in (*run.values(), pooled(run))), tokens(run)]
        for name, run in runs.items()
    ]
    for other in ("one_shot", "greedy"):
        if {"tree", other} <= runs.keys():
            gains = [[a.f1 - b.f1 for a, b in zip(runs["tree"][s], runs[other][s], strict=True)] for s in SETS]
            ratio = f"× {tokens(runs['tree']) / tokens(runs[other]):.2f}"
            rows.append([f"tree − {other}", *map(mean, gains), mean(np.concatenate(gains).tolist()), ratio])
    table(["F1", *SETS, "all", "tokens a question"], rows)


def tokens(run: Run) -> int:
    return round(np.mean([answer.tokens for answer in pooled(run)]))


def verified(runs: dict[str, Run]) -> None:
    rows = [
        [
            name,
            share([item.verified for item in answers]),
            share([item.right for item in answers if item.verified]),
            share([item.right for item in answers if not item.verified]),
            share([item.verified and not item.right for item in answers]),
        ]
        for name, answers in zip(runs, map(pooled, runs.values()), strict=True)
        if any(item.verified for item in answers)
    ]
    table(["run", "verified", "right, of those", "right, of the rest", "verified but wrong"], rows)


def calibration_errors(answers: list[Answer]) -> None:
    """Expected calibration error over ten equal bins: as bundled, and with each half scored by a fit to the other."""
    halves = answers[1::2], answers[::2]
    fits = [calibrate("", [a.result.steps for a in half], [a.right for a in half], 0.15) for half in halves]
    bundled = [answer.result.confidence for answer in answers]
    refitted = [confidence(answer.result.steps, fits[number % 2]) for number, answer in enumerate(answers)]

    def error(confidences: list[float | None]) -> str:
        stated = np.array([value or 0.0 for value in confidences])
        gap, bins = stated - [answer.right for answer in answers], np.minimum(stated * 10, 9).astype(int)
        return bootstrap(lambda at: np.abs(np.bincount(bins[at], gap[at])).sum() / len(at), len(answers), digits=3)

    table(["calibration error, as bundled", "fitted to the other half"], [[error(bundled), error(refitted)]])


def thresholds(answers: list[Answer]) -> None:
    """Whether a threshold fitted to one half of the answers holds its error rate on the other half, and vice versa."""
    halves, rows = (answers[1::2], answers[::2]), []
    for rate in (0.15, 0.25, 0.35):
        fits = [calibrate("", [a.result.steps for a in half], [a.right for a in half], rate) for half in halves]
        wrong = [
            not answer.right
            for fit, other in zip(fits, reversed(halves), strict=True)
            for answer in other
            if fit.min_confidence and (confidence(answer.result.steps, fit) or 0.0) >= fit.min_confidence
        ]
        rows.append([f"{rate:.0%}", [fit.min_confidence for fit in fits], share(wrong) if wrong else "none kept"])
    table(["error rate", "min_confidence", "wrong, of those kept"], rows)


def plot(runs: dict[str, Run], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, run in runs.items():
        f1 = np.array([answer.f1 for answer in pooled(run)])
        axes.errorbar(tokens(run), f1.mean(), 1.96 * f1.std() / np.sqrt(len(f1)), fmt="o", capsize=3, label=name)
    axes.set(xlabel="tokens a question, the reranker's included", ylabel="F1, with its 95% interval", xlim=0)
    axes.legend(loc="lower right", ncols=2, frameon=False)
    figure.savefig(path, dpi=130)


def without_last_gold(questions: Path, corpus: Path, limit: int, out: Path) -> Path:
    if not out.exists():
        hidden = {question.gold_ids[-1] for question in read_questions(questions)[:limit]}
        write_rows(out, (row.fields for row in read_rows(corpus) if row.text("id") not in hidden))
    return out


def run_set(run: str, name: str, arguments: argparse.Namespace) -> list[Answer]:
    (questions, corpus), out, limit = dev_files(arguments.data, name), arguments.out / run, arguments.limit
    if run == UNANSWERABLE:
        corpus = without_last_gold(questions, corpus, limit, out / f"{name}.corpus-{limit}.jsonl")
    return ask(questions, corpus, out / f"{name}.jsonl", limit, RUNS.get(run, []))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds qa/NAME/dev")
    parser.add_argument("--runs", nargs="+", choices=[*RUNS, UNANSWERABLE], default=[*RUNS, UNANSWERABLE])
    parser.add_argument("--limit", type=int, default=150, help="questions from each set")
    parser.add_argument("--out", type=Path, default=Path("runs/quality"))
    parser.add_argument("--plot", type=Path, help="a picture of F1 against tokens")
    arguments = parser.parse_args()
    runs = {run: {name: run_set(run, name, arguments) for name in SETS} for run in arguments.runs}
    answerable = {name: run for name, run in runs.items() if name != UNANSWERABLE}
    scores(answerable)
    verified(runs)
    if "tree" in runs:
        calibration_errors(pooled(runs["tree"]))
        thresholds(pooled(runs["tree"]))
    if arguments.plot:
        plot(answerable, arguments.plot)
