"""The your-LLM profile through a real OpenAI-compatible server, on the notes."""

import argparse
from collections import Counter
from pathlib import Path

from answers import ask
from notes import NOTES
from report import mean, share, table

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, default=50, help="questions")
    parser.add_argument("--out", type=Path, default=Path("runs/server"))
    (arguments, flags), rows = parser.parse_known_args(), []  # the rest, such as --model, go to `prostep ask`
    for strategy in ("one_shot", "greedy", "tree"):
        files = NOTES / "questions.jsonl", NOTES / "corpus", arguments.out / f"{strategy}.jsonl"
        answers = ask(*files, arguments.limit, [*flags, "--strategy", strategy, "--answer-style", "short"])
        tried = (step for item in answers for step in (*item.result.steps[1:], *item.result.tree))
        labels = Counter(step.label for step in tried if step.verdict)
        rows.append(
            [
                strategy,
                mean([item.f1 for item in answers]),
                mean([item.result.cost.policy_calls + item.result.cost.verifier_calls for item in answers]),
                share([item.right for item in answers if item.verified]),
                ", ".join(f"{count} {label}" for label, count in labels.most_common()),
            ]
        )
    table(["strategy", "F1", "calls a question", "right, of the verified", "verdicts"], rows)
