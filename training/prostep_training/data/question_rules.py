"""Turn an English sentence or table row into a question by rule.

A small model's questions about a manual are fluent, but most do not have the answer that they were written for. A rule
only moves words about, so its answer holds.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from prostep.schema.steps import Passage
from prostep.text.sentences import sentences
from prostep.text.tables import table_rows
from prostep.text.words import terms
from prostep_training.data.values import VALUE, shape_of


@dataclass(frozen=True)
class Draft:
    """A question, and the sentence or row that answers it."""

    kind: str
    """`value`, `table`, `how` or `why`."""
    question: str
    source: str
    value: str = ""
    """Empty where the answer is the source itself."""


_NOUN = (
    "option|flag|directive|command|variable|setting|parameter|module|file|directory|field|header|button|tab|dialog"
    "|menu|icon|account|report|package|mode|key|program|script|tool|utility|window|column|form|team|department"
)
_X = rf"(?:[Tt]he |an? )?[\"“]?(?P<value>{VALUE})[\"”]?(?: (?:environment |configuration )?(?P<noun>{_NOUN})\b)?"
_CLAUSE = r"[^,;:]{12,140}?(?=[,;:]| - | which\b|\. |\.?$)"
_SUBJECT = r"(?:^|, )(?P<subject>(?:[Tt]he|An?|[Aa]ll|[Ee]ach|[Yy]our) [^,;:]{5,90}?)"
_DO = "(?P<verb>[Uu]se|[Pp]ass|[Ss]et|[Aa]dd|[Rr]un|[Cc]lick|[Ss]elect|[Cc]hoose|[Pp]ress|[Ss]pecify|[Ee]nable)(?: on)?"
_BE = "(?P<be>is|are|can|will|must|should)"
_VALUE_RULES = (
    (
        rf"^(?:To|If you (?:want|need|wish) to) (?P<goal>[^,;:]+), [a-z ]{{0,20}}?{_DO} {_X}",
        "{which} do I {verb} to {goal}",
    ),
    (rf"\b{_DO} {_X} (?P<rest>(?:to|if|when|for) {_CLAUSE})", "{which} do I {verb} {rest}"),
    (rf"[Yy]ou can (?P<goal>[^,;:]{{12,}}?) (?:with|via|(?:by )?using) {_X}", "{which} lets me {goal}"),
    (rf"{_SUBJECT} (?P<be>is|are) (?:called|known as|named) {_X}", "What {be} {subject} called"),
    (
        rf"{_SUBJECT} {_BE} (?P<rest>(?:be )?\w+(?:ed|et|nd|pt) (?:by|in|with|to|at|as|from|using|via)) {_X}",
        "{which} {be} {subject} {rest}",
    ),
    (rf"{_SUBJECT} (?P<be>is|are) {_X}(?:[,;]|\.?$)", "What {be} {subject}"),
    (rf"(?P<subject>{VALUE}|^[^,;:]{{5,60}}?):? [Dd]efaults to {_X}", "What is the default for {subject}"),
    (rf"(?:^|, ){_X} (?P<rest>(?:can|will|may|[a-z]+[^\Wsu]s|is) (?!are |have |of |in ){_CLAUSE})", "{which} {rest}"),
    (rf"^An? (?P<value>[a-z]+(?: [a-z]+)?) is (?P<rest>(?:an?|the) {_CLAUSE})", "What is the term for {rest}"),
)
_GOAL = r"(?P<goal>(?!(?:an?|the|your|and|be|only|not|its?|all|any|each)\b)[a-z][^,;:]{12,110}?)"
_REASON = r",? (?:because|since|so that|in order to|as otherwise) \S"
_PROSE_RULES = (
    (rf"{_SUBJECT} {_BE} (?P<rest>[^,;:]{{8,100}}?){_REASON}", "Why {be} {subject} {rest}"),
    (rf"^You (?P<be>must|should|cannot|need to) (?P<rest>[^,;:]{{8,100}}?){_REASON}", "Why is it that I {be} {rest}"),
    (rf"^(?:To|In order to|If you (?:want|need|wish|would like) to) {_GOAL},", "How do I {goal}"),
    (rf"\b[Yy]ou can {_GOAL} (?:with|via|by|using) \S", "How can I {goal}"),
    (rf"\b{_DO} [^,;:]{{3,50}}? to {_GOAL}(?=[,;:]|\.?$)", "How do I {goal}"),
    (r"^If (?P<rest>[^,;:]{15,100}), [^,;:]{3,50} (?:will|is|are) \S", "What happens if {rest}"),
)
_ENTRY = re.compile(rf"^(?:- )?(?:-\w(?: [A-Z_]+)?, )?(?P<value>{VALUE})(?: [A-Z_]+)?: (?P<meaning>.+)", re.DOTALL)
_DEFAULT = re.compile(rf"\b[Dd]efault(?: is)?:? [‘\"“]?(?P<value>{VALUE}|[a-z][\w-]*(?=[’\"”).]))")
_AGAINST = re.compile(r"(?i)(?:\b(?:never|not|cannot|avoid|no need)\b|n[’']t\b)[^,;:]{0,40}$")
_ASIDE = re.compile(r" ?\([^()]*\)")
_PERSON = {
    "you are": "I am",
    "to you": "to me",
    "lets you": "lets me",
    "allows you": "allows me",
    "your": "my",
    "you": "I",
}
_SECOND_PERSON = re.compile(rf"\b(?:{'|'.join(_PERSON)})\b")
_SAYS_NOTHING = ("", "description", "meaning", "comment", "note", "notes")
_CELL_WORDS = 5
_CHARACTERS = 400


def drafts_by_rule(passage: Passage) -> list[Draft]:
    """Return the questions that the rules find in a passage's prose, its lists of terms and its tables."""
    found = [draft for text in prose_of(passage) for draft in (*_of_entry(text, text), *_of_sentence(text))]
    return found + [draft for row, cells in table_rows(passage.text) for draft in _of_row(row, cells)]


