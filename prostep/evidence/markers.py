"""Take out the citation markers that a model wrote, before its answer is judged.

A model's numbers are not those of the result's sources, and may name nothing at all. But brackets are also how people
write lists, ranges, indexes and status codes, so whatever could be content stays.
"""

import re
from collections.abc import Sequence

from prostep.evidence.quotes import QuoteIndex
from prostep.schema.steps import Passage
from prostep.text.markdown import prose_spans
from prostep.text.sentences import sentences
from prostep.text.words import terms, words

_DOC = r"(?:doc(?:ument)?s?|sources?|passages?|cite):? ?"
_NUMBERS = rf"[1-9]\d?(?: ?(?:[,;–-]|and) ?(?:{_DOC})?[1-9]\d?){{0,9}}"
_BRACKET = rf"\[\^?{_NUMBERS}\]"
_CANDIDATE = re.compile(
    rf"(?P<code>`[^`\n]*`)"
    rf"| ?(?P<vendor>【\d{{1,3}}(?::\d{{1,3}})?(?:†[^【】\n]{{0,200}})?】|\ue200[^\ue200\ue201]{{0,200}}\ue201)"
    rf"| ?(?P<named>\[{_DOC}{_NUMBERS}\]|\({_DOC}{_NUMBERS}\))"
    rf"| ?(?P<bare>{_BRACKET}(?:,? ?{_BRACKET}){{0,19}})(?= ?(?:[.,;:!?。|](?!\w)|$)|(?P<then> ))",
    re.IGNORECASE | re.MULTILINE,
)
_LEADS_TO_A_VALUE = frozenset(
    "a an and are array as at be between button by code default enter equal equals for from gives in index interval is "  # noqa: SIM905
    "key like list number of on option or output outputs press prints range reads return returns see select shape "
    "shows than the to type use value values was were with yields".split()
)
_LAST_WORD = re.compile(r"\w+\Z")
_NEARBY = 300
"""Characters before a bracket that are read to decide what it is."""


def strip_markers(answer: str, passages: Sequence[Passage]) -> str:
    """Return an answer without the markers that its writer put in. `passages` are those that the writer saw."""
    if not _CANDIDATE.search(answer):
        return answer
    source = "\n".join(passage.whole for passage in passages)
    quoted = {match[0].strip() for match in _CANDIDATE.finditer(source)}
    named = set(re.findall(rf"{_DOC}(\d+)", source, re.IGNORECASE))
    index = QuoteIndex([Passage(source)])
    parts, done = [], 0
    for start, end in prose_spans(answer):
        for match in _CANDIDATE.finditer(answer, start, end):
            if match["code"] or (match[0].strip() in quoted and not match["bare"]):
                continue
            numbers = re.findall(r"\d+", match[0])
            could_cite = all(int(number) <= len(passages) for number in numbers) if not match["vendor"] else True
            before = answer[max(start, match.start() - _NEARBY) : match.start()]
            if (
                match["vendor"]
                or (match["named"] and could_cite and named.isdisjoint(numbers))
                or (
                    match["bare"]
                    and _closes_a_statement(match, before, could_cite)
                    and not _is_data(match, before, index)
                )
            ):
                parts.append(answer[done : match.start()])
                done = match.end()
    stripped = "".join([*parts, answer[done:]])
    return stripped if stripped.strip() else answer


def _closes_a_statement(match: re.Match[str], before: str, could_cite: bool) -> bool:
    """Return whether the words before bare brackets are complete without them."""
    if before.endswith((".", "!", "?", "。")):
        return len(before.strip()) > len("10.")
    if match["then"]:
        return False
    attached = not match[0].startswith(" ")
    if not (word := _LAST_WORD.search(before[-40:])):
        return could_cite and not attached and before.endswith((")", "%", '"', "”", "*", "`"))
    is_name = not word[0].islower() and word[0].lower() not in _LEADS_TO_A_VALUE
    if attached:
        return is_name and could_cite and (word[0].isdigit() or (word[0].istitle() and len(word[0]) > 2))
    return is_name or (could_cite and word[0].lower() not in _LEADS_TO_A_VALUE)


def _is_data(match: re.Match[str], before: str, source: QuoteIndex) -> bool:
    """Return whether the brackets' numbers come from the source's sentence that the statement is drawn from."""
    statement = next(reversed(sentences(before)), "")
    numbers = set(words(match[0])) - set(words(statement))
    nearest = max(source.like(statement), key=lambda quote: len(quote.terms & terms(statement)), default=None)
    return bool(numbers) and nearest is not None and numbers <= set(words(nearest.text))
