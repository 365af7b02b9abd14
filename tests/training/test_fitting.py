"""Fitting the bundled verifier to a corpus, feeding use back in, and loading the result with one argument."""

import json
import shutil

import pytest

from prostep import Passage, ProStep, Step, Trajectory
from prostep.engine.factory import make_verifier
from prostep.errors import InputError
from prostep.formats.labels import LabelledStep
from prostep.models.adapters import BUNDLED, MANIFEST
from prostep.storage.rows import read_rows
from prostep_training.data.feedback import Feedback
from tests.support import mills
from tests.support.files import write
from tests.support.tiny import train

ONE_HOP = {"facts: next:": "=", "next:": "answer #1"}


def labelled(question, step, text, good):
    path = Trajectory(question, (Step(search=question, passages=(Passage(text, id="p"),)), step))
    return LabelledStep(
        path, good, "gold", () if good else ("entity" if step.thought else "answer",), claim=step.thought
    )


def odds(folder):
    return json.loads((folder / MANIFEST).read_text())["min_odds"]


@pytest.mark.parametrize(("lowest", "fact", "extract"), [(-9, 2.5, 1.0), (9, 9.0, 9.0)])
def test_thresholds_follow_the_near_misses_within_their_limits(tmp_path, models, lowest, fact, extract):
    labels = []
    for n in range(40):
        asked, text = f"Where is crate {n}?", f"Crate {n} is in Oslo."
        labels.append(labelled(asked, Step(f"{asked} → Oslo", answer="Oslo"), text, False))
        labels.append(labelled(f"How do I lift crate {n}?", Step(answer=text), text, False))
    models.logits = {"": lowest}
    assert (
        train("calibrate", write(tmp_path / "l.jsonl", *(one.to_dict() for one in labels)), "--out", tmp_path / "v")
        == 0
    )
    assert odds(tmp_path / "v") == odds(BUNDLED / "verifier") | {"fact": fact, "extract": extract}
    fitted = make_verifier(tmp_path / "v")
    assert fitted.calibration.verifier == fitted.name != make_verifier("cpu").name
    assert fitted.calibration.min_confidence is None


def test_the_share_of_near_misses_that_pass_is_the_one_asked_for(tmp_path, models, capsys):
    texts = {n: f"To lift crate {n}, call a porter." for n in range(100, 140)}
    labels = (
        labelled(f"How do I lift crate {n}?", Step(answer=text), text, False).to_dict() for n, text in texts.items()
    )
    models.logits = {f"crate {n}": (n - 100) / 12 for n in texts}
    assert train("calibrate", write(tmp_path / "l.jsonl", *labels), "--miss-rate", 0.25, "--out", tmp_path / "v") == 0
    assert "0 of 0 good checks and 10 of 40 bad" in capsys.readouterr().err


def test_a_policy_brings_its_verifier_unless_another_is_named(tmp_path, models, llm):
    policy = shutil.copytree(BUNDLED / "policy", tmp_path / "policy")
    manifest = shutil.copytree(BUNDLED / "verifier", policy / "verifier") / MANIFEST
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"min_odds": {"fact": 5}, "calibration": None}))

    def judge(**settings):
        return ProStep(mills.retriever, policy=policy, **settings).run["models"]["verifier"]

    assert judge() == make_verifier(policy / "verifier").name != make_verifier("cpu").name == judge(verifier="cpu")
    assert judge(llm=llm).startswith(llm.name)


@pytest.fixture
def used(models):
    """The verified results of asking where each of the mills stands."""
    models.writes = ONE_HOP | {f"Text: {name}: ": town for name, town in mills.TOWN_OF.items()}
    return [result.to_dict() for result in models.engine(mills.retriever).ask_many(map(mills.question, mills.NAMES))]


