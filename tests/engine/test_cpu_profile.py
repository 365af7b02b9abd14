"""The bundled adapters on the real base model. These are examples that must keep working; benchmarks/ has the rates."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from prostep import Corpus, InputError, Passage, ProStep
from tests.support import bridge

NOTES = Path(__file__).parents[2] / "examples" / "notes"
QUESTION = "Where was the designer of the Lantern Bridge born?"
NAMESAKE = Passage("Ida Tarnow was born in Ustka in 1911.", "Ida Tarnow", "decoy")
RESET = Passage(
    "To reset the pump:\n\n1. Switch it off.\n2. Hold the red button for five seconds.", "Resetting", "reset"
)
WARRANTY = Passage("The warranty on the pump lasts two years. It does not cover frost damage.", "Warranty", "warranty")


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


@pytest.mark.parametrize("town", ["Łeba", "Łódź", "東京"])
def test_an_answer_keeps_the_sources_spelling(town):
    passages = [bridge.BRIDGE, Passage(f"Ida Varnek was born in {town}.", "Ida Varnek"), NAMESAKE]
    assert ProStep(lambda query: passages).ask("Where was the founder of Tessel Works born?").answer == town


def test_what_the_corpus_does_not_cover_is_declined_with_the_missing_hop():
    result = ProStep(Corpus(NOTES)).ask("Who did the designer of the Lantern Bridge marry?")
    assert (result.status, result.stop_reason, result.answer, result.sources) == ("no_answer", "declined", None, ())
    assert result.text.startswith("No passage was found that answers")
    assert "Odile Fenmarch" in result.text


def test_the_best_guess_is_still_there_for_those_who_ask_for_it():
    result = ProStep(Corpus(NOTES), on_unverified="answer").ask("Who did the designer of the Lantern Bridge marry?")
    assert result.status == "unverified"
    assert result.text == result.answer == result.steps[-1].answer


def test_a_date_that_no_passage_gives_is_not_shown():
    passages = [Passage("It opened in 1932 and still stands.", "Orlow Bridge")]
    assert ProStep(lambda query: passages).ask("When did the Orlow Bridge collapse?").status == "no_answer"


def test_with_nothing_retrieved_there_is_no_answer():
    assert ProStep(lambda query: []).ask(QUESTION).status == "no_answer"


def test_a_passage_about_someone_else_is_passed_over_for_the_next():
    husband = Passage("Ida Varnek's husband was born in Oslo.", "Ida Varnek")
    own = Passage("The engineer, a native of Łeba, founded Tessel Works.", "Ida Varnek: early life")
    assert ProStep(lambda query: [husband, own]).ask("Where was Ida Varnek born?").answer != "Oslo"


def test_a_follow_up_with_a_new_subject_asks_the_same_of_it():
    engine = ProStep(Corpus(NOTES))
    history = [("user", "Who runs Pellam Mill?"), ("assistant", engine.ask("Who runs Pellam Mill?").text)]
    assert (
        engine.ask("And the Town Library?", history=history).answer == engine.ask("Who runs the Town Library?").answer
    )


@pytest.mark.parametrize(("user", "assistant"), [("user", "assistant"), ("human", "ai")])
def test_a_follow_up_can_take_two_hops_from_a_pronoun(user, assistant):
    history = [(user, "When did the Lantern Bridge open?"), (assistant, "1911")]
    result = ProStep(Corpus(NOTES)).ask("Where was the designer of it born?", history=history)
    assert (result.answer, result.status) == ("Saltmere", "verified")


@pytest.mark.parametrize("message", ["thanks!", "Thank you so much.", "Hello", "ok, bye"])
def test_a_courtesy_needs_no_search(message):
    result = ProStep(Corpus(NOTES)).ask(message, history=[("user", "Who runs Pellam Mill?"), ("assistant", "Ann")])
    assert (result.kind, result.cost.retrievals, result.marked) == ("small_talk", 0, False)


def test_a_greeting_with_a_question_in_it_is_searched_for():
    assert ProStep(Corpus(NOTES)).ask("Hi, Pellam Mill?").cost.retrievals > 0


def test_a_how_to_question_is_answered_with_the_whole_procedure_and_its_source():
    result = ProStep(lambda query: [WARRANTY, RESET]).ask("How do I reset the pump?")
    assert (result.best_guess, result.status, result.sources) == (RESET.text, "verified", (RESET,))
    assert "five seconds [1]." in result.answer


def test_keywords_are_answered_with_the_sources_sentences():
    assert ProStep(lambda query: [RESET, WARRANTY]).ask("pump warranty").answer.startswith("The warranty on the pump")


def test_a_yes_or_no_comes_with_the_sentence_that_settles_it():
    result = ProStep(lambda query: [RESET, WARRANTY]).ask("Does the warranty cover frost damage?")
    assert (result.best_guess, result.sources) == (f"No. {WARRANTY.text}", (WARRANTY,))


def test_a_how_to_question_that_no_passage_covers_is_declined():
    result = ProStep(lambda query: [RESET, WARRANTY]).ask("How do I connect the pump to Wi-Fi?")
    assert (result.status, result.answer, result.sources) == ("no_answer", None, ())


def test_a_follow_up_is_not_given_the_last_answer_again():
    history = [("user", "how long is the warranty on the pump?"), ("assistant", "two years")]
    result = ProStep(lambda query: [WARRANTY, RESET]).ask("how do I reset it?", history=history)
    assert result.sources == (RESET,)


def test_the_short_style_quotes_nothing():
    result = ProStep(lambda query: [RESET], answer_style="short", on_unverified="answer").ask(
        "How do I reset the pump?"
    )
    assert "\n" not in result.answer and "[1]" not in result.answer


def test_another_reranker_chooses_the_passage(tmp_path):
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    contrary = AutoModelForSequenceClassification.from_pretrained(name)
    contrary.classifier.weight.data.neg_()
    contrary.save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(name).save_pretrained(tmp_path)
    answers = [
        ProStep(lambda query: [NAMESAKE, bridge.FOUNDER], strategy="greedy", reranker=reranker)
        .ask("Where was Ida Varnek born?")
        .answer
        for reranker in (None, tmp_path)
    ]
    assert answers == ["Łeba", "Ustka"]


def test_a_reranker_that_nothing_would_use_is_refused():
    with pytest.raises(InputError, match="reranker would have no effect"):
        ProStep(lambda query: [], policy=lambda trajectory: None, strategy="greedy", reranker="any/model")


@pytest.mark.parametrize(("plan", "column", "cell"), [("Team", "seats", "25"), ("Solo", "projects", "3")])
def test_a_cell_is_read_from_its_own_column(plan, column, cell):
    table = "| Plan | Projects | Seats |\n|---|---|---|\n| Solo | 3 | 1 |\n| Team | 40 | 25 |"
    result = ProStep(lambda query: [Passage(table, "Limits")]).ask(f"How many {column} does the {plan} plan have?")
    assert result.answer == cell
