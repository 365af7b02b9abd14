"""EM and F1 of `tree` beside `one_shot`, on the three multi-hop sets and on two that no adapter was trained on."""

import argparse
from pathlib import Path

from answers import SETS, ask, dev_files
from report import mean, table

from prostep.evaluation.answer_match import exact_match

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds qa/NAME/dev")
    parser.add_argument("--limit", type=int, default=150, help="questions from each set")
    parser.add_argument("--out", type=Path, default=Path("runs/quality"))
    arguments, rows = parser.parse_args(), []
    for name in (*SETS, "popqa", "bamboogle"):
        files, cells, f1 = dev_files(arguments.data, name), [], []
        for strategy in ("one_shot", "tree"):
            answers = ask(*files, arguments.out / strategy / f"{name}.jsonl", arguments.limit, ["--strategy", strategy])
            f1.append([item.f1 for item in answers])
            cells += [mean([100 * exact_match(item.result.best_guess, item.question.answers) for item in answers])]
            cells += [mean(f1[-1])]
        rows.append([name, len(answers), *cells, mean([after - before for before, after in zip(*f1, strict=True)])])
    table(["set", "questions", "one_shot EM", "one_shot F1", "tree EM", "tree F1", "gain in F1"], rows)
