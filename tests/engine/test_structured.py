import json
from datetime import date

import pytest
from pydantic import BaseModel, ConfigDict, RootModel

from prostep import Budget, InputError, ModelError, ProStep, Result, Step, Verdict
from prostep.engine.structured import StructuredProStep
from prostep.schema.output import OutputSchema
from tests.support import bridge
from tests.support.bridge import ANSWER, QUESTION
from tests.support.server import Reply
from tests.support.structured import RIGHT, WRONG_YEAR, Birth, extracting, is_extraction, is_field, looks_up


@pytest.fixture
def ask(server, llm):
    def run(*replies, schema=Birth, others=bridge.script, question=QUESTION, **settings):
        server.script = extracting(*replies, others=others)
        settings = {"llm": llm, "verifier": looks_up} | settings
        return StructuredProStep(bridge.retriever, schema=OutputSchema.of_model(schema, "x"), **settings).ask(question)

    return run


def extractions(server):
    return list(filter(is_extraction, server.asked))


def answer_is(verdict):
    """Return a verifier that gives the answer this verdict, and accepts all else."""
    return lambda path: True if is_field(path.question) or path.steps[-1].answer is None else verdict


def test_a_supported_value_is_verified_and_its_cost_is_counted(ask, llm):
    result = ask(RIGHT)
    assert (result.status, result.text, result.warnings) == ("verified", ANSWER, ())
    assert (result.structured.value, result.structured.draft, result.structured.reason) == (Birth(**RIGHT), None, "")
    assert {name: verdict.label for name, verdict in result.structured.fields.items()} == dict.fromkeys(RIGHT, "good")
    plain = ProStep(bridge.retriever, llm=llm, verifier=looks_up).ask(QUESTION)
    assert result.cost.policy_calls == plain.cost.policy_calls + 1
    assert result.cost.verifier_calls == plain.cost.verifier_calls + 2
    assert plain.structured is None


def test_the_policy_is_told_the_fields_and_the_value_is_built_from_its_answer(ask, server):
    ask(RIGHT, instructions="Be brief.")
    system = server.asked[0]["messages"][0]["content"]
    assert "Be brief." in system and system.endswith("- town\n- year (The year of birth)")
    (request,) = extractions(server)
    assert f"<answer>{ANSWER}</answer>" in request.prompt and bridge.FOUNDER.text in request.prompt


def test_an_llm_judges_each_field_against_the_passages(ask, server):
    def judge(asked):
        return bridge.BAD if "<answer>1850</answer>" in asked.prompt else bridge.script(asked)

    result = ask(WRONG_YEAR, others=judge, verifier=None)
    assert result.structured.unsupported == ("year",)
    assert result.warnings == ("the field year was not accepted: No passage says so.",)
    assert result.structured.fields["town"].evidence[0].passage_id == "founder"
    prompts = [asked.prompt for asked in server.asked if is_field(asked.prompt)]
    assert len(prompts) == 2 and all(bridge.FOUNDER.text in prompt and QUESTION in prompt for prompt in prompts)


@pytest.mark.parametrize(
    ("setting", "status", "text", "is_given"),
    [
        ("mark", "unverified", f"Unverified: {ANSWER}", False),
        ("flag", "unverified", f"Unverified: {ANSWER}", False),
        ("defer", "deferred", "The answer could not be confirmed, so it is held for a person to review.", False),
        ("answer", "unverified", ANSWER, True),
    ],
)
def test_an_unsupported_field_is_named_and_is_never_verified(ask, setting, status, text, is_given):
    result = ask(WRONG_YEAR, on_unverified=setting)
    answer, guess = result.structured, Birth(**WRONG_YEAR)
    assert (result.status, result.text, answer.unsupported) == (status, text, ("year",))
    assert (answer.value, answer.draft) == ((guess, None) if is_given else (None, guess))
    assert answer.reason == ("" if is_given else "no support was established for year")


