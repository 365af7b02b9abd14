"""What a verified answer costs beside plain one-shot RAG, as whole processes. Run it on an idle machine."""

import argparse
import json
import shutil
import sys
from pathlib import Path

from answers import SETS, ask_arguments, dev_files
from processes import PROSTEP, measure
from report import spread, table

HERE = Path(__file__).parent
PLAIN = sys.executable, HERE / "plain_rag.py"
NOTES, QUESTION = HERE.parent / "examples" / "notes", "Where was the designer of the Lantern Bridge born?"


def one_question(out: Path, repeats: int) -> None:
    (questions := out / "question.jsonl").write_text(json.dumps({"question": QUESTION}))
    commands = {
        "plain script": (*PLAIN, NOTES, questions, 1),
        "`prostep ask`": (PROSTEP, "ask", QUESTION, "--corpus", NOTES),
    }
    _, *rounds = [[measure(*command) for command in commands.values()] for _ in range(repeats + 1)]  # one warms up
    rows = [
        [name, spread([use.seconds for use in uses], 1), max(use.megabytes for use in uses)]
        for name, uses in zip(commands, zip(*rounds, strict=True), strict=True)
    ]
    table(["one question", f"seconds, of {repeats} runs", "peak MB"], rows)


def many_questions(data: Path, out: Path, limit: int) -> None:
    """prostep starts with no index, as the plain script does."""
    rows = []
    for name in SETS:
        questions, original = dev_files(data, name)
        corpus = Path(shutil.copy(original, out / f"{name}.corpus.jsonl"))
        plain = measure(*PLAIN, corpus, questions, limit)
        tree = measure(PROSTEP, *ask_arguments(questions, corpus, out / f"{name}.jsonl", limit))
        corpus.touch()
        fast = measure(
            PROSTEP, *ask_arguments(questions, corpus, out / f"{name}.one_shot.jsonl", limit), "--strategy", "one_shot"
        )
        rows.append((name, plain.seconds, fast.seconds, tree.seconds, tree.megabytes))
    _, *seconds, megabytes = zip(*rows, strict=True)
    rows.append(("all", *map(sum, seconds), max(megabytes)))
    table(
        [
            f"{limit} questions a set",
            "plain script, s",
            "`one_shot`, s",
            "`tree`, s",
            "÷ plain",
            "÷ `one_shot`",
            "peak MB",
        ],
        [
            [name, *(f"{s:.0f}" for s in (a, b, c)), f"{c / a:.2f}", f"{c / b:.2f}", peak]
            for name, a, b, c, peak in rows
        ],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds qa/NAME/dev")
    parser.add_argument("--limit", type=int, default=60, help="questions from each set")
    parser.add_argument("--repeats", type=int, default=3, help="of the single question")
    parser.add_argument("--out", type=Path, default=Path("runs/speed"), help="a folder that does not exist yet")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True)  # a resumed run would time nothing
    one_question(arguments.out, arguments.repeats)
    many_questions(arguments.data, arguments.out, arguments.limit)
