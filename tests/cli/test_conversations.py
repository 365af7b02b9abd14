"""Files of questions with a history, with prose for gold answers, or with no answer in the corpus."""

import sys
from pathlib import Path

import pytest

from prostep import ProStep, Step
from prostep.storage.cache import digest
from tests.support import bridge
from tests.support.files import read, write

RELEASED = Path(__file__).parents[1] / "formats" / "released"
BORN = "Where was Ida Varnek born?"
PROSE = "The Orlow Bridge was built by Tessel Works, a firm founded by Ida Varnek."
UNCOVERED = {"question": "Who paid Ida?", "answer": "I cannot say.", "metadata": {"type": "unanswerable"}}


@pytest.fixture
def evaluate(prostep, corpus, model, tmp_path, monkeypatch):
    """Evaluates some rows, and returns the exit status and the figures."""
    monkeypatch.setitem(sys.modules, "codecarbon", None)

    def run(rows, *flags, out="run"):
        questions = write(tmp_path / "q.jsonl", *rows)
        status, _, err = prostep("eval", questions, "--corpus", corpus, "--out", tmp_path / out, *model, *flags)
        assert status != 1, err
        figures = read(tmp_path / out / "summary.json")[0]["runs"][0]["figures"]
        return status, {name: found["value"] for name, found in figures.items()}

    return run


def replying(reply, verdict=bridge.GOOD):
    return lambda asked: verdict if asked.is_judge else reply(asked.prompt)


def after(turn, **fields):
    return {"question": BORN, "history": [{"role": "user", "text": turn}], **fields}


def test_ask_passes_the_history_and_resumes_only_with_the_same(prostep, corpus, model, server, tmp_path):
    command = ["ask", "--questions", tmp_path / "q.jsonl", "--corpus", corpus, "--out", tmp_path / "out.jsonl", *model]
    write(tmp_path / "q.jsonl", after("On bridges."))
    assert prostep(*command)[0] == 0
    assert "user: On bridges." in server.asked[0].prompt
    assert "1 kept from an earlier run" in prostep(*command)[2]
    write(tmp_path / "q.jsonl", after("On tunnels."))
    assert "made from other input (row 1)" in prostep(*command)[2]


def test_a_row_with_no_history_keeps_the_identity_that_stored_jobs_have(evaluate, tmp_path):
    evaluate([{"id": "a", "question": BORN, "answer": "Łeba", "history": []}])
    assert read(tmp_path / "run" / "results.jsonl")[0]["job"]["input"] == digest(("a", BORN))


def test_one_follow_up_in_two_conversations_is_two_questions(evaluate, server, tmp_path):
    server.script = replying(lambda prompt: f"<answer>{'Łeba' if 'On bridges.' in prompt else 'Oslo'}</answer>")
    rows = [after(turn, answer="Łeba") for turn in ("On bridges.", "On tunnels.")]
    assert evaluate(rows)[1]["f1"] == 0.5
    evaluate(rows, "--against", tmp_path / "run", out="again")
    (gate,) = read(tmp_path / "again" / "summary.json")[0]["gate"]
    assert gate["figures"]["f1"] == {"value": 0, "low": 0, "high": 0}


@pytest.mark.parametrize(
    ("verdict", "flags"),
    [(bridge.GOOD, []), (bridge.BAD, ["--on-unverified", "flag"]), (bridge.BAD, ["--on-unverified", "defer"])],
)
def test_prose_is_answered_in_full_and_scored_without_markers(evaluate, server, tmp_path, verdict, flags):
    server.script = replying(lambda _: f"<answer>{PROSE} [Doc 1]</answer>", verdict)
    figures = evaluate([{"question": "Who built the Orlow Bridge?", "answer": PROSE, "gold_ids": "bridge"}], *flags)[1]
    (result,) = read(tmp_path / "run" / "results.jsonl")
    assert "Varnek [1]." in (result["answer"] or result["draft"])
    shown = "defer" not in flags
    assert (figures["f1"], figures["accuracy"], figures.get("cites_gold")) == (1, shown, 1 if shown else None)


