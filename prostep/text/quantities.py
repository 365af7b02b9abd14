"""Dates and amounts as comparable values. A small model cannot compare them, so code does, or says that it cannot."""

import calendar
import re
from functools import lru_cache
from typing import NamedTuple

from prostep.text.words import terms

_MONTHS = {name.lower(): number for number, name in enumerate(calendar.month_abbr) if name}
_MONTH = re.compile(
    r"\b(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_YEAR_FIRST = re.compile(r"\b(\d{4})[-/](\d\d)[-/](\d\d)\b")
_YEAR_LAST = re.compile(r"\b(\d\d?)([-/.])(\d\d?)\2(\d{4})\b")
_YEAR = re.compile(r"\b\d{3,4}\b")
_MODERN_YEAR = re.compile(r"\b[12]\d{3}\b")
_DAY = re.compile(r"\b(\d{1,2})(?:st|nd|rd|th)?\b")
_ORDINAL = re.compile(r"\d+(?:st|nd|rd|th)(?: place)?")
_CLOCK = re.compile(r"(\d\d?)(?:[:.](\d\d))? ?([ap])\.?m\.?")
_AMOUNT = re.compile(r"((?<!\w)-)?([$€£¥]?) ?(\d+(?:,\d{3})*(?:\.\d+)?)\s*([a-z]*) ?([a-z]*)")
_MEASURE = re.compile(r"(?<![\w.,])(\d[\d.,]{0,20})[ -]?([a-z]{1,12})\b")
_VERSION = re.compile(r"\bv(?:ersion )?\d+\.\d")
_NUMBER_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "  # noqa: SIM905
    "eighteen nineteen".split()
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_SPELLED = re.compile(
    rf"\b(?:({'|'.join(_TENS)})(?:[- ]({'|'.join(_NUMBER_WORDS[1:10])}))?|({'|'.join(_NUMBER_WORDS)}))\b"
)
_DIGITS = re.compile(r"\d+(?:,\d{3}\b)*")
_NUMBER_WORD = re.compile(rf"\b({'|'.join(_NUMBER_WORDS)})\b")
_SCALES = {"hundred": 1e2, "thousand": 1e3, "k": 1e3, "million": 1e6, "billion": 1e9, "bn": 1e9, "bc": -1, "bce": -1}
_MONEY_SCALES = {**_SCALES, "m": 1e6, "b": 1e9}
_UNITS = (
    {
        "millisecond": 1e-3,
        "ms": 1e-3,
        "second": 1,
        "sec": 1,
        "minute": 60,
        "min": 60,
        "hour": 3600,
        "hr": 3600,
        "h": 3600,
        "day": 86400,
    }
    | {"week": 604800, "month": 2629800, "year": 31557600},
    {"mm": 1e-3, "cm": 1e-2, "m": 1, "metre": 1, "meter": 1, "km": 1e3, "ft": 0.3048, "feet": 0.3048, "mile": 1609.3},
    {
        "mcg": 1e-6,
        "microgram": 1e-6,
        "mg": 1e-3,
        "milligram": 1e-3,
        "g": 1,
        "gram": 1,
        "kg": 1e3,
        "kilogram": 1e3,
        "tonne": 1e6,
        "lb": 453.6,
    },
    {"byte": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12}
    | {"kilobyte": 1e3, "megabyte": 1e6, "gigabyte": 1e9, "terabyte": 1e12},
    {"ml": 1e-3, "l": 1, "litre": 1, "liter": 1},
)
_NO_UNIT = frozenset({"st", "nd", "rd", "th", "ad", "ce", "in"})
_ADJECTIVE_ENDINGS = ("n", "an", "ian", "es", "ish", "i")
"""What makes a people of a place, once stemmed."""
_OTHER_PLACE = terms("new north south east west northern southern eastern western")


class _Magnitude(NamedTuple):
    parts: tuple[float, ...] = ()
    """A date as (year, month, day), as far as it is sure, or one amount. Empty if it cannot be read."""
    unit: str = ""


def compare(first: str, second: str) -> int | None:
    """-1 if the first date or amount is the lower, 1 if it is the higher; None if they tie or cannot be ordered."""
    (left, left_unit), (right, right_unit) = _magnitude(first), _magnitude(second)
    if left_unit and right_unit and left_unit != right_unit:
        units = next((units for units in _UNITS if left_unit in units and right_unit in units), None)
        if units is None:
            return None
        left, right = (left[0] * units[left_unit],), (right[0] * units[right_unit],)
    for a, b in zip(left, right, strict=False):  # "1950" says nothing against "May 1950"
        if a != b:
            return -1 if a < b else 1
    return None


def numerals(text: str) -> frozenset[str]:
    """Return each whole number in a text as bare digits: those of "1,500", "400mg" and "twenty-five" too."""
    found = {match.replace(",", "") for match in _DIGITS.findall(text)}
    for tens, unit, small in _SPELLED.findall(text.lower()):
        value = (
            10 * (_TENS.index(tens) + 2) + _NUMBER_WORDS.index(unit or "zero") if tens else _NUMBER_WORDS.index(small)
        )
        found.add(str(value))
    return frozenset(found)


def in_other_unit(text: str, source: str) -> str | None:
    """Return the source's amount whose number a text gives another unit, as "500 seconds" does for "500 ms"."""
    given = _measures(source)
    for key, sizes in _measures(text).items():
        if key in given and not sizes.keys() <= given[key].keys():
            return next(iter(given[key].values()))
    return None


@lru_cache(maxsize=64)  # a passage is asked about for each claim that is drawn from it
def _measures(text: str) -> dict[tuple[str, int], dict[float, str]]:
    """Return the amounts in known units: by number and kind of unit, each unit's size with the amount's words."""
    found: dict[tuple[str, int], dict[float, str]] = {}
    for match in _MEASURE.finditer(text.lower()):
        for kind, units in enumerate(_UNITS):
            if (unit := _singular(match[2])) in units:
                found.setdefault((match[1].replace(",", ""), kind), {})[units[unit]] = match[0]
    return found


def _singular(unit: str) -> str:
    return unit if unit == "ms" else unit.removesuffix("s")


def is_date(text: str) -> bool:
    return bool(_MONTH.search(text.lower()) or _MODERN_YEAR.search(text))


def is_ordinal(text: str) -> bool:
    return bool(_ORDINAL.fullmatch(text))


def same_entity(first: str, second: str) -> bool:
    """Whether two values name the same thing: one's words are all in the other, endings apart ("India", "Indian")."""
    fewer, more = sorted((terms(first), terms(second)), key=len)
    if not fewer or (more - fewer) & _OTHER_PLACE:
        return False
    return all(not more.isdisjoint(_forms(word)) for word in fewer)


def _forms(word: str) -> list[str]:
    """Return the word as it is, and with each adjective ending put on or taken off."""
    longer = [word + ending for ending in _ADJECTIVE_ENDINGS] if len(word) >= 5 else []
    shorter = [root for ending in _ADJECTIVE_ENDINGS if len(root := word.removesuffix(ending)) >= 5]
    return [word, *longer, *shorter]


def _magnitude(text: str) -> _Magnitude:
    text = _NUMBER_WORD.sub(lambda match: str(_NUMBER_WORDS.index(match[0])), text.lower().strip())
    if date := _date(text):
        return _Magnitude(date)
    if clock := _CLOCK.fullmatch(text):
        return _Magnitude((int(clock[1]) % 12 + 12 * (clock[3] == "p"), int(clock[2] or 0)), "o'clock")
    amounts = _AMOUNT.findall(text)
    if len(amounts) != 1 or _VERSION.search(text):  # of "Q1 2024" or "1857-1931", the first year is still sure
        year = _MODERN_YEAR.search(text)
        return _Magnitude((int(year[0]),) if year and "bc" not in text else ())
    sign, currency, digits, word, following = amounts[0]
    scales = _MONEY_SCALES if currency else _SCALES
    unit = _singular(following if word in scales else word)
    amount = float(sign + digits.replace(",", "")) * scales.get(word, 1)
    return _Magnitude((amount,), currency or ("" if unit in _NO_UNIT else unit))


def _date(text: str) -> tuple[float, ...]:
    if found := _YEAR_FIRST.search(text):
        return tuple(map(int, found.groups()))
    if found := _YEAR_LAST.search(text):
        first, second, in_year = int(found[1]), int(found[3]), int(found[4])
        if found[2] == "." or first > 12:
            return in_year, second, first
        return (in_year, first, second) if second > 12 else (in_year,)  # 03/04 is March in one country, April in others
    if month := _MONTH.search(text):
        year, day = _YEAR.search(text), _DAY.search(text)
        date = (int(year[0]) if year else 0, _MONTHS[month[0][:3]])
        return (*date, int(day[1])) if day and (not year or day.start() < year.start()) else date
    return ()