def test_verified_and_marked_answers_are_fed_back_and_a_person_wins(tmp_path, used):
    ashby, ashton, ashford, ashley = used[:4]
    rows = [
        ashby,
        ashton | {"correct": False},
        ashford,
        ashley | {"status": "unverified"},
        ashby | {"question": "And it?"},
    ]
    steps = (Step(search=ashford["question"]), Step(answer=ashford["answer"]))
    mark = LabelledStep(Trajectory(ashford["question"], steps), False, "person", ("answer",))
    found = Feedback.read([write(tmp_path / "r.jsonl", *rows), write(tmp_path / "m.jsonl", mark.to_dict())])
    ((row),) = found.questions
    assert (row["question"], row["golden_answers"], row["metadata"]["gold_ids"]) == (
        ashby["question"],
        ["Paris"],
        ["Ashby"],
    )
    assert (row["hops"], row["finish"]) == ([{"ask": "=", "answer": "Paris"}], "#1")
    assert [(label.good, label.origin) for label in found.labels] == [(False, "person")] * 2


def test_feedback_with_nothing_to_learn_is_refused(tmp_path, used):
    with pytest.raises(InputError, match="holds no answer that is verified or marked"):
        Feedback.read([write(tmp_path / "r.jsonl", used[0] | {"status": "unverified"})])


def test_the_verifier_recipe_runs_alone_and_no_test_question_is_fed_back(tmp_path, used, server, capsys):
    server.script, out = mills.teacher, tmp_path / "out"
    (recipe := tmp_path / "r.toml").write_text('trains = "verifier"\n[misses]')
    command = ["run", "--corpus", write(tmp_path / "c.jsonl", *mills.CORPUS), "--recipe", recipe, "--out", out]
    feedback = write(tmp_path / "used.jsonl", *(row | {"correct": n % 2 == 0} for n, row in enumerate(used)))
    assert train(*command, "--model", "m", "--base-url", server.url, "--feedback", feedback) == 0
    assert "# A prostep verifier" in capsys.readouterr().out and not (out / "policy").exists()
    assert "fitted" in json.loads((out / "verifier" / MANIFEST).read_text())
    assert ProStep(mills.retriever, verifier=out / "verifier").ask(mills.question("Ashby")).status == "verified"
    asked = {
        name: {row.text("question") for row in read_rows(out / f"{name}.jsonl")} for name in ("train", "marks", "test")
    }
    assert (
        len(asked["test"]) == 6
        and len(asked["marks"]) == 18
        and asked["test"].isdisjoint(asked["train"] | asked["marks"])
    )


def test_the_model_trains_only_on_natural_questions(tmp_path, server, capsys, monkeypatch):
    monkeypatch.setattr("prostep_training.pipeline.dry_run._estimates", lambda *_: ())

    def commands(*flags):
        corpus = write(tmp_path / "c.jsonl", *mills.CORPUS)
        assert train("run", "--corpus", corpus, "--out", tmp_path / "o", "--dry-run", *flags) == 0
        return " ".join(
            line.split()[1] for line in capsys.readouterr().out.splitlines() if line.startswith("  prostep")
        )

    teacher = "--model", "m", "--base-url", server.url
    assert commands() == "questions sft misses calibrate pairs dpo ask ask ask"
    assert commands(*teacher) == "questions sft misses verifier misses calibrate pairs dpo ask ask ask"
    assert commands("--recipe", "verifier", *teacher) == "questions misses verifier misses calibrate ask ask"
    assert commands("--questions", write(tmp_path / "q.jsonl", *mills.QUESTIONS)) == "pairs dpo ask ask"


def test_a_second_run_goes_on_from_the_verifier_that_came_with_its_policy(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("prostep_training.pipeline.dry_run._estimates", lambda *_: ())
    policy = shutil.copytree(BUNDLED / "policy", tmp_path / "policy")
    own = f"--verifier={shutil.copytree(BUNDLED / 'verifier', policy / 'verifier')}"
    command = "run", "--corpus", write(tmp_path / "c.jsonl", *mills.CORPUS), "--policy", policy, "--out", tmp_path / "o"
    for flags, stages in (
        ((), "calibrate ask"),
        (("--questions", write(tmp_path / "q.jsonl", *mills.QUESTIONS)), "pairs ask ask"),
    ):
        assert train(*command, *flags, "--dry-run") == 0
        assert " ".join(line.split()[1] for line in capsys.readouterr().out.splitlines() if own in line) == stages
