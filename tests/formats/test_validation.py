"""Stored files that were edited: what is refused, with which words, and what is still read."""

import json
from pathlib import Path

import pytest

from prostep import InputError, ModelError, Result
from prostep.evaluation.summary import read_summary
from prostep.formats.results import read_results
from prostep.models.adapters import CONFIG, MANIFEST, WEIGHTS, find_adapter
from prostep.storage.rows import read_rows
from prostep.verifiers.calibration import Calibration

RELEASED = Path(__file__).with_name("released")
READERS = {"results.jsonl": read_results, "calibration.json": Calibration.load, "summary.json": read_summary}


def edited(tmp_path, name, field, value):
    """Return a copy of a released file's first row, with the field at a dotted path replaced."""
    row = part = next(read_rows(RELEASED / name)).fields
    *keys, last = (int(key) if key.isdigit() else key for key in field.split("."))
    for key in keys:
        part = part[key]
    part[last] = value
    (tmp_path / name).write_text(json.dumps(row))
    return tmp_path / name


@pytest.mark.parametrize(
    ("name", "field", "value", "cause"),
    [
        ("results.jsonl", "answer", 7, "'answer' is 7. .* string"),
        ("results.jsonl", "cost.seconds", "1", "'cost.seconds' is '1'. .* number"),
        ("results.jsonl", "tree.0.verdict.score", 1.5, "'tree.0.verdict.score' is 1.5. .* equal to 1"),
        ("results.jsonl", "steps.1.verdict.evidence.0.quote", None, "'steps.1.verdict.evidence.0.quote' is None"),
        ("results.jsonl", "steps.2.kind", "guess", "'steps.2.kind' is 'guess'"),
        ("results.jsonl", "steps.0.passage_ids", ["gone"], "no field or passage 'gone'"),
        ("calibration.json", "weights.answer", "1", "'weights.answer' is '1'"),
        ("calibration.json", "weights", {}, "not a calibration"),
        ("calibration.json", "min_confidence", 68, "'min_confidence' is 68"),
        ("summary.json", "runs.0.items.1.f1", "high", "runs item 1, items item 2: 'f1' is 'high'"),
    ],
)
def test_a_damaged_field_is_refused_with_its_place_and_cause(tmp_path, name, field, value, cause):
    with pytest.raises(InputError, match=f"{name}, line 1.*{cause}"):
        READERS[name](edited(tmp_path, name, field, value))


def test_an_infinite_weight_is_refused(tmp_path):
    (path := tmp_path / "c.json").write_text('{"verifier": "v", "weights": {"bias": 1e999}}')
    with pytest.raises(InputError, match="finite"):
        Calibration.load(path)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("id", 7),
        ("stop_reason", None),
        ("question", "Half a pair: \ud83d"),
        ("cost.retrievals", 2.5),
        ("sources.0.metadata", None),
        ("steps.0.verdict.label", "Good"),
        ("steps.0.verdict.score", True),
    ],
)
def test_a_result_keeps_the_odd_values_that_were_always_read(tmp_path, field, value):
    (part,) = read_results(edited(tmp_path, "results.jsonl", field, value))
    for key in field.split("."):
        part = part[int(key)] if key.isdigit() else getattr(part, key)
    assert (part, type(part)) == (value, type(value))


@pytest.mark.parametrize(("name", "field"), [("results.jsonl", "steps.0.verdict.later"), ("calibration.json", "later")])
def test_unknown_fields_are_ignored(tmp_path, name, field):
    found, original = (READERS[name](path) for path in (edited(tmp_path, name, field, [1]), RELEASED / name))
    assert found == (original[:1] if isinstance(original, list) else original)


def test_a_calibration_needs_only_its_verifier_and_weights(tmp_path):
    (path := tmp_path / "c.json").write_text('{"verifier": 7, "weights": {"bias": 1}}')
    assert Calibration.load(path) == Calibration("7", {"bias": 1})


def test_from_dict_reads_whatever_a_users_own_verifier_put_in_a_verdict(tmp_path):
    (row,) = read_rows(edited(tmp_path, "results.jsonl", "tree.0.verdict.axes", {"tone": "curt"}))
    assert Result.from_dict(row.fields).tree[0].verdict.axes == {"tone": "curt"}


def test_a_manifest_that_lacks_a_field_is_refused_with_its_file(tmp_path):
    for name, text in ((MANIFEST, '{"format": 1, "role": "policy"}'), (CONFIG, "{}"), (WEIGHTS, "")):
        (tmp_path / name).write_text(text)
    with pytest.raises(ModelError, match=f"{MANIFEST}: 'step_format' is missing"):
        find_adapter(tmp_path, "policy", "t5-plan-1")
