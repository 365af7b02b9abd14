import io
import sys
from dataclasses import replace

import pytest

from prostep import ProStep, Step, Verdict
from prostep.evaluation.marks import drop_torn_mark
from prostep.formats.labels import read_labels
from tests.support import bridge
from tests.support.files import read, write
from tests.support.processes import start
from tests.support.results import branched, filled_with


@pytest.fixture
def review(prostep, tmp_path, monkeypatch):
    def typed(keys, results, *flags):
        monkeypatch.setattr(sys, "stdin", io.StringIO(keys))
        return prostep("review", results, "--out", tmp_path / "marks.jsonl", *flags)

    return typed


@pytest.fixture
def results(tmp_path):
    """In each, the first search is by rule, Oslo scored 0.4 and Łeba 0.9. The second is deferred."""
    first, last = branched().steps
    steps = replace(first, verdict=Verdict("good", 1.0, by="rules/1")), last
    held = branched("Held?", steps=steps, status="deferred", answer=None, draft="Łeba")
    return write(tmp_path / "r.jsonl", branched("Given?", steps=steps).to_dict(), held.to_dict())


def marks(tmp_path):
    labels = read_labels([tmp_path / "marks.jsonl"])
    return [(item.trajectory.question, item.trajectory.steps[-1].answer, item.good) for item in labels]


def test_deferred_steps_come_first_and_then_the_least_certain(review, results, tmp_path):
    out = review("g\nB 1,4: her namesake\nbad\ngood\n", results, "--by", "me")[1]
    assert marks(tmp_path) == [
        ("Held?", "Łeba", True),
        ("Given?", "Oslo", False),
        ("Held?", "Oslo", False),
        ("Given?", "Łeba", True),
    ]
    label = read_labels([tmp_path / "marks.jsonl"])[1]
    assert (label.origin, label.by, label.failed, label.critique) == (
        "person",
        "me",
        ("entity", "answer"),
        "her namesake",
    )
    assert label.trajectory.passages[0].text == bridge.FOUNDER.text
    assert bridge.FOUNDER.text in out


def test_each_mark_is_saved_before_the_next_is_asked_for(prostep, review, results, tmp_path, monkeypatch):
    saved = []

    def person(prompt):
        saved.append(len(read(out)) if (out := tmp_path / "marks.jsonl").exists() else 0)
        if len(saved) == 3:
            raise KeyboardInterrupt
        return "g"

    with monkeypatch.context() as patch:
        patch.setattr("builtins.input", person)
        assert (review("", results)[0], saved) == (130, [0, 1, 2])
    assert "1 of 2" in review("g\ng\n", results)[1]
    assert "marked already" in review("", results)[2]


def test_a_slip_can_be_put_right_and_a_stray_word_is_no_mark(review, results, tmp_path):
    review("u\np\nback\nm\nb\ns\nq\n", results)
    assert marks(tmp_path) == [("Held?", "Łeba", False)]
    assert len(read(tmp_path / "marks.jsonl")) == 2


def test_marks_are_added_to_no_other_kind_of_file(prostep, review, results, tmp_path):
    kept = results.read_bytes()
    assert "not a labels file" in review("g\n", results, "--out", results)[2]
    assert results.read_bytes() == kept
    assert "end --out in .jsonl" in review("g\n", results, "--out", tmp_path / "marks.CSV")[2]
    (tmp_path / "marks.jsonl").write_text("[]")
    assert "no mark can be added" in review("g\n", results)[2]


def test_escape_codes_are_shown_and_not_obeyed(review, tmp_path):
    out = review("m\ns\ns\n", write(tmp_path / "r.jsonl", filled_with("\x1b[2J")))[1]
    assert ("\\x1b[2J" in out, "\x1b" in out) == (True, False)


