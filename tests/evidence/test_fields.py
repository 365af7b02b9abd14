from dataclasses import dataclass
from datetime import date
from enum import Enum, IntEnum
from typing import Any

import pytest
from pydantic import BaseModel, ConfigDict, Field, RootModel
from pydantic.json_schema import SkipJsonSchema

from prostep import Step, Trajectory
from prostep.evidence.fields import FieldValue, as_answer, fields_in, outline, question_for
from prostep.evidence.follow_ups import leans_on_history, standalone
from prostep.schema.output import field_name


class Trade(Enum):
    STEEL = "steelwork"


class Size(IntEnum):
    LARGE = 3


class Person(BaseModel):
    name: str
    birth_year: int | None = Field(None, description="By the\n civil calendar", alias="born")


class Firm(BaseModel):
    trade: Trade
    people: list[Person]
    parent: "Firm | None" = None


def read(value):
    return {field_name(item.path): item.text for item in fields_in(value, value.model_json_schema())}


def questions(value, schema=None):
    found = fields_in(value, schema or value.model_json_schema())
    asked = {field_name(item.path): question_for(item, found[:n], "Who?") for n, item in enumerate(found)}
    return {name: text.removesuffix(" Give only that detail of the answer to: Who?") for name, text in asked.items()}


def test_each_kind_of_value_is_put_as_a_passage_would_put_it():
    @dataclass
    class Site:
        town: str

    class Everything(BaseModel):
        trade: Trade = Trade.STEEL
        size: Size = Size.LARGE
        open: bool = False
        debt: int = 0
        span: float = 120.0
        opened: date = date(1931, 5, 2)
        site: Site = Site("Orlow")
        tags: RootModel[set[str]] = RootModel[set[str]]({"iron"})
        staff: dict[str, int | None] = {"Łeba": 40, "Oslo": None}
        nothing: tuple[Any, ...] = (None, " ", [], {})

    assert read(Everything()) == {
        "trade": "steelwork",
        "size": "LARGE",
        "open": "no",
        "debt": "0",
        "span": "120",
        "opened": "1931-05-02",
        "site.town": "Orlow",
        "tags[0]": "iron",
        "staff.Łeba": "40",
        "staff.Oslo": "Oslo",
    }


def test_what_a_dump_would_hide_is_still_a_field():
    class Loose(BaseModel):
        model_config = ConfigDict(extra="allow")
        keys: str = Field(exclude=True)
        note: SkipJsonSchema[str | None] = None

    assert read(Loose(keys="brass", added="later")) == {"keys": "brass", "added": "later"}


def test_a_field_is_tied_to_its_own_list_item_and_to_no_other():
    firm = Firm(trade="steelwork", people=[Person(name="Ida", born=1902), Person(name="Olaf", born=1899)])
    asked = questions(firm)
    assert asked["trade"] == "What is the trade?"
    assert asked["people[1].name"] == 'What is the name of one of the people, where the trade is "steelwork"?'
    assert asked["people[1].birth_year"] == (
        "What is the birth year (By the civil calendar) of one of the people, "
        'where the name of one of the people is "Olaf" and the trade is "steelwork"?'
    )


def test_a_list_item_is_named_however_many_fields_come_before_it():
    value = {**{f"f{n}": n for n in range(9)}, "people": [{"name": "Ida", "born": 1902}]}
    assert '"Ida"' in questions(value, {"type": "object"})["people[0].born"]


def test_a_json_schema_gives_descriptions_and_the_places_of_a_tuple():
    place = {"prefixItems": [{}, {}], "description": "Latitude and longitude"}
    schema = {"properties": {"at": {"anyOf": [{"$ref": "#/$defs/at"}]}, "open": {}}, "$defs": {"at": place}}
    assert questions({"open": True, "at": [None, 17.5]}, schema) == {
        "open": "Is the open true?",
        "at[1]": 'What is part 2 of the at (Latitude and longitude), where the open is "yes"?',
    }


@pytest.mark.parametrize(
    ("before", "question", "needed", "keeps_history"),
    [
        ("Tell me about Ida Varnek.", "Where was she born?", "Where was Ida Varnek born?", False),
        ("Tell me about Ida and Olaf.", "Where were they born?", "user: Tell me about Ida and Olaf.", False),
        ("Tell me about Ida Varnek.", "Where was Olaf born?", "Where was Olaf born?", True),
    ],
)
def test_in_a_conversation_a_field_keeps_its_own_question(before, question, needed, keeps_history):
    search, history = Step(search="birthplace"), (("user", before), ("assistant", "Gladly."))
    path = Trajectory(question, (search, Step(answer="Łeba")), history)
    asked = as_answer(FieldValue(("year",), "the year", "1902"), [], path)
    assert asked.steps == (search, Step(answer="1902"))
    assert asked.question.startswith("What is the year?") and needed in asked.question
    assert not leans_on_history(asked) and standalone(asked) == asked
    assert asked.history == (history if keeps_history else ())


def test_the_outline_of_a_recursive_schema_ends():
    lines = outline(Firm.model_json_schema())
    assert lines[:5] == ["- trade", "- people", "  - name", "  - born (By the civil calendar)", "- parent"]
    assert lines[-1] == "    - parent"
