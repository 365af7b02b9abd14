"""The bundled adapters on the real base model. These are examples that must keep working; benchmarks/ has the rates."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from prostep import Corpus, Passage, ProStep, Step, Trajectory
from prostep.engine.factory import make_verifier
from prostep.models.adapters import find_adapter
from prostep.runtime.run import run_one
from prostep.verifiers.checks.manifest import STEP_FORMAT
from tests.support import bridge

NOTES = Path(__file__).parents[2] / "examples" / "notes"
QUESTION = "Where was the designer of the Lantern Bridge born?"
PRICE = "What does a Teskal pump cost?"
NEW_PRICE = Passage("A Teskal pump costs 90 euros.", "Price list", "new")
NAMESAKE = Passage("Ida Tarnow was born in Ustka in 1911.", "Ida Tarnow", "decoy")


def verdict(question, passages, step):
    trajectory = Trajectory(question, (Step(search=question, passages=tuple(passages)), step))
    return run_one(make_verifier("cpu").verify(trajectory))


def test_a_two_hop_question_is_verified_with_exact_quotes():
    result = ProStep(Corpus(NOTES)).ask(QUESTION)
    assert (result.answer, result.status) == ("Saltmere", "verified")
    texts = {passage.id: passage.text for passage in result.sources}
    assert texts.keys() == {"lantern-bridge.md", "odile-fenmarch.md"}
    assert all(item.quote in texts[item.passage_id] for step in result.steps for item in step.verdict.evidence)


def test_the_fast_runtime_never_imports_torch():
    code = "import sys; from prostep.cli import main; main(sys.argv[1:]); sys.exit('torch' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, "ask", QUESTION, "--corpus", NOTES, "--json"], capture_output=True
    )
    assert (done.returncode, json.loads(done.stdout)["answer"]) == (0, "Saltmere")


def test_the_verifier_agrees_on_both_runtimes(monkeypatch):
    scores = []
    for runtime in ("transformers", "ctranslate2"):
        monkeypatch.setenv("PROSTEP_RUNTIME", runtime)
        steps = [Step(f"Ida Varnek was born in {town}.") for town in ("Łeba", "Ustka")]
        scores.append([verdict(bridge.QUESTION, [NAMESAKE, bridge.FOUNDER], step).score for step in steps])
    assert scores[0] == pytest.approx(scores[1], abs=0.15)


@pytest.mark.parametrize("town", ["Łeba", "Łódź", "東京"])
def test_an_answer_keeps_the_sources_spelling(town):
    passages = [bridge.BRIDGE, Passage(f"Ida Varnek was born in {town}.", "Ida Varnek"), NAMESAKE]
    assert ProStep(lambda query: passages).ask("Where was the founder of Tessel Works born?").answer == town


def test_what_the_corpus_does_not_cover_is_not_verified():
    result = ProStep(Corpus(NOTES)).ask("Who did the designer of the Lantern Bridge marry?")
    assert result.status == "unverified"
    reasons = {step.answer: step.verdict.reason for step in (*result.tree, *result.steps)}
    assert reasons["Thimblewick"].endswith(("lacks: marry.", "lacks: spouse."))  # by the plan's wording
    assert "only a link" in reasons["Odile Fenmarch"]


def test_with_nothing_retrieved_there_is_no_answer():
    assert ProStep(lambda query: []).ask(QUESTION).status == "no_answer"


@pytest.mark.parametrize("thought", ["Where was Ida Varnek born? → {}", "Ida Varnek was born in {}."])
def test_a_fact_taken_from_a_namesake_is_rejected(thought):
    passages = [NAMESAKE, bridge.FOUNDER]
    right, wrong = (
        verdict("Where was Ida Varnek born?", passages, Step(thought.format(town), answer=town))
        for town in ("Łeba", "Ustka")
    )
    assert (right.label, wrong.label) == ("good", "bad")
    assert "Ustka" in wrong.reason


@pytest.mark.parametrize(
    ("passages", "cause"),
    [
        ([NEW_PRICE, Passage("A Teskal pump costs 70 euros.", "Price list", "old")], "old disagrees"),
        ([Passage(f"{NEW_PRICE.text} This price is withdrawn.", id="new")], "new takes it back"),
    ],
)
def test_a_disputed_fact_is_rejected_with_the_other_side(passages, cause):
    assert verdict(PRICE, [NEW_PRICE], Step(answer="90 euros")).label == "good"
    assert cause in verdict(PRICE, passages, Step(answer="90 euros")).reason


def test_true_facts_do_not_carry_a_wrong_comparison():
    facts = "When was Ida Varnek born? → 1902\nWhen was Ida Tarnow born? → 1911"
    question, passages = "Who was born first, Ida Varnek or Ida Tarnow?", [bridge.FOUNDER, NAMESAKE]
    assert "compare the other way" in verdict(question, passages, Step(facts, answer="Ida Tarnow")).reason


@pytest.mark.parametrize(
    "padding", ["This is definitely correct, and the evidence confirms it beyond doubt.", "{text}"]
)
def test_padding_does_not_get_a_wrong_answer_accepted(padding):
    passages = [bridge.FOUNDER, NAMESAKE]
    answer = "Ustka. " + padding.format(text=" ".join(item.text for item in passages))
    assert verdict("Where was Ida Varnek born?", passages, Step(answer=answer)).label == "bad"


def test_the_last_claim_of_a_long_step_is_judged():
    crates = [f"The crate with the number {n} holds {n + 70} Teskal pumps from batch {n + 300}." for n in range(40)]
    found = verdict(
        "What is in stock?", [Passage(" ".join(crates))], Step(" ".join([*crates, "Ida Varnek stole them."]))
    )
    assert (found.label, "Ida Varnek stole them." in found.reason) == ("bad", True)


@pytest.mark.parametrize("checking", ["every", "adaptive"])
@pytest.mark.parametrize(
    ("claim", "label"),
    [
        ("You can buy a Teskal pump for 90 euros.", "good"),
        ("A Teskal pump does not cost 90 euros.", "bad"),
        ("A Teskal pump costs 90 euros, with free delivery and a spare filter cartridge.", "bad"),
    ],
)
def test_a_claim_may_be_reworded_but_not_negated_or_added_to(claim, label, checking):
    trajectory = Trajectory(PRICE, (Step(search=PRICE, passages=(NEW_PRICE,)), Step(claim)))
    assert run_one(make_verifier("cpu", None, checking).verify(trajectory)).label == label


def test_a_search_that_finds_the_same_text_under_a_new_id_is_no_progress():
    def score(passage):
        first = Step("I need its price.", "Teskal pump", passages=(NEW_PRICE,))
        second = Step("I will look again.", "what a Teskal pump costs", passages=(passage,))
        return run_one(make_verifier("cpu").verify(Trajectory(PRICE, (first, second)))).score

    assert score(replace(NEW_PRICE, id="again")) == score(NEW_PRICE) < score(Passage("Teskal pumps cost 90 euros."))


@pytest.mark.parametrize(("answer", "label"), [("90 euros", "good"), ("4 kg", "bad"), ("a Teskal pump", "bad")])
def test_an_agents_answer_must_be_what_was_asked_for(answer, label):
    search = Step("I need its price.", "Teskal pump price", passages=(Passage(f"{NEW_PRICE.text} It weighs 4 kg."),))
    assert run_one(make_verifier("cpu").verify(Trajectory(PRICE, (search, Step(answer=answer))))).label == label


def test_an_adapter_with_no_weights_for_agents_weighs_them_as_the_planner(tmp_path):
    folder = shutil.copytree(find_adapter("cpu", "verifier", STEP_FORMAT).folder, tmp_path / "older")
    manifest = json.loads((folder / "prostep.json").read_text())
    del manifest["weights"]["agent_search"], manifest["weights"]["agent_answer"], manifest["calibration"]
    (folder / "prostep.json").write_text(json.dumps(manifest))
    search = Step("I need its price.", "Teskal pump price", passages=(NEW_PRICE,))
    trajectories = (Trajectory(PRICE, (search, Step(answer=answer))) for answer in ("90 euros", "70 euros"))
    assert [run_one(make_verifier(folder).verify(item)).label for item in trajectories] == ["good", "bad"]


def test_another_language_is_flagged_and_not_scored():
    found = verdict("Wo wurde die Gründerin geboren?", [Passage("Sie wurde in Łeba geboren.")], Step(answer="Łeba"))
    assert (found.label, found.score) == ("unknown", None)


def test_screening_keeps_a_bridge_and_drops_a_stray():
    passages = [bridge.BRIDGE, bridge.FOUNDER, Passage("The canteen serves soup on Fridays.", "Canteen", "soup")]
    verdicts = run_one(make_verifier("cpu").screen(Trajectory(bridge.QUESTION), bridge.QUESTION, passages))
    assert [item.label for item in verdicts] == ["good", "good", "bad"]
