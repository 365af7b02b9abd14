import pytest

from prostep import InputError, ProStep, Step
from tests.support import bridge
from tests.support.files import read, write


def by_number(trajectory):
    return 0.5 + int(trajectory.question) / 400


def engine(**settings):
    return ProStep(bridge.retriever, policy=lambda _: Step(answer="Łeba"), **{"verifier": by_number, **settings})


@pytest.fixture
def results():
    return [result.to_dict() for result in engine().ask_many(map(str, range(200)))]


def test_a_calibration_defers_under_its_threshold_and_fits_one_verifier(prostep, results, tmp_path):
    labelled = write(tmp_path / "in.jsonl", *(row | {"correct": n >= 100} for n, row in enumerate(results)))
    out = tmp_path / "fit.json"
    assert prostep("calibrate", labelled, "--error-rate", 0.15, "--out", out)[0] == 0
    assert read(out)[0]["error_bound"] <= 0.15
    low, high = engine(calibration=out).ask_many(["10", "190"])
    assert (low.status, low.draft, high.status, high.run["calibrated"]) == ("deferred", "Łeba", "verified", True)
    with pytest.raises(InputError, match="fitted for the verifier by_number, but the verifier is <lambda>"):
        engine(calibration=out, verifier=lambda _: 1)


def test_gold_answers_stand_in_for_labels(prostep, results, tmp_path):
    command = ["calibrate", write(tmp_path / "in.jsonl", *results), "--out", tmp_path / "fit.json"]
    assert "line 1: no label" in prostep(*command)[2]
    gold = write(
        tmp_path / "gold.jsonl", *({"question": n, "answer": "Łeba" if n >= 100 else "Oslo"} for n in range(200))
    )
    assert prostep(*command, "--questions", gold)[0] == 0
    assert read(tmp_path / "fit.json")[0]["sample_size"] == 200


def test_an_answer_to_an_unanswerable_question_is_wrong(prostep, results, tmp_path):
    golds = [{"metadata": {"type": "unanswerable"}}] * 40 + [{"answer": "Łeba"}] * 160
    questions = write(tmp_path / "gold.jsonl", *(gold | {"question": n} for n, gold in enumerate(golds)))
    command = ["calibrate", write(tmp_path / "in.jsonl", *results), "--out", tmp_path / "fit.json"]
    assert prostep(*command, "--questions", questions)[0] == 0
    (fitted,) = read(tmp_path / "fit.json")
    assert fitted["sample_size"] == 200 and 0.8 <= fitted["coverage"] < 1


def test_a_follow_up_never_takes_the_gold_answer_of_another_conversation(prostep, results, tmp_path):
    rows = [{"id": "a", "question": "0", "answer": "Łeba"}, {"id": "b", "question": "0", "history": [["user", "Hm."]]}]
    command = ["calibrate", write(tmp_path / "in.jsonl", results[0] | {"id": "b"}), "--out", tmp_path / "fit.json"]
    assert "line 1: no label" in prostep(*command, "--questions", write(tmp_path / "gold.jsonl", *rows))[2]


def test_a_bare_value_needs_no_mark_though_full_answers_were_asked_for(prostep, results, tmp_path):
    rows = (row | {"run": row["run"] | {"settings": {"answer_style": "full"}}} for row in results)
    gold = write(tmp_path / "q.jsonl", *({"question": n, "answer": "Łeba" if n >= 100 else "yes"} for n in range(200)))
    out = tmp_path / "fit.json"
    assert prostep("calibrate", write(tmp_path / "in.jsonl", *rows), "--questions", gold, "--out", out)[0] == 0
    assert read(out)[0]["sample_size"] == 200


def test_a_full_sentence_is_right_if_it_holds_the_gold_answer(prostep, server, llm, tmp_path):
    server.script = lambda asked: "<answer>The founder of that firm was born in the town of Łeba.</answer>"
    results = ProStep(bridge.retriever, llm=llm, verifier=by_number).ask_many(map(str, range(0, 200, 4)))
    command = ["calibrate", write(tmp_path / "in.jsonl", *(result.to_dict() for result in results))]
    command += ["--out", tmp_path / "fit.json", "--questions", tmp_path / "gold.jsonl"]
    write(tmp_path / "gold.jsonl", *({"question": n, "answer": "yes"} for n in range(200)))
    assert "cannot tell if this sentence is right" in prostep(*command)[2]
    write(tmp_path / "gold.jsonl", *({"question": n, "answer": "Łeba" if n >= 40 else "Oslo"} for n in range(200)))
    assert prostep(*command)[0] == 0
    assert read(tmp_path / "fit.json")[0]["coverage"] == 0.8