def test_a_field_that_could_not_be_judged_is_not_supported(ask):
    result = ask(RIGHT, verifier=lambda path: None if path.steps[-1].answer == "1902" else True)
    assert (result.status, result.structured.value, result.structured.unsupported) == ("unverified", None, ("year",))
    assert result.structured.fields["year"].label == "unknown"


def test_good_fields_do_not_rescue_a_doubted_answer(ask):
    result = ask(RIGHT, verifier=answer_is(Verdict("bad", doubted=True)))
    assert (result.status, result.text) == ("unverified", f"Unverified: {ANSWER}")
    assert (result.structured.value, result.structured.draft) == (None, Birth(**RIGHT))
    assert result.structured.unsupported == () and "not verified" in result.structured.reason


@pytest.mark.parametrize(
    ("settings", "status"),
    [
        ({"verifier": answer_is(False)}, "no_answer"),
        ({"verifier": answer_is(0.6), "min_confidence": 0.9}, "deferred"),
        ({"policy": lambda path: Step(answer="The notes do not say.", kind="refusal")}, "no_answer"),
        ({"others": lambda asked: "<reply>Hello!</reply>", "question": "Hello!"}, "unverified"),
    ],
    ids=["rejected", "deferred", "declined", "small talk"],
)
def test_without_an_answer_no_value_is_built(ask, server, settings, status):
    result = ask(RIGHT, **settings)
    assert (result.status, result.structured.value, result.structured.draft) == (status, None, None)
    assert result.structured.reason and extractions(server) == []


def test_a_strategy_with_no_verifier_gives_the_value_and_verifies_nothing(ask):
    result = ask(WRONG_YEAR, strategy="greedy")
    assert (result.status, result.structured.value) == ("unverified", Birth(**WRONG_YEAR))
    assert result.structured.unsupported == ("town", "year")


def test_an_optional_field_may_be_left_empty(ask):
    result = ask({"town": "Łeba", "year": None})
    assert (result.status, result.structured.value) == ("verified", Birth(town="Łeba"))
    assert list(result.structured.fields) == ["town"]


@pytest.mark.parametrize("town", [None, "unknown", "Not stated in the documents."])
def test_a_required_field_that_was_not_found_is_named_with_no_second_try(ask, server, town):
    result = ask({"town": town, "year": 1902}, verifier=lambda path: True)
    assert (result.status, result.structured.value, result.structured.unsupported) == ("unverified", None, ("town",))
    assert len(extractions(server)) == 1


def test_null_in_a_field_that_has_a_default_gives_that_default(ask):
    class Life(BaseModel):
        town: str
        year: int | str
        trades: list[str] = []

    found = ask(RIGHT | {"trades": None}, schema=Life)
    assert (found.status, found.structured.value) == ("verified", Life(**RIGHT))
    assert ask({"town": "Łeba", "year": None, "trades": None}, schema=Life).structured.unsupported == ("year",)


def test_a_default_is_judged_and_an_empty_value_is_not_verified(ask):
    class Death(BaseModel):
        town: str | None = "Oslo"

    assert ask({}, schema=Death).structured.unsupported == ("town",)
    empty = ask({"town": None}, schema=Death)
    assert (empty.status, empty.structured.value) == ("unverified", None)
    assert empty.warnings == ("no field was filled in",)


def test_a_field_inside_a_list_is_named_by_its_path(ask):
    class Births(BaseModel):
        births: list[Birth]

    result = ask({"births": [RIGHT, {"town": "Oslo", "year": 1902}]}, schema=Births)
    assert result.structured.unsupported == ("births[1].town",) and len(result.structured.fields) == 4


def test_two_fields_of_one_name_cannot_hide_a_rejection(ask):
    class Loose(BaseModel):
        at: dict

    assert ask({"at": {"a.b": "Oslo", "a": {"b": "Łeba"}}}, schema=Loose).structured.unsupported == ("at.a.b",)


