import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prostep import Passage, ProStep, Result, Step, Verdict
from prostep.evaluation.answers import measure_answers
from prostep.evidence.citations import add_citations
from prostep.formats.questions import Question
from prostep.schema.steps import Evidence
from tests.support.bridge import BAD, BRIDGE, FOUNDER, GOOD, QUESTION

NAMESAKE = Passage("Ida Tarnow was born in Ustka in 1911.", "Ida Tarnow", "decoy")
CODE = Passage("The tool reads its path from argv[1], and its sizes default to [1, 2, 3].", id="code")
PASSAGES = (NAMESAKE, BRIDGE, FOUNDER, CODE)


@pytest.fixture
def ask(server, llm):
    def run(answer, question=QUESTION, verdict=GOOD, **keywords):
        server.script = lambda asked: verdict if asked.is_judge else f"<answer>{answer}</answer>"
        return ProStep(lambda query: PASSAGES, llm=llm, **keywords).ask(question)

    return run


def by_id(result):
    """The answer, with each marker's number replaced by the id of the source that has it."""
    return re.sub(r"(?<=[ \]])\[(\d+)\]", lambda match: f"[{result.sources[int(match[1]) - 1].id}]", result.answer)


@pytest.mark.parametrize(
    "expected",
    [
        "Tessel Works built the Orlow Bridge [bridge]. Its founder, Ida Varnek, was born in Łeba [founder].",
        "- Builder: Tessel Works [bridge]\n- Born in Łeba in 1902 [founder]\n\nI hope that this helps!",
        "Ida Varnek was born in Łeba [founder]. She was knighted in Oslo. Was she born in 1902?",
        "Ida Varnek was born in 1905.",
        "The tool reads argv[1] [code]. Its sizes default to `[2]` [code].\n```\nborn[9] = 1  # Ida Varnek, Łeba\n```",
        "Łeba",
    ],
)
def test_each_sentence_has_the_markers_of_what_supports_it(ask, expected):
    plain = re.sub(r" \[[a-z]+\]", "", expected)
    result = ask(plain)
    assert (by_id(result), result.steps[-1].answer) == (expected, plain)
    assert sorted(passage.id for passage in (*result.sources, *result.passages)) == sorted(p.id for p in PASSAGES)


def test_a_sentence_that_joins_two_passages_cites_both(ask):
    result = ask("The founder of Tessel Works, which built the Orlow Bridge, was born in Łeba.")
    assert (result.answer[-12:], set(result.sources)) == ("Łeba [1][2].", {BRIDGE, FOUNDER})


@pytest.mark.parametrize("own", [" [7].", "[2][4].", ". [Doc 3]", " (Docs 1 and 3).", " [2, 8].", ".[^4]"])
def test_the_models_own_markers_are_replaced(ask, own):
    assert by_id(ask(f"Ida Varnek was born in Łeba{own}")) == "Ida Varnek was born in Łeba [founder]."


def test_small_talk_keeps_no_marker_from_the_conversation(server, llm):
    server.script = lambda asked: "<reply>Gern! Es war Łeba [2].</reply>"
    assert ProStep(lambda query: PASSAGES, llm=llm).ask("Danke!").answer == "Gern! Es war Łeba."


def test_a_list_quoted_from_a_passage_is_no_marker(ask):
    assert by_id(ask("The sizes default to [1, 2, 3].")) == "The sizes default to [1, 2, 3] [code]."


def test_an_answer_in_another_language_is_cited_by_its_names(ask):
    result = ask("Die Gründerin wurde 1902 in Łeba geboren.", "Wo wurde die Gründerin geboren?")
    assert by_id(result) == "Die Gründerin wurde 1902 in Łeba geboren [founder]."


def test_a_rejected_answer_cites_only_what_one_passage_says(ask):
    result = ask(
        "Tessel Works built the Orlow Bridge. Ida Varnek was born in Ustka.", verdict=BAD, on_unverified="answer"
    )
    assert by_id(result) == "Tessel Works built the Orlow Bridge [bridge]. Ida Varnek was born in Ustka."


@pytest.mark.parametrize("keywords", [{"citations": False}, {"answer_style": "short"}])
def test_markers_can_be_left_out(ask, keywords):
    assert ask(FOUNDER.text, **keywords).answer == FOUNDER.text


def test_markers_are_not_scored(ask):
    result = ask("Łeba.")
    (scores,) = measure_answers([Question(QUESTION, answers=("Łeba",))], [result], {}, None)
    assert (result.answer, scores["em"]) == ("Łeba [1].", 1)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*BRIDGE.text.split(), *FOUNDER.text.split(), "[3]", "[41]", ".", "\n", "|"])))
def test_every_marker_names_a_source_and_no_character_is_changed(parts):
    answer = " ".join(["So", *parts])
    steps = Step(search=QUESTION, passages=(BRIDGE, FOUNDER)), Step(answer=answer)
    result = add_citations(Result(QUESTION, "unverified", answer=answer, steps=steps))
    assert all(int(number) <= len(result.sources) for number in re.findall(r"\[([12])\]", result.answer))
    assert re.sub(r" (?:\[[12]\])+", "", result.answer) == answer


def test_a_list_items_own_number_is_not_taken_for_an_invented_one():
    steps = Passage("Stop the pump first. Drain the tank next.", id="steps")
    path = (Step(search="how", passages=(steps,)), Step(answer="7. **Stop** the pump first.\n8. Drain the tank next."))
    cited = add_citations(Result("how", "verified", answer=path[-1].answer, steps=path, passages=(steps,)))
    assert cited.answer == "7. **Stop** the pump first [1].\n8. Drain the tank next [1]."


def test_by_verdict_a_sentence_cites_what_it_was_accepted_on_and_nothing_else():
    claim = "Her home town is on the coast."
    verdict = Verdict("bad", evidence=(Evidence(claim, FOUNDER.id, FOUNDER.text),))
    answer = f"{claim} Ida Tarnow was born in Ustka in 1911."
    path = (Step(search=QUESTION, passages=PASSAGES), Step(answer=answer, verdict=verdict))
    cited = add_citations(Result(QUESTION, "unverified", answer=answer, steps=path, passages=PASSAGES), by_verdict=True)
    assert cited.answer == "Her home town is on the coast [1]. Ida Tarnow was born in Ustka in 1911."
    assert cited.sources == (FOUNDER,)
