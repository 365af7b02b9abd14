"""Dates and amounts as comparable values. A small model cannot compare them, so code does."""

import calendar
import re

from prostep.text import terms

_MONTHS = {name.lower(): number for number, name in enumerate(calendar.month_abbr) if name}
_MONTH = re.compile(
    r"\b(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_ISO_DATE = re.compile(r"\b(\d{4})-(\d\d)-(\d\d)\b")
_YEAR = re.compile(r"\b\d{3,4}\b")
_DAY = re.compile(r"\b(\d{1,2})(?:st|nd|rd|th)?\b")
_AMOUNT = re.compile(r"((?<!\w)-)?(\d+(?:,\d{3})*(?:\.\d+)?)\s*([a-z]*)")
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_NUMBER_WORD = re.compile(rf"\b({'|'.join(_NUMBER_WORDS)})\b")
_SCALES = {"hundred": 1e2, "thousand": 1e3, "million": 1e6, "billion": 1e9, "bc": -1, "bce": -1}
_UNITS = (
    {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800, "month": 2629800, "year": 31557600},
    {"mm": 1e-3, "cm": 1e-2, "m": 1, "metre": 1, "meter": 1, "km": 1e3, "ft": 0.3048, "feet": 0.3048, "mile": 1609.3},
    {"mg": 1e-3, "g": 1, "gram": 1, "kg": 1e3, "kilogram": 1e3, "tonne": 1e6, "lb": 453.6},
    {"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12},
    {"ml": 1e-3, "l": 1, "litre": 1, "liter": 1},
)


def compare(first: str, second: str) -> int | None:
    """-1 if the first date or amount is the lower, 1 if it is the higher; None if they tie or cannot be ordered."""
    (left, left_unit), (right, right_unit) = _magnitude(first), _magnitude(second)
    for units in _UNITS:
        if left_unit in units and right_unit in units:
            left, right = (left[0] * units[left_unit],), (right[0] * units[right_unit],)
    for a, b in zip(left, right, strict=False):  # "1950" says nothing against "May 1950"
        if a != b:
            return -1 if a < b else 1
    return None


def is_date(text: str) -> bool:
    return bool(_MONTH.search(text.lower()) or re.search(r"\b[12]\d{3}\b", text))


def alike(first: str, second: str) -> bool:
    """Whether two values name the same thing: one's words are all in the other, endings apart ("India", "Indian")."""
    fewer, more = sorted((terms(first), terms(second)), key=len)
    return bool(fewer) and all(any(_same_word(word, other) for other in more) for word in fewer)


def _same_word(a: str, b: str) -> bool:
    short, long = sorted((a, b), key=len)
    return a == b or (short.isalpha() and len(short) >= 5 and long.startswith(short) and len(long) - len(short) <= 3)


def _magnitude(text: str) -> tuple[tuple[float, ...], str]:
    """A date as (year, month, day), as far as it is given, or an amount; and the word after the amount."""
    text = _NUMBER_WORD.sub(lambda match: str(_NUMBER_WORDS.index(match[0])), text.lower())
    if iso := _ISO_DATE.search(text):
        return tuple(map(float, iso.groups())), ""
    if month := _MONTH.search(text):
        year, day = _YEAR.search(text), _DAY.search(text)
        date = (float(year[0]) if year else 0.0, _MONTHS[month[0][:3]])
        return ((*date, float(day[1])) if day and (not year or day.start() < year.start()) else date), ""
    if amount := _AMOUNT.search(text):
        sign, digits, word = amount.groups()
        return (float((sign or "") + digits.replace(",", "")) * _SCALES.get(word, 1),), word.removesuffix("s")
    return (), ""