def test_a_strict_class_reads_a_date(ask):
    class Day(BaseModel):
        model_config = ConfigDict(strict=True)
        day: date

    result = ask({"day": "1902-03-04"}, schema=Day, verifier=lambda path: True)
    assert result.structured.value.day == date(1902, 3, 4)
    assert result.to_dict()["structured"]["value"] == {"day": "1902-03-04"}


@pytest.mark.parametrize("form", ["```json\n%s\n```", 'Here: <think>{"town": "Oslo"}</think>\n%s Done.'])
def test_a_reply_is_read_through_its_wrapping(ask, server, form):
    assert ask(form % json.dumps(RIGHT)).structured.value == Birth(**RIGHT)
    assert len(extractions(server)) == 1


def test_after_an_unreadable_reply_the_server_is_given_the_schema(ask, server):
    assert ask("Łeba, in 1902.", RIGHT).structured.value == Birth(**RIGHT)
    first, second = extractions(server)
    assert "response_format" not in first
    assert second["response_format"]["json_schema"]["schema"] == Birth.model_json_schema()


@pytest.mark.parametrize("ending", ["length", "stop"])
def test_a_draft_in_reasoning_that_never_ended_is_not_taken(ask, ending):
    assert ask(Reply('<think>{"town": "Oslo"} or', finish_reason=ending), RIGHT).structured.value == Birth(**RIGHT)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("Łeba", "wrote no JSON object"),
        ("[" * 5000, "wrote no JSON object"),
        ({"town": "Łeba", "year": "early"}, "does not fit the schema (year: Input should be a valid integer"),
        ({"year": 1902}, "(town: Field required)"),
        (Reply("", finish_reason="content_filter"), "content filter"),
        (Reply("Bad request.", status=400), "Bad request."),
    ],
    ids=["prose", "nested", "type", "missing", "filtered", "refused"],
)
def test_if_no_value_can_be_built_the_text_is_kept_and_the_cause_is_given(ask, reply, cause):
    result = ask(reply)
    assert (result.status, result.answer, result.structured.value) == ("unverified", ANSWER, None)
    assert cause in result.structured.reason and result.structured.reason in result.warnings


def test_a_refused_key_is_raised(ask):
    with pytest.raises(ModelError, match="refused the API key"):
        ask(Reply("Incorrect API key.", status=401))


def test_the_budget_holds_and_what_it_left_unjudged_is_not_supported(ask):
    whole = ask(RIGHT).cost
    limit = whole.policy_calls + whole.verifier_calls - 1
    result = ask(RIGHT, budget=Budget(model_calls=limit))
    assert result.cost.policy_calls + result.cost.verifier_calls == limit
    assert (result.status, result.structured.value, result.structured.unsupported) == ("unverified", None, ("year",))
    assert "model_calls ran out" in result.structured.fields["year"].reason
    assert "ran out before a value was built" in ask(RIGHT, budget=Budget(model_calls=2)).structured.reason


def test_a_result_is_stored_and_read_back(ask):
    result = ask(WRONG_YEAR)
    stored = json.loads(json.dumps(result.to_dict()))
    assert list(stored["structured"]) == ["value", "draft", "reason", "unsupported", "fields"]
    again = Result.from_dict(stored)
    assert (again.structured.draft, again.structured.fields) == (WRONG_YEAR, result.structured.fields)
    assert again.to_dict() == stored


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"llm": None}, "need an llm"),
        ({"checking": "answer"}, "every structured answer would be withheld"),
        ({"instructions": 3}, "instructions must be a string"),
        ({"schema": dict}, "must be a subclass of pydantic's BaseModel"),
        ({"schema": RootModel[list[str]]}, "must have named fields"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(ask, server, settings, message):
    with pytest.raises(InputError, match=message):
        ask(RIGHT, **settings)
    assert server.asked == []


def test_a_class_with_no_json_schema_is_refused():
    class Odd(BaseModel, arbitrary_types_allowed=True):
        error: Exception

    with pytest.raises(InputError, match="output_cls has no JSON schema"):
        OutputSchema.of_model(Odd, "output_cls")
