"""Comparisons in many wordings. "Longer" wants the earlier date or the larger number, so no word list can judge one."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random

from public_data import OURS, kept_in

from prostep.evidence.facts import Fact
from prostep.formats.labels import LabelledStep
from prostep.schema.steps import Passage, Step, Trajectory
from prostep.storage.rows import Row, read_rows
from prostep_training.data.demonstrations import Demonstration

_GIVEN = ("", "", "", "Ada ", "Colm ", "Eva ", "Hugo ", "Lena ", "Omar ", "Rosa ", "Tom ")
_NAMES = (
    "Ashby",
    "Brenner",
    "Cole",
    "Dunmore",
    "Eskola",
    "Farrow",
    "Grant",
    "Hill",
    "Imrie",
    "Jalloh",
    "Kovar",
    "Moss",
)
_VALUES = {
    "year": [str(year) for year in range(1960, 2025)],
    "years": [f"{count} years" for count in range(2, 60)],
    "place": ["1st", "2nd", "3rd", *(f"{place}th" for place in range(4, 20))],
    "count": [str(count) for count in range(3, 95)],
    "minutes": [f"{count} minutes" for count in range(5, 90)],
    "money": [f"${count}" for count in range(20, 900, 5)],
    "weight": [f"{count} kg" for count in range(2, 80)],
    "length": [f"{count} m" for count in range(10, 400, 5)],
}
_SAME_ORIGIN = (
    "Are {a} and {b} from the same country?",
    "Do {a} and {b} have the same nationality?",
    "Did {a} come from the same country as {b}?",
)
_ORIGIN = ("Where is {} from?", "What nationality is {}?", "Which country is {} from?")
_EACH, _EACH_COUNTRY = 11, 4


def comparisons(random: Random) -> Iterator[LabelledStep]:
    """Yield the right and the wrong answer to each wording, with random names and values."""
    rows = list(read_rows(OURS / "comparisons.jsonl"))
    for row in [row for row in rows if row.get("question")] * _EACH:
        plan, ascending = _filled(row, random)
        yield from _both(plan.question, plan.facts, *ascending[:: -1 if row.get("wins") == "higher" else 1])
    countries = [row for row in rows if row.get("country")]
    for row in countries * _EACH_COUNTRY:
        for other in (row, random.choice([item for item in countries if item != row])):
            a, b = _names(random)
            facts = [_origin(name, place, random) for name, place in ((a, row), (b, other))]
            question = random.choice(_SAME_ORIGIN).format(a=a, b=b)
            yield from _both(question, facts, *("yes", "no")[:: 1 if other == row else -1])


def compared(random: Random) -> Iterator[Demonstration]:
    """Yield the plan for each wording."""
    return (_filled(row, random)[0] for row in read_rows(OURS / "comparisons.jsonl") if row.get("question"))


def _filled(row: Row, random: Random) -> tuple[Demonstration, tuple[str, str]]:
    """A wording's plan, with random names and values; and those names, the one with the lower value first."""
    values, (low, high) = _VALUES[row.text("values")], _names(random)
    found = dict(zip((low, high), sorted(random.sample(values, 2), key=values.index), strict=True))
    a, b = random.sample([low, high], 2)
    hops = tuple(Fact(row.text("ask").format(x=name), found[name]) for name in (a, b))
    finish = f"{'highest' if row.get('wins') == 'higher' else 'lowest'}: {a} | {b}"
    return Demonstration(row.text("question").format(a=a, b=b), hops, finish), (low, high)


def _names(random: Random) -> list[str]:
    return [random.choice(_GIVEN) + name for name in random.sample(_NAMES, 2)]


def _origin(name: str, place: Row, random: Random) -> Fact:
    """A reader gives the country or its people, whichever its passage has."""
    return Fact(random.choice(_ORIGIN).format(name), place.text(random.choice(("country", "people"))))


def _both(question: str, facts: list[Fact], right: str, wrong: str) -> Iterator[LabelledStep]:
    thought = "\n".join(map(str, facts))
    start = Trajectory(question, (Step(search=question, passages=(Passage(thought),)), Step(thought)))
    good = LabelledStep(start.then(Step(answer=right)), True, "model", question_id=kept_in(thought), by="comparison")
    yield good
    yield replace(good, trajectory=start.then(Step(answer=wrong)), good=False, failed=("answer",), fault="opposite")
