from dataclasses import replace

import pytest

from prostep import Step, Verdict
from tests.support.files import write
from tests.support.processes import start
from tests.support.results import branched, filled_with


def test_the_tree_has_the_path_the_rejected_branch_and_the_evidence(prostep, tmp_path):
    assert prostep("show", write(tmp_path / "r.jsonl", branched("Where?").to_dict()))[1].splitlines() == [
        "Where?",
        "├─ ✓ s1 accepted 1.00",
        "│    search   Ida Varnek",
        "│  ├─ ✗ s2 rejected 0.40",
        "│  │    answer   Oslo",
        "│  │    reason   No passage says that she was born in Oslo.",
        "├─ ✓ s3 accepted 0.90",
        "│    think    She was born in Łeba.",
        "│    answer   Łeba",
        "│    claim    She was born in Łeba.",
        "│    quote    Ida Varnek was born in Łeba (Ida Varnek)",
        "└─ verified, confidence 0.90",
        "     answer   Łeba",
        "     cost     2 policy calls, 2 verifier calls, 1 retrieval, 1,200 tokens in and 40 out, 1.5 s",
        "",
        "A verdict is a model's judgement, not a proof. Check the quoted sentences before you rely on an answer.",
    ]


def test_escape_codes_are_shown_and_not_obeyed(prostep, tmp_path):
    out = prostep("show", write(tmp_path / "r.jsonl", filled_with("\x1b[2J\x9b1m\u202e")))[1]
    assert "\\x1b[2J\\x9b1m\\u202e" in out
    assert not set(out) & set("\x1b\x9b\u202e")


def test_every_step_is_shown_once_even_with_no_path_or_a_loop(prostep, tmp_path):
    tree = tuple(Step(search=f"query {id}", id=id, parent=parent) for id, parent in ("ab", "ba", "cz"))
    result = replace(branched(), status="no_answer", answer=None, steps=(), tree=tree)
    out = prostep("show", write(tmp_path / "r.jsonl", result.to_dict()))[1]
    assert [out.count(f"query {id}") for id in "abc"] == [1, 1, 1]


def test_results_are_chosen_by_status(prostep, tmp_path):
    rows = branched("First?").to_dict(), branched("Second?", status="unverified").to_dict()
    out = prostep("show", write(tmp_path / "r.jsonl", *rows), "--status", "unverified")[1]
    assert ("First?" in out, "Second?" in out) == (False, True)


@pytest.mark.parametrize("damage", [{"confidence": "high"}, {"cost": {"seconds": "1"}}, {"answer": 7}, {"tree": [1]}])
def test_a_damaged_result_is_refused_with_its_line(prostep, tmp_path, damage):
    status, _, err = prostep("show", write(tmp_path / "r.jsonl", branched().to_dict() | damage))
    assert (status, "r.jsonl, line 1" in err) == (1, True)


def test_a_reader_that_stops_early_is_no_fault(tmp_path):
    with start("prostep", "show", write(tmp_path / "r.jsonl", *[branched().to_dict()] * 300)) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == ""


def test_only_our_own_page_is_overwritten(prostep, tmp_path):
    results = write(tmp_path / "r.jsonl", branched().to_dict())
    assert [prostep("show", results, "--out", out)[0] for out in (results, *[tmp_path / "p.html"] * 2)] == [1, 0, 0]


@pytest.mark.parametrize(
    ("kind", "name", "status", "remark"),
    [
        ("partial", "partial", "verified", "partial answer"),
        ("correction", "correction", "verified", "corrects the question"),
        ("refusal", "decline", "no_answer", "declined"),
        ("clarification", "clarify", "no_answer", "asks the user"),
        ("small_talk", "reply", "unverified", "small talk"),
    ],
)
def test_each_kind_of_answer_is_named_in_the_tree_and_on_the_page(prostep, tmp_path, kind, name, status, remark):
    last = Step(answer="Some words.", kind=kind, verdict=Verdict("good"), id="s1")
    shown = {"answer": None, "notice": last.answer} if last.declines else {"answer": last.answer}
    results = write(tmp_path / "r.jsonl", branched(status=status, steps=(last,), tree=(), **shown).to_dict())
    out = " ".join(prostep("show", results)[1].split())
    assert f"{name} Some words. └─ {status} ({remark})" in out
    assert f"{'notice' if last.declines else 'answer'} Some words. cost" in out
    prostep("show", results, "--out", tmp_path / "p.html")
    page = (tmp_path / "p.html").read_text(encoding="utf-8")
    assert (f"<dt>{name.capitalize()}</dt>" in page, remark in page) == (True, True)


@pytest.mark.parametrize(("doubted", "line"), [(True, "? s1 doubted 0.40"), (False, "✗ s1 rejected 0.40")])
def test_a_doubt_is_told_from_a_rejection(prostep, tmp_path, doubted, line):
    last = Step(answer="Oslo", verdict=Verdict("bad", 0.4, doubted=doubted), id="s1")
    result = branched(status="no_answer", answer=None, draft="Oslo", steps=(last,), tree=())
    out = prostep("show", write(tmp_path / "r.jsonl", result.to_dict()))[1]
    assert (line in out, "no_answer (answer withheld)" in out, "draft    Oslo" in out) == (True, True, True)
