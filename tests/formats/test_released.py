"""Files that the released code stored must open whole. released/README.md says how each was written."""

import json
import shutil
from pathlib import Path

import pytest

from prostep import Cost, Evidence, Step, Verdict
from prostep.evaluation.summary import Summary, read_baseline, read_summary
from prostep.formats.labels import read_labels
from prostep.formats.questions import read_questions
from prostep.formats.results import read_results
from prostep.formats.trajectories import prefixes, read_trajectories, trajectory_rows
from prostep.jobs.failures import result_failure, stored_failure, verdict_failure
from prostep.models.adapters import CONFIG, WEIGHTS, find_adapter
from prostep.policies import causal, planner_moves
from prostep.results.result import verdict_from_dict
from prostep.storage.rows import read_rows
from prostep.verifiers.calibration import Calibration, confidence
from prostep.verifiers.checks.manifest import MODEL_ALONE, STEP_FORMAT, STEP_FORMATS, Scoring, migrated
from prostep_training.cli import main as train
from prostep_training.data.demonstrations import Demonstration
from prostep_training.data.preference_pairs import Sibling, preferred, read_pairs
from prostep_training.pipeline.plan import read_recipe

RELEASED = Path(__file__).with_name("released")
OFFICE = "Where is the office of the firm that runs the night ferry to Skarholm?"
OPERATOR = "Who runs the night ferry to Skarholm?"
FIRM = "Brevik Lines has its office in Tórsvík."
RIGHT, WRONG = "<answer>Brevik Lines</answer>", "<answer>Skarholm</answer>"


def rows(name):
    return [row.fields for row in read_rows(RELEASED / name)]


def adapter_folder(name, tmp_path, task_type):
    """Return a released manifest's folder, with stand-ins for PEFT's own two files."""
    folder = shutil.copytree(RELEASED / name, tmp_path / name)
    (manifest,) = rows(f"{name}/prostep.json")
    (folder / CONFIG).write_text(json.dumps({"task_type": task_type, "base_model_name_or_path": manifest["base"]}))
    (folder / WEIGHTS).touch()
    return folder


@pytest.fixture
def policy(tmp_path):
    return find_adapter(adapter_folder("policy", tmp_path, "CAUSAL_LM"), "policy", causal.STEP_FORMAT)