@pytest.mark.parametrize(
    ("gold", "flags", "style"), [("Łeba", [], "short"), (PROSE, ["--answer-style", "short"], "short")]
)
def test_answers_are_short_for_short_gold_or_if_asked(evaluate, tmp_path, gold, flags, style):
    evaluate([{"question": BORN, "answer": gold}], *flags)
    assert read(tmp_path / "run" / "results.jsonl")[0]["run"]["settings"]["answer_style"] == style


def test_a_file_of_uncovered_questions_is_scored_and_gated_on_declining(evaluate, server, tmp_path):
    rows = [UNCOVERED | {"question": f"Who paid Ida in {year}?"} for year in range(1930, 1938)]
    server.script = replying(lambda _: "<decline>The documents do not say.</decline>")
    figures = evaluate(rows)[1]
    assert (figures["accuracy"], "f1" in figures) == (1, False)
    assert (tmp_path / "run" / "report.html").read_text().count("✓ right") == 8
    server.script = replying(lambda _: "<answer>Tessel Works</answer>")
    status, figures = evaluate(rows, "--against", tmp_path / "run", out="worse")
    assert (status, figures["accuracy"], figures["verified_wrong"]) == (3, 0, 1)


@pytest.mark.parametrize("history", [[], [["user", "On ferries."]]])
@pytest.mark.parametrize(("right", "status"), [(True, 0), (False, 3)])
def test_a_released_summary_still_gates(evaluate, server, history, right, status):
    golds = {row["question"]: row["answer"] for row in read(RELEASED / "results.jsonl")}
    server.script = replying(
        lambda prompt: f"<answer>{next(golds[text] for text in golds if text in prompt) if right else 'Oslo'}</answer>"
    )
    rows = [{"question": text, "answer": gold, "history": history} for text, gold in golds.items()]
    assert evaluate(rows, "--against", RELEASED / "summary.json")[0] == status


def test_questions_that_a_baseline_did_not_score_cannot_fail_the_gate(evaluate, server, tmp_path):
    server.script = replying(lambda prompt: "<decline>No.</decline>" if "paid" in prompt else "<answer>Łeba</answer>")
    rows = [{"question": f"{BORN} {n}", "answer": "Łeba"} for n in range(8)]
    rows += [{"question": f"Who paid Ida in {year}?"} for year in range(1930, 1938)]
    evaluate(rows)
    (summary,) = read(tmp_path / "run" / "summary.json")
    for item in summary["runs"][0]["items"][8:]:  # 0.1.0 had neither for a question with no gold answer
        del item["verified_right"], item["verified_wrong"]
    assert evaluate(rows, "--against", write(tmp_path / "old.json", summary), out="new")[0] == 0


def test_calibrate_tells_conversations_apart_by_id_and_reads_prose(prostep, tmp_path):
    answer = "Tessel Works, the firm of Ida Varnek, is known for building that bridge over the river at Orlow."
    engine = ProStep(
        bridge.retriever,
        policy=lambda _: Step(answer=answer),
        verifier=lambda trajectory: 0.5 + int(trajectory.history[0][1]) / 400,
    )
    results = engine.ask_many(("Who built it?", [("user", str(n))]) for n in range(200))
    other = "Nobody knows, since every record was lost when the town hall burned down."
    gold = [
        {"question": "Who built it?", "history": [["user", str(n)]], "answer": PROSE if n >= 40 else other}
        for n in range(200)
    ]
    write(tmp_path / "in.jsonl", *(result.to_dict() | {"id": str(n)} for n, result in enumerate(results)))
    command = ["calibrate", tmp_path / "in.jsonl", "--out", tmp_path / "fit.json", "--questions"]
    assert "several conversations" in prostep(*command, write(tmp_path / "q.jsonl", *gold))[2]
    assert prostep(*command, write(tmp_path / "q.jsonl", *(row | {"id": n} for n, row in enumerate(gold))))[0] == 0
    assert 0.8 <= read(tmp_path / "fit.json")[0]["coverage"] < 1
