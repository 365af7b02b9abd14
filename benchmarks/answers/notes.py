"""The CPU profile on notes that are not Wikipedia, with made-up names."""

import argparse
from pathlib import Path

from answers import ask
from report import mean, share, table

NOTES = Path(__file__).parent / "notes"

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/notes"))
    out, rows = parser.parse_args().out, []
    for strategy in ("one_shot", "greedy", "tree"):
        answers = ask(
            NOTES / "questions.jsonl", NOTES / "corpus", out / f"{strategy}.jsonl", 50, ["--strategy", strategy]
        )
        verified = share([item.verified for item in answers]), share([item.right for item in answers if item.verified])
        rows.append([strategy, mean([item.f1 for item in answers]), *(verified if strategy == "tree" else ("", ""))])
    table(["strategy", "F1", "verified", "right, of those"], rows)
