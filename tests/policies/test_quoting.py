"""Whole questions through the quoting policy, the search, the check verifier and the citations."""

import re
import textwrap

import pytest

from prostep import AnswerDelta, Budget, Passage, Step, Trajectory
from prostep.evidence.quotations import extract_in

HOW = "How do I reset the pump?"
RESET = Passage("To reset the pump:\n\n1. Switch it off.\n2. Hold the red button for 5 seconds.", "Resetting", "reset")
WARRANTY = Passage("The warranty lasts two years. It does not cover frost damage.", "Warranty", "warranty")
FROST = "Does the warranty cover frost damage?"
MILL = Passage("Ann Lowe founded the mill.", "Mill", "mill")
ANN = Passage("Ann Lowe is French. She died of pneumonia.", "Ann Lowe", "ann")
BO = Passage("Bo Sand is French. He paints.", "Bo Sand", "bo")
ANSWERS = "Does this text answer"
"""The cue of an extract's check."""
FILLER = " ".join(f"Crate {number} holds spare bolts for the conveyor." for number in range(45))


@pytest.mark.parametrize("question", [HOW, "pump reset"])
def test_a_procedure_is_quoted_and_cited_for_one_check(models, question):
    result = models.engine([WARRANTY, RESET]).ask(question)
    assert result.text == "To reset the pump:\n\n1. Switch it off [1].\n2. Hold the red button for 5 seconds [1]."
    assert (result.status, result.sources, len(models.judged), models.written) == ("verified", (RESET,), 1, [])
    assert "2. Hold the red button for 5 seconds." in [item.quote for item in result.steps[-1].verdict.evidence]


def test_code_has_a_source_though_it_takes_no_marker(models):
    code = Passage("```\npumpctl reset --pump 2\n```", id="code")
    result = models.engine([code]).ask(HOW)
    assert (result.text, result.status, result.sources) == (code.text, "verified", (code,))


def test_a_row_is_quoted_under_its_header(models):
    rows = "\n".join(f"| E{number} | Fault in valve {number + 100} |" for number in range(50))
    result = models.engine([Passage(f"| code | meaning |\n|---|---|\n{rows}")]).ask("What does code E17 mean?")
    assert result.text == "| code | meaning |\n|---|---|\n| E17 | Fault in valve 117 [1] |"


def test_a_frameworks_long_wrapped_chunk_gives_a_short_extract_with_every_sentence_cited(models):
    body = textwrap.fill(f"{FILLER} To reset the pump, hold the red button. The lamp then blinks. {FILLER}", 70)
    chunk = Passage(f"file_path: /srv/pump.txt\n\n{body}", metadata={"file_path": "/srv/pump.txt"})
    result = models.engine([chunk]).ask(HOW)
    assert "the red button [1]. The lamp then blinks [1]." in " ".join(result.text.split())
    assert (len(result.best_guess) <= 600, len(models.judged)) == (True, 1)
    assert result.text.count("[1].") == result.text.count(".")


@pytest.mark.parametrize(
    ("logit", "status"), [(0.8, "verified"), (0.6, "unverified"), (-0.8, "unverified"), (-0.9, "no_answer")]
)
def test_an_extract_is_verified_at_two_to_one_and_declined_under_three_in_ten(models, logit, status):
    models.logits = {ANSWERS: logit}
    result = models.engine([RESET]).ask(HOW)
    assert (result.status, result.sources) == (status, () if status == "no_answer" else (RESET,))


@pytest.mark.parametrize("passages", [[RESET, WARRANTY], []])
@pytest.mark.parametrize("question", ["How do I pair the pump?", "Is the pump waterproof?", "pump pairing"])
def test_an_uncovered_question_is_declined(models, question, passages):
    models.logits, models.writes = {"": -3}, {"Answer:": "yes", "next:": "="}
    result = models.engine(passages).ask(question)
    assert (result.status, result.answer, result.sources) == ("no_answer", None, ())
    assert not passages or result.text == f'No passage was found that answers "{question}"'


def test_a_planners_guess_does_not_stand_in_for_a_refuted_extract(models):
    models.logits = {ANSWERS: -3, "Based on this text": 0}
    models.writes = {"facts: next:": "Who founded the mill?", "next:": "answer #1", "Answer:": "Ann Lowe"}
    result = models.engine([MILL]).ask("How do I visit the mill?")
    assert (result.status, result.stop_reason, result.draft) == ("no_answer", "declined", "Ann Lowe")


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["Hold the reset button of the pump for 5 seconds. This advice is withdrawn."], "takes it back"),
        ([f"Hold the reset button of the pump for {count} seconds." for count in (5, 9)], "disagrees"),
    ],
)
def test_a_disputed_extract_is_in_doubt_and_is_still_declined_if_it_does_not_answer(models, texts, cause):
    result = models.engine(texts).ask(HOW)
    assert (result.status, cause in result.warnings[0]) == ("unverified", True)
    models.logits = {ANSWERS: -3}
    assert models.engine(texts).ask(HOW).status == "no_answer"