def holds(whole, part):
    """Return whether a JSON value has all of another, whatever fields its objects have gained."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_results():
    office, operator = read_results(RELEASED)
    assert (office.question, office.status, office.text, operator.text) == (
        OFFICE,
        "verified",
        "Tórsvík",
        "Brevik Lines",
    )
    assert [step.search for step in office.steps] == [OFFICE, "Brevik Lines office", None]
    assert office.steps[1].passages[0].text == FIRM
    assert office.steps[-1].verdict.evidence[-1] == Evidence("Tórsvík", "firm", FIRM)
    assert [(step.answer, step.parent, step.refuted) for step in office.tree] == [("Skarholm", "s2", True)]
    assert office.cost == Cost(4, 3, 2, 3107, 131, 0.05)


def test_results_lose_no_field_when_they_are_written_again():
    for result, row in zip(read_results(RELEASED), rows("results.jsonl"), strict=True):
        assert holds(result.to_dict() | {"job": row["job"]}, row)


def test_results_can_be_judged_again():
    found = [(id, trajectory.steps[-1]) for id, trajectory in read_trajectories(RELEASED / "results.jsonl")]
    assert found == [("office", Step(FIRM, answer="Tórsvík")), ("operator", Step(answer="Brevik Lines"))]


def test_verdicts():
    first, _, last = (verdict_from_dict(step["verdict"]) for step in rows("verdicts.jsonl")[0]["steps"])
    assert first == Verdict("good", 1.0, {"logic": 1.0}, "It searches for the question itself.", by="rules/1")
    assert (last.label, last.evidence[-1]) == ("good", Evidence("Tórsvík", "firm", FIRM))


def test_labels_and_the_marks_that_overrule_them():
    search, answer = read_labels([RELEASED / "labels.jsonl", RELEASED / "marks.jsonl"])
    assert (search.good, search.origin, search.failed) == (False, "person", ("answer",))
    assert (search.critique, search.trajectory.steps[-1].passages[0].text) == ("The ferry goes there.", FIRM)
    assert (answer.good, answer.origin, answer.by, answer.group) == (True, "teacher", "scripted", "office")
    assert holds(json.loads(json.dumps(search.to_dict())), rows("marks.jsonl")[0])


def test_demonstrations_are_questions_too():
    (demonstration,) = map(Demonstration.from_row, read_rows(RELEASED / "demonstrations.jsonl"))
    assert [(fact.question, fact.value) for fact in demonstration.facts] == [(OPERATOR, "Brevik Lines")]
    assert demonstration.finish == "#1"
    (question,) = read_questions(RELEASED / "demonstrations.jsonl")
    assert (question.text, question.answers, question.gold_ids) == (OPERATOR, ("Brevik Lines",), ["ferry"])


def test_samples():
    steps = [item.steps[-1] for row in trajectory_rows(RELEASED / "samples.jsonl") for item in prefixes(row)]
    actions = [step.search or step.answer for step in steps]
    assert actions == [OFFICE, "Brevik Lines office", "Tórsvík", OPERATOR, "Brevik Lines"]


def test_trees():
    (fork,) = (fork for tree in rows("trees.jsonl") for fork in tree["forks"])
    pairs = preferred([Sibling(**sibling) for sibling in fork["siblings"]], "verified")
    assert [(chosen.text, rejected.text) for chosen, rejected in pairs] == [(RIGHT, WRONG)]


def test_pairs(policy):
    (pair,) = read_pairs(RELEASED / "pairs.jsonl", policy)
    assert (pair.chosen, pair.rejected, pair.group) == (RIGHT, WRONG, "operator")
    assert pair.prompt.startswith(f"<|user|>\nQuestion: {OPERATOR}")


def test_a_causal_policys_manifest(policy):
    assert (policy.base, policy.is_causal) == ("example/chat-base", True)
    assert causal.TextForm.of(policy) == causal.TextForm("<|user|>\n", "\n<|assistant|>\n", 16000)


def test_a_planners_manifest(tmp_path):
    planner = find_adapter(adapter_folder("planner", tmp_path, "SEQ_2_SEQ_LM"), "policy", planner_moves.STEP_FORMAT)
    assert (planner.base, planner.is_causal) == ("google/flan-t5-base", False)
    assert planner.manifest["after"][0]["data"]["examples"] == 8463


def test_a_verifiers_manifest_is_migrated(tmp_path):
    verifier = find_adapter(adapter_folder("verifier", tmp_path, "SEQ_2_SEQ_LM"), "verifier", *STEP_FORMATS)
    manifest = migrated(verifier.manifest)
    assert (verifier.manifest["step_format"], manifest["step_format"]) == ("t5-checks-1", STEP_FORMAT)
    assert (manifest["data"]["examples"], "calibration" in manifest) == (3793, False)
    weights = Scoring.read(manifest, "verifier").weights
    assert weights["answer"] == MODEL_ALONE and all(own == MODEL_ALONE for own in weights.values())


def test_a_calibration():
    calibration = Calibration.load(RELEASED / "calibration.json")
    assert [calibration.to_dict()] == rows("calibration.json")
    assert (calibration.verifier, calibration.sample_size, calibration.min_confidence) == ("scored", 49, 0.6811)
    assert confidence([Step(answer="Brevik Lines", verdict=Verdict("good", 0.65))], calibration) == 0.6811


def test_a_summary_is_still_a_baseline():
    kind, (run,) = read_summary(RELEASED / "summary.json")
    assert (kind, run.name, list(run.column("tokens"))) == ("answers", "tree", [3238, 776])
    summary = Summary(kind, [run], read_baseline(RELEASED / "summary.json", kind, run.keys))
    assert summary.passed and summary.own[0].figures["verified"].value == 1


def test_a_recipe():
    recipe = read_recipe(str(RELEASED / "recipe.toml"))
    assert (recipe["policy"], recipe["test_questions"], recipe["pairs"]) == ("cpu", 60, {"iterations": 6, "limit": 120})


def test_no_finished_row_is_taken_for_a_failure():
    assert [result_failure(row) for row in rows("results.jsonl")] == [None, None]
    assert [verdict_failure(row["steps"]) for row in rows("verdicts.jsonl")] == [None, None]
    assert [stored_failure(row) for row in rows("samples.jsonl")] == [None, None]


def test_a_half_finished_job_goes_on_and_pays_for_no_row_twice(tmp_path, server):
    out = shutil.copyfile(RELEASED / "labels.jsonl", tmp_path / "labels.jsonl")
    teacher = ["--model", "scripted", "--base-url", server.url]
    assert train(["label", str(RELEASED / "samples.jsonl"), "--out", str(out), *teacher]) == 0
    *kept, new = (row.fields for row in read_rows(out))
    assert (kept, new["question"], len(server.asked)) == (rows("labels.jsonl"), OPERATOR, 1)