def prose_of(passage: Passage) -> list[str]:
    """Return a passage's sentences that stand outside code and tables, and are short enough to ask about."""
    parts = (text for part in passage.text.split("```")[::2] for text in sentences(part))
    return [text for text in parts if len(text) <= _CHARACTERS and not text.startswith(("|", "#"))]


def _of_sentence(source: str) -> Iterator[Draft]:
    """Yield at most one question for a value, and one for the whole sentence."""
    text = _plain(source)
    for rules in (_VALUE_RULES, _PROSE_RULES):
        for pattern, template in rules:
            if (match := re.search(pattern, text)) and _is_usable(match):
                parts = match.groupdict("")
                value = parts.get("value", "")
                which = _which(value, parts.get("noun", ""))
                question = template.format(**{name: _lowered(part) for name, part in parts.items()}, which=which)
                kind = "value" if value else "how" if template.startswith("How") else "why"
                yield Draft(kind, _asked(question), source, value.strip("`"))
                break


def _of_entry(source: str, text: str) -> Iterator[Draft]:
    """Ask for the term of a "term: meaning", and for its default."""
    if not (entry := _ENTRY.match(text)) or shape_of(entry["value"]) in ("term", "number"):
        return
    value, meaning = entry["value"].strip("`"), _lowered(re.split(r"[,;:]|\. |\.?$", _plain(entry["meaning"]))[0])
    if len(terms(meaning)) > 2:
        first = meaning.split()[0]
        link = "is " if first in ("a", "an", "the") else "will " if shape_of(value) == "option" else "stands for "
        verb = "" if re.fullmatch(r"\w+[^su]s", first) else link
        yield Draft("table", _asked(f"{_which(value)} {verb}{meaning.replace('do not', 'not', 1)}"), source, value)
    if default := _DEFAULT.search(entry["meaning"]):
        yield Draft("table", f"What is the default for {value}?", source, default["value"].strip("`"))


def _of_row(row: str, cells: list[tuple[str, str]]) -> Iterator[Draft]:
    """Ask for a row's key from its description, and for each short cell from its key and its column."""
    if len(cells) < 2:
        return
    (_, key), *others = cells
    yield from _of_entry(row, f"{key}: {max((cell for _, cell in others), key=len)}")
    for column, cell in others:
        if (
            column.lower() not in _SAYS_NOTHING
            and terms(cell)
            and max(len(key.split()), len(cell.split())) <= _CELL_WORDS
        ):
            yield Draft("table", f"What is the {_lowered(column)} for {key}?", row, cell)


def _is_usable(match: re.Match[str]) -> bool:
    """Advice against something is no answer. A value that opens its clause needs its noun or a telling shape."""
    if "verb" in match.re.groupindex and _AGAINST.search(match.string, 0, match.start("verb")):
        return False
    if "noun" not in match.re.groupindex:
        return True
    opens = match.start("value") - match.start() <= len(", the ")
    is_plain = opens and not match["noun"] and shape_of(match["value"]) in ("term", "number")
    return bool(terms(match["value"])) and not is_plain


def _which(value: str, noun: str = "") -> str:
    noun = noun or shape_of(value)
    return "What" if noun in ("name", "term", "number", "amount") else f"Which {noun}"


def _plain(text: str) -> str:
    return _ASIDE.sub("", " ".join(text.split())).removeprefix("- ")


def _lowered(text: str) -> str:
    """Return a text without the capital of its first word, unless that word is written with others."""
    return text[0].lower() + text[1:] if text and text.split()[0].istitle() else text


def _asked(words: str) -> str:
    return _SECOND_PERSON.sub(lambda match: _PERSON[match[0]], words).rstrip(" .") + "?"