def test_a_yes_or_no_comes_with_the_extract_that_it_was_checked_against(models):
    models.writes = {"Answer:": "no"}
    result = models.engine([RESET, WARRANTY]).ask(FROST)
    assert result.text == "No. The warranty lasts two years [1]. It does not cover frost damage [1]."
    assert [prompt.startswith(f"Warranty: {WARRANTY.text}") for prompt in models.judged] == [True, True]
    assert (result.status, 'is "no" the answer' in models.judged[1]) == ("verified", True)


def test_a_yes_that_fails_leaves_the_extract_alone(models):
    models.writes, models.logits = {"Answer:": "yes"}, {'is "yes"': -5}
    result = models.engine([WARRANTY]).ask(FROST)
    assert (result.best_guess, result.status) == (WARRANTY.text, "verified")


def test_a_sources_own_yes_is_checked_against_the_question_that_was_asked(models):
    faq = Passage("Yes, frost damage is excluded.", "Does the warranty exclude frost damage?")
    models.writes, models.logits = {"Answer:": "no"}, {'is "yes"': -5}
    result = models.engine([faq]).ask(FROST)
    assert (result.status, result.draft) == ("no_answer", faq.text)


@pytest.mark.parametrize("strategy", ["tree", "greedy"])
@pytest.mark.parametrize(
    "value", ["Ann Lowe", "the Guild of Millers of Upper Saltmere", "Lowe and Co.", "No. 5 Co.", "no"]
)
def test_a_value_stays_bare(models, value, strategy):
    models.writes = {"Answer:": value}
    result = models.engine([f"The mill was founded by {value}"], strategy=strategy).ask(
        "What is the name of the founder?" if value == "no" else "Who founded the mill?"
    )
    assert result.answer == value


@pytest.mark.parametrize(
    ("value_logit", "quote_logit", "status", "guess"),
    [
        (3, -3, "verified", "frost"),
        (0, 9, "unverified", WARRANTY.text),
        (0, -3, "unverified", "frost"),
        (-5, 9, "no_answer", "frost"),
    ],
)
def test_a_value_in_doubt_gives_way_to_its_passage_which_is_never_verified(
    models, value_logit, quote_logit, status, guess
):
    models.writes = {"facts: next:": "=", "next:": "answer #1", "Answer:": "frost"}
    models.logits = {ANSWERS: quote_logit, 'is "frost"': value_logit}
    result = models.engine([WARRANTY]).ask("How long is the warranty?")
    assert (result.status, result.best_guess) == (status, guess)
    if guess == WARRANTY.text:
        assert result.text == "Unverified: The warranty lasts two years [1]. It does not cover frost damage [1]."


def test_a_value_that_sources_disagree_on_keeps_its_warning(models):
    models.writes = {"facts: next:": "=", "next:": "answer #1", "Answer:": "2 years"}
    passages = [Passage(f"The warranty lasts {years} years. It does not cover frost.", id=years) for years in "23"]
    result = models.engine(passages).ask("How long is the warranty?")
    assert (result.text, "disagrees" in result.warnings[0]) == ("Unverified: 2 years", True)


def test_another_writers_copy_of_a_passage_is_judged_as_giving_the_value():
    steps = (Step(search="How long is the warranty?", passages=(WARRANTY,)), Step(answer=WARRANTY.text))
    assert extract_in(Trajectory("How long is the warranty?", steps)) is None


def test_a_value_in_doubt_stays_if_it_took_two_hops(models):
    models.logits = {'is "pneumonia"': -0.5}
    models.writes = {
        "facts: next:": "Who founded the mill?",
        "#2": "answer #2",
        "next:": "What killed #1?",
        "Who founded the mill? Answer:": "Ann Lowe",
        "Answer:": "pneumonia",
    }
    assert models.engine([MILL, ANN]).ask("What killed the founder of the mill?").text == "Unverified: pneumonia"


def test_a_no_is_not_verified_as_an_amount(models):
    models.writes = {"facts: next:": "=", "next:": "answer #1", "Answer:": "no"}
    result = models.engine(["The sidebar is visible by default: no"], answer_style="short").ask("How wide is it?")
    assert (result.status, "not one of yes or no" in result.warnings[0]) == ("unverified", True)


def test_a_comparison_is_planned_and_its_yes_comes_with_each_facts_sentence(models):
    models.writes = {
        "facts: next:": "What nationality is Ann Lowe?",
        "#2": "same",
        "next:": "What nationality is Bo Sand?",
        "Answer:": "French",
    }
    question = "Are Ann Lowe and Bo Sand of the same nationality?"
    short = models.engine([ANN, BO], answer_style="short").ask(question)
    checks, models.judged = models.judged, []
    full = models.engine([ANN, BO]).ask(question)
    assert (short.text, full.text) == ("yes", "Yes. Ann Lowe is French [1].\n\nBo Sand is French [2].")
    assert (full.status, full.sources, models.judged) == ("verified", (ANN, BO), checks)


