"""The labels that fit the weights of the `extract` check."""

from importlib import import_module
from pathlib import Path

from prostep.evidence.reader import Reader
from prostep.formats.labels import read_labels
from prostep.runtime.run import run_one
from prostep.storage.writing import write_rows
from prostep_training.data.check_examples import labelled_checks
from prostep_training.data.near_misses import near_misses
from prostep_training.data.splits import held_out

RESET, CLEAN = "To reset the pump, hold the red button.", "Clean the pump with a damp cloth."


def test_extracts_are_labelled_from_gold_data_and_ask_what_the_verifier_would(models, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "training" / "scripts")
    script, folder = import_module("extracts"), tmp_path / "qa" / "support" / "train"
    monkeypatch.setattr(script, "STRIDE", 1)
    history = [["user", "pump"], ["assistant", "What of it?"]]
    questions = [
        {"question": "How do I reset it?", "answer": "red button", "gold_ids": ["reset"], "history": history},
        {"question": "Why is the pump red?", "metadata": {"type": "unanswerable"}},
        {"question": "How do I clean a filter?", "answer": "with soap", "gold_ids": ["clean"]},
        {"question": "Who made the pump?", "answer": "Teskal", "gold_ids": ["reset"]},
    ]
    write_rows(folder / "questions.jsonl", (row | {"id": number} for number, row in enumerate(questions)))
    write_rows(folder / "corpus.jsonl", [{"id": "reset", "text": RESET}, {"id": "clean", "text": CLEAN}])
    write_rows(tmp_path / "labels.jsonl", (label.to_dict() for label in script.extract_labels(tmp_path)))
    assert models.written == models.judged == []

    labels = read_labels([tmp_path / "labels.jsonl"])
    assert all(held_out(miss.group) for miss in near_misses(labels))
    checks = [item for label in labels for item in run_one(labelled_checks(label, Reader(models, models)))]
    assert all(held_out(label.group) and label.origin == "gold" for label in labels)
    assert sorted(item.example for item in checks) == [
        (f'{CLEAN} Does this text answer "How do I reset it? (pump)"? yes or no', "no off"),
        (f'{RESET} Does this text answer "How do I reset it? (pump)"? yes or no', "yes"),
        (f'{RESET} Does this text answer "Why is the pump red?"? yes or no', "no off"),
    ]
    models.engine([RESET, CLEAN]).ask("How do I reset it?", history=history)
    assert models.judged == [item.check.prompt for item in checks if item.good]
