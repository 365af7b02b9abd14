"""What int8 on CTranslate2 costs in F1, against float32 in transformers, on the same questions."""

import argparse
import os
from pathlib import Path

from answers import SETS, ask, dev_files
from report import mean, share, table

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds qa/NAME/dev")
    parser.add_argument("--limit", type=int, default=60, help="questions from each set")
    parser.add_argument("--out", type=Path, default=Path("runs/runtimes"))
    arguments, runs = parser.parse_args(), []
    for runtime in ("ctranslate2", "transformers"):
        os.environ["PROSTEP_RUNTIME"], folder = runtime, arguments.out / runtime
        sets = (ask(*dev_files(arguments.data, name), folder / f"{name}.jsonl", arguments.limit) for name in SETS)
        runs.append([answer for answers in sets for answer in answers])
    pairs = list(zip(*runs, strict=True))
    difference = mean([fast.f1 - plain.f1 for fast, plain in pairs])
    same = share([fast.result.best_guess == plain.result.best_guess for fast, plain in pairs])
    scores = [mean([answer.f1 for answer in run]) for run in runs]
    table(["F1, CTranslate2", "F1, transformers", "difference", "same answer"], [[*scores, difference, same]])