def test_the_planner_knows_that_its_yes_was_tried(models):
    models.writes = {"facts: next:": "=", "next:": "answer #1", "Text: Ann": "yes", "Text: Bo": "no"}
    models.logits = {'is "yes"': -5}
    result = models.engine([ANN, BO]).ask("Are Ann Lowe and Bo Sand both dead?")
    assert (result.best_guess[:3], result.status) == ("No.", "verified")


def test_a_how_question_of_two_hops_goes_to_the_planner_once_its_extract_is_refuted(models):
    models.logits = {ANSWERS: -3}
    models.writes = {
        "facts: next:": "Who founded the mill?",
        "#2": "answer #2",
        "next:": "How did #1 die?",
        "Who founded the mill? Answer:": "Ann Lowe",
        "Answer:": "pneumonia",
    }
    result = models.engine([MILL, ANN]).ask("How did the founder of the mill die?")
    assert (result.text, result.status) == ("pneumonia", "verified")


def test_a_follow_up_is_searched_ranked_and_judged_with_its_topic_but_not_the_last_question(models):
    def search(query):
        return [WARRANTY, RESET] if "pump" in query else [Passage("To reset a password, ask the desk.")]

    history = [("user", "what does the pump weigh?"), ("assistant", "4 kg")]
    result = models.engine(search).ask("how do I reset it?", history=history)
    asked = "how do I reset it? (pump weigh)"
    assert (result.status, result.sources, set(models.queries)) == ("verified", (RESET,), {asked})
    assert [f'"{asked}"' in prompt for prompt in models.judged] == [True]


def test_an_uncovered_follow_up_is_not_answered_out_of_its_context(models):
    models.logits = {"(pump weigh)": -3}
    history = [("user", "what does the pump weigh?"), ("assistant", "4 kg")]
    result = models.engine(["To reset a password, ask the desk."]).ask("how do I reset it?", history=history)
    assert result.status == "no_answer"


def test_a_new_topic_is_answered_with_no_regard_to_the_last(models):
    result = models.engine([WARRANTY, RESET]).ask("pump reset", history=[("user", FROST), ("assistant", "No.")])
    assert (result.sources, result.cost.retrievals, set(models.queries)) == ((RESET,), 1, {"pump reset"})


@pytest.mark.parametrize("strategy", ["mcts", "best_of_n", "greedy"])
def test_every_strategy_that_plans_can_quote(models, strategy):
    result = models.engine([WARRANTY, RESET], strategy=strategy).ask(HOW)
    assert (result.best_guess, result.sources) == (RESET.text, (RESET,))


def test_the_budgets_last_call_still_gives_an_extract(models):
    result = models.engine([WARRANTY, RESET], budget=Budget(model_calls=1)).ask(HOW)
    assert (result.best_guess, result.status) == (RESET.text, "unverified")


def test_the_short_style_and_citations_off_add_nothing(models):
    models.writes = {"Answer:": "Hold the red button"}
    assert models.engine([RESET], answer_style="short").ask(HOW).text == "Hold the red button"
    assert models.engine([RESET], citations=False).ask(HOW).text == RESET.text


@pytest.mark.parametrize(
    "answer",
    [
        "press the red button to reset the pump while it is running.",
        "- The pump resets by itself every night.",
        "Never press the red button to reset the pump while it is running. The pump is free.",
    ],
)
def test_another_policys_words_are_checked_as_claims_unless_they_are_a_whole_extract(models, answer):
    text = "Never press the red button to reset the pump while it is running. Myths:\n\n"
    text += "- The pump resets by itself every night."
    models.logits = {"is it true that": -5}
    cut, whole = (
        models.engine([text], policy=lambda _, said=said: Step(answer=said)).ask(HOW) for said in (answer, text)
    )
    assert (cut.status, whole.status) == ("no_answer", "verified")


def test_a_thought_before_an_extract_is_still_checked(models):
    models.logits = {"is it true that": -5}
    step = Step("The pump resets by itself.", answer=RESET.text)
    assert models.engine([RESET], policy=lambda _: step).ask(HOW).status == "no_answer"
    assert {match[1] for prompt in models.judged if (match := re.search('true that "(.*)"', prompt))} == {step.thought}


@pytest.mark.parametrize(("logit", "status"), [(3, "verified"), (-3, "no_answer")])
def test_an_extract_can_be_streamed_and_judged_with_its_whole_path(models, logit, status):
    models.logits = {ANSWERS: logit}
    *events, result = models.engine([RESET], checking="path").stream_answer(HOW)
    assert result.status == status
    assert [event.text for event in events if isinstance(event, AnswerDelta)] == [result.text]
