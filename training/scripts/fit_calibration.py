"""Fit the calibration that a verifier comes with, on the questions that were seen during development.

Training questions would not do: the models know them, so answers to them are right more often than new ones.
"""

import argparse
from pathlib import Path

from benchmarks import model_cache
from benchmarks.answers import manual
from benchmarks.harness.questions import SETS, Answer, dev_corpus, dev_questions
from prostep import Corpus, ProStep
from prostep.engine.factory import make_verifier
from prostep.formats.questions import Question
from prostep.models.adapters import find_adapter, write_manifest
from prostep.verifiers.calibration import calibrate
from prostep.verifiers.checks.manifest import STEP_FORMAT

ERROR_RATE = 0.15


def answers(questions: list[Question], corpus: Path, policy: str, verifier: Path) -> list[Answer]:
    """Return a policy's answers under this verifier. They are short, as the gold answers are."""
    engine = ProStep(Corpus(corpus), policy=policy, verifier=verifier, answer_style="short")
    results = engine.ask_many(question.text for question in questions)
    return list(map(Answer, questions, results))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds qa/NAME/dev")
    parser.add_argument("manual", type=Path, help="the corpus of the manual benchmark")
    parser.add_argument("adapter", type=Path)
    parser.add_argument("--policy", default="cpu")
    parser.add_argument("--limit", type=int, default=40, help="of each multi-hop set, and twice that of MANUAL")
    arguments = parser.parse_args()
    model_cache.install()
    found = answers(
        manual.split(seen=True)[: 2 * arguments.limit], arguments.manual, arguments.policy, arguments.adapter
    )
    for name in SETS:
        seen = dev_questions(arguments.data, name, seen=True)[: arguments.limit]
        found += answers(seen, dev_corpus(arguments.data, name), arguments.policy, arguments.adapter)
    paths, right = [answer.result.steps for answer in found], [answer.right for answer in found]
    fitted = calibrate(make_verifier(arguments.adapter).name, paths, right, ERROR_RATE).to_dict()
    adapter = find_adapter(arguments.adapter, "verifier", STEP_FORMAT)
    # A threshold that happened to hold here would defer users' answers by default, on corpora that it never saw.
    fitted |= dict.fromkeys(("min_confidence", "error_bound", "coverage"))
    write_manifest(adapter.folder, **{**adapter.manifest, "calibration": fitted})
    print(fitted)
