"""What the model is asked about a step. No model runs: a fault here would let text through whatever it said."""

import pytest

from prostep import Passage, Step, Trajectory
from prostep.evidence.answer_kinds import with_kind
from prostep.evidence.reader import Reader, Reading
from prostep.runtime.run import run_one
from prostep.verifiers.checks.build import StepChecks
from prostep.verifiers.checks.check import Check, Veto
from prostep.verifiers.checks.verdicts import CheckScore, verdict_of

TEXT = "Zentrol treats migraine in adults. The dose is 400mg for twenty days, and costs $1,500. Ann Lee is the CEO."
TRUE = "Zentrol is what treats migraine in adults."


class Blind(Reader):
    def rank(self, query, passages, limit=12):
        yield from ()
        return dict.fromkeys(passages, 0.0)

    def read(self, question, passages):
        yield from ()
        return Reading(None, 0.0)


def checks(step, question="What is Zentrol for?", text=TEXT, history=()):
    trajectory = Trajectory(question, (Step(search=question, passages=(Passage(text),)), step), history)
    parts = StepChecks(with_kind(trajectory), Blind(None, None))
    return [*run_one(parts.grounding()), *run_one(parts.action())]


@pytest.mark.parametrize(
    "sentence",
    [
        "It is safe.",
        "Don't give it with food.",
        "We do not provide refunds.",
        "Lab results do not need to be provided.",
        "It is safe for children, so let me know if you want more.",
        "It is also safe for children, as follows:",
        "-18 degrees is the right temperature.",
        "> 5 mg is an overdose.",
        "The server is restarted in step 4 of the guide.",
        "The documents do not mention a limit, so take as much as needed.",
    ],
)
def test_each_statement_in_an_answer_is_checked_as_it_stands(sentence):
    found = checks(Step(answer=f"{TRUE}\n{sentence}"))
    assert [check.statement for check in found if check.kind == "claim"] == [TRUE, sentence]


@pytest.mark.parametrize("frame", ["Sure!", "Here is what Zentrol is for:", "I hope this helps!", "## Zentrol"])
def test_what_only_frames_an_answer_is_no_claim(frame):
    found = checks(Step(answer=f"{TRUE}\n{frame}"))
    assert [check.statement for check in found if check.kind == "claim"] == [TRUE]


@pytest.mark.parametrize(
    ("step", "value"),
    [
        (Step(answer="Yes. The documents do not give the dose for children."), "Yes"),
        (Step(answer="Ann Lee. The documents do not say more."), "Ann Lee"),
        (Step(answer=f"Yes. {TRUE}", kind="correction"), "Yes"),
        (Step(answer=f"{TRUE} Yes."), "Yes"),
        (Step(answer="Ann Lee is the person you want. She joined long ago."), "Ann Lee is the person you want."),
    ],
)
def test_the_answer_within_prose_is_checked_against_the_question_and_the_passage(step, value):
    assert [check.statement for check in checks(step, "Who is the CFO?") if check.kind == "fact"] == [value]


@pytest.mark.parametrize("history", [(), (("system", "Be brief."),), (("user", "hi"), ("assistant", "Hello."))])
def test_a_conversation_does_not_excuse_an_early_answer(history):
    question = "Where was the CEO of the firm born?"
    found = checks(Step("Who is the CEO? → Ann Lee", answer="Ann Lee"), question, history=history)
    assert [(check.kind, check.question) for check in found] == [("fact", "Who is the CEO?"), ("conclusion", question)]


def test_a_question_before_long_instructions_reaches_the_model():
    (check,) = checks(Step(answer="Ann Lee"), "Who is the CFO? " + "Answer briefly and politely. " * 30)
    assert "Who is the CFO?" in check.prompt


@pytest.mark.parametrize("value", ["20 days", "$1500", "400 mg", "Approximately 400 mg"])
def test_a_number_in_another_form_is_not_taken_for_invented(value):
    assert [check.veto for check in checks(Step(answer=value))] == [None]


@pytest.mark.parametrize("value", ["4000 mg", "Bo Kim", "1939"])
def test_what_no_passage_has_is_never_accepted_and_is_refuted_if_the_model_agrees(value):
    (check,) = checks(Step(answer=value))
    believed, denied = (verdict_of([CheckScore(check, probability)], "") for probability in (0.99, 0.4))
    assert (believed.label, believed.doubted, denied.label, denied.doubted) == ("bad", True, "bad", False)