def test_a_random_sample_calibrates_as_labelled_results_do(prostep, review, tmp_path, monkeypatch, capsys):
    def by_number(trajectory):
        return 0.5 + int(trajectory.question) / 200

    def person(prompt):
        shown = capsys.readouterr().out
        assert "verdict" not in shown
        return "g" if int(shown.split("question")[-1].split()[0]) >= 40 else "b"

    engine = ProStep(bridge.retriever, policy=lambda _: Step(answer="Łeba"), verifier=by_number)
    rows = [item.to_dict() | {"correct": int(item.question) >= 40} for item in engine.ask_many(map(str, range(100)))]
    results = write(tmp_path / "r.jsonl", *rows)
    review("b\n" * 30, results)
    assert "not a random sample" in prostep("calibrate", tmp_path / "marks.jsonl", "--out", tmp_path / "a.json")[2]
    monkeypatch.setattr("builtins.input", person)
    review("", results, "--random")
    assert [row["question"] for row in read(tmp_path / "marks.jsonl")[30:33]] != ["0", "1", "2"]
    prostep("calibrate", tmp_path / "marks.jsonl", "--out", tmp_path / "a.json")
    prostep("calibrate", results, "--out", tmp_path / "b.json")
    (by_marks,), (by_results,) = read(tmp_path / "a.json"), read(tmp_path / "b.json")
    assert by_marks == by_results | {"weights": pytest.approx(by_results["weights"], abs=1e-3)}


def test_a_failed_write_leaves_whole_lines_and_the_sitting_resumes(review, results, tmp_path):
    review("g\n", results)
    out = tmp_path / "marks.jsonl"
    kept = out.read_bytes()
    full = f"import io, resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({len(kept) + 100},) * 2)"
    process = start("prostep", "review", results, "--out", out, first=f"{full}; sys.stdin = io.StringIO('b')")
    assert "File too large" in process.communicate()[1]
    assert (process.returncode, out.read_bytes()) == (1, kept)
    assert "1 of 3" in review("b\n", results)[1]


def test_a_mark_that_is_torn_at_any_byte_is_dropped_and_a_whole_one_never(review, results, tmp_path):
    review('g\nb 1: "Ł\\ \x7f}\n', results, "--random")
    out = tmp_path / "marks.jsonl"
    first, second = out.read_bytes().splitlines(keepends=True)
    for size in range(len(second) + 1):
        out.write_bytes(first + second[:size])
        drop_torn_mark(out)
        assert out.read_bytes() == first + (second[:size] if size >= len(second) - 1 else b"")


def test_a_sitting_resumes_after_a_torn_mark(review, results, tmp_path):
    review("g\nb\n", results)
    out = tmp_path / "marks.jsonl"
    out.write_bytes(out.read_bytes()[:-50])
    status, shown, err = review("b\n", results)
    assert (status, "1 of 3" in shown, "not written in full" in err) == (0, True, True)
    assert marks(tmp_path) == [("Held?", "Łeba", True), ("Given?", "Oslo", False)]


@pytest.mark.parametrize("end", [b"\n", b""])
@pytest.mark.parametrize(
    "slip", [(b'"person"', b"person"), (b'"person"', b'"person'), (b"}\n", b"}x"), (b'": []}]}\n', b": []}]}")]
)
def test_a_mark_that_was_damaged_by_editing_is_never_dropped(review, results, tmp_path, slip, end):
    review("g\n", results)
    out = tmp_path / "marks.jsonl"
    out.write_bytes(edited := out.read_bytes().replace(*slip).rstrip() + end)
    assert ("not valid JSON" in review("g\n", results)[2], out.read_bytes()) == (True, edited)


def test_a_refusal_is_shown_and_asked_about_as_one(review, tmp_path):
    last = Step(answer="It is not said.", kind="refusal", verdict=Verdict("good", 0.6), id="s1")
    result = branched(status="no_answer", answer=None, steps=(last,), tree=())
    out = review("b\n", write(tmp_path / "r.jsonl", result.to_dict()))[1]
    assert ("> decline  It is not said." in out, "Is it right to decline?" in out) == (True, True)
    assert [label.trajectory.steps[-1].kind for label in read_labels([tmp_path / "marks.jsonl"])] == ["refusal"]