def test_a_condition_does_not_take_a_fact_back():
    text = "The fee is 30 euros. This fee is refunded if the booking is cancelled."
    assert [check.veto for check in checks(Step(answer="30 euros"), "What is the fee?", text)] == [None]


def test_a_refuted_check_is_the_reason_even_if_a_doubted_one_scores_lower():
    search = CheckScore(Check("search", "next"), 0.001)
    fact = CheckScore(Check("fact", "value", veto=Veto("no passage was retrieved for it")), 0.01)
    verdict = verdict_of([search, fact], "")
    assert (verdict.doubted, "no passage" in verdict.reason) == (False, True)


def compared(question, ask, values, answer):
    facts = "\n".join(f"{ask.format(name)} → {value}" for name, value in zip(("Ann", "Bo"), values, strict=True))
    return checks(Step(facts, answer=answer), f"{question}, Ann or Bo?", facts)[-1]


@pytest.mark.parametrize(
    ("question", "ask", "vetoed"),
    [
        ("Who is older", "When was {} born?", ["Bo"]),
        ("Who is younger", "When was {} born?", ["Ann"]),
        ("Who died younger", "When did {} die?", []),
        ("Who joined first", "When did {} join?", ["Bo"]),
        ("Who has served longer", "When did {} join?", []),
    ],
)
def test_code_vetoes_a_comparison_only_where_the_dates_settle_it(question, ask, vetoed):
    assert [name for name in ("Ann", "Bo") if compared(question, ask, ("1950", "1960"), name).veto] == vetoed


@pytest.mark.parametrize(
    ("values", "told"),
    [(("2001", "2015"), "has the earlier date"), (("2nd", "5th"), "is ahead"), (("2 h", "5 min"), "has the higher")],
)
def test_the_model_is_told_the_order_of_two_values(values, told):
    assert f"Ann {told}" in compared("Who wins", "What has {}?", values, "Ann").context


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("400 g", "the passage says 400mg"),
        ("Each adult takes a dose of 400 micrograms of it for twenty days.", "the passage says 400mg"),
        ("400 milligrams", None),
        ("400 days", None),
    ],
)
def test_a_number_may_not_change_its_unit(answer, reason):
    veto = checks(Step(answer=answer))[0].veto
    assert (veto and veto.reason) == reason


def test_an_agents_first_search_is_evidence_for_its_answer_and_comes_first():
    hops = {"founder of Tessel": "Tessel was founded by Ida Varnek.", "Ida Varnek": "Ida Varnek was born in Oslo."}
    steps = (*(Step(search=query, passages=(Passage(text),)) for query, text in hops.items()), Step(answer="Oslo"))
    parts = StepChecks(Trajectory("Where was the founder of Tessel born?", steps), Blind(None, None))
    (check,) = run_one(parts.action())
    assert check.context == " ".join(hops.values())


@pytest.mark.parametrize(
    ("question", "vetoed"),
    [
        ("Did Ann join before Bo?", True),
        ("Who joined first, Ann or Bo?", False),
        ("Of Ann and Bo, who is older?", False),
    ],
)
def test_a_name_from_the_question_is_an_answer_only_to_a_choice(question, vetoed):
    facts = "When did Ann join? → 1950\nWhen did Bo join? → 1960"
    assert bool(checks(Step(facts, answer="Ann"), question, facts)[-1].veto) == vetoed


@pytest.mark.parametrize(
    ("opening", "question", "doubted"),
    [
        ("DEPRECATED: see the new page.", "What is the fee?", True),
        ("This policy has been superseded.", "What is the fee?", True),
        ("This policy has been superseded.", "What was the fee in the superseded policy?", False),
        ("The old flag is deprecated.", "What is the fee?", False),
    ],
)
def test_a_passage_that_is_marked_as_out_of_date_puts_its_facts_in_doubt(opening, question, doubted):
    (check,) = checks(Step(answer="30 euros"), question, f"{opening} The fee is 30 euros.")
    assert bool(check.veto and not check.veto.refutes) == doubted


@pytest.mark.parametrize(("value", "doubted"), [("25", False), ("3", True)])
def test_a_value_from_another_row_than_was_asked_about_is_in_doubt(value, doubted):
    table = "| Plan | Seats |\n|---|---|\n| Solo | 3 |\n| Team | 25 |"
    (check,) = checks(Step(answer=value), "How many seats has the Team plan?", table)
    assert bool(check.veto) == doubted
