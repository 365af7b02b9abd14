"""The order of a result's steps and the wording that every view of it shares, in HTML or in a terminal."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from prostep.results.source_names import without_private_parts
from prostep.results.support import Support
from prostep.schema.budget import Cost
from prostep.schema.steps import Passage, Step

if TYPE_CHECKING:
    from prostep.results.result import Result

CAVEAT = "A verdict is a model's judgement, not a proof. Check the quoted sentences before you rely on an answer."
_ANSWER_NAMES = {
    "whole": "answer",
    "partial": "partial",
    "correction": "correction",
    "refusal": "decline",
    "clarification": "clarify",
    "small_talk": "reply",
}
_REMARKS = {
    "partial": "partial answer",
    "correction": "corrects the question",
    "refusal": "declined",
    "clarification": "asks the user",
    "small_talk": "small talk",
}
_ORIGINS = {
    "verifier": "Checked by the verifier.",
    "nearest": "Nearest by shared words; the judge did not pick it.",
    "either": "From an ensemble; it may be only the nearest by shared words.",
}
_FILE_KEYS = ("file", "file_name", "source")
"""Where prostep, LlamaIndex and LangChain keep the name of a passage's file."""
_PLACE_KEYS = ("page", "slide", "sheet", "row", "cell", "line", "anchor")
_OPENING_CHARACTERS = 40


@dataclass(frozen=True)
class Fork:
    """A step of the winning path, and what was tried in its place, each with its depth in its branch."""

    others: list[tuple[int, Step]]
    taken: Step | None


def forks(result: Result) -> list[Fork]:
    """Return every step once, grouped along the winning path. Steps that replace none of its steps come last."""
    children: dict[str | None, list[Step]] = defaultdict(list)
    for step in result.tree:
        children[step.parent].append(step)

    def below(parent: str | None) -> list[tuple[int, Step]]:
        found, stack = [], [(0, step) for step in reversed(children.pop(parent, []))]
        while stack:
            depth, step = stack.pop()
            found.append((depth, step))
            stack += [(depth + 1, child) for child in reversed(children.pop(step.id, []))]
        return found

    path = [Fork(below(step.parent), step) for step in result.steps]
    rest = [item for parent in list(children) for item in below(parent)]
    return [*path, Fork(rest, None)] if rest else path


def titles(result: Result) -> dict[str, str]:
    """Return the display name of each passage, by its id."""
    return {passage.id: passage.title.strip() or _untitled(passage) for passage in (*result.sources, *result.passages)}


def _untitled(passage: Passage) -> str:
    """Return a passage's file or its opening words, since its id is often a hash."""
    if file := next(filter(None, map(_metadata(passage).get, _FILE_KEYS)), None):
        return without_private_parts(str(file))
    words = " ".join(passage.text[: 10 * _OPENING_CHARACTERS].split())
    return f"“{words[:_OPENING_CHARACTERS].rstrip()}{'…' if len(words) > _OPENING_CHARACTERS else ''}”"


def location(passage: Passage) -> str:
    """Return a passage's id, with its place in its file and its source, as far as they are known."""
    metadata = _metadata(passage)
    places = [f"{key} {metadata[key]}" for key in _PLACE_KEYS if key in metadata]
    return " · ".join([str(passage.id), *places, *([f"from {passage.source}"] if passage.source else [])])


def _metadata(passage: Passage) -> Mapping[str, Any]:
    return passage.metadata if isinstance(passage.metadata, Mapping) else {}  # an edited file may hold anything


def origin(support: Support) -> str:
    """Return the sentence that says how a claim's quotes were chosen, or that none is shown."""
    if not support.quotes:
        return "No sentence is close enough to quote."
    return _ORIGINS[support.origin] + (" It may cover only part of the claim." if support.partial else "")


def judges(result: Result) -> str:
    """Return the names of the verifiers that judged any of the steps, joined by commas."""
    return ", ".join(sorted({step.verdict.by for step in (*result.steps, *result.tree) if step.verdict} - {""}))


def searched(results: Iterable[Result], gold: Iterable[str] = ()) -> str:
    """Return the text that the page's search box matches against.

    Of the passages it has the quotes and the cited titles. Their whole texts would match nearly every search.
    """
    texts: list[str | None] = [*gold]
    for result in results:
        texts += [result.id, result.question, result.text, result.draft, *result.warnings]
        texts += [passage.title for passage in result.sources]
        for step in (*result.steps, *result.tree):
            texts += [step.thought, step.search, step.answer]
            if step.verdict:
                texts += [step.verdict.reason, *(item.quote for item in step.verdict.evidence)]
    return " ".join(dict.fromkeys(" ".join(map(str, filter(None, texts))).split()))


def action(step: Step) -> list[tuple[str, str]]:
    """Return the name and the words of a step's action, if it has one. An answer is named by its kind."""
    answer = "(no reason given)" if step.declines and step.answer == "" else step.answer
    actions = (("search", step.search), (_ANSWER_NAMES[step.kind], answer))
    return [(name, text) for name, text in actions if text is not None]


def remark(result: Result) -> str:
    """Return what the status leaves unsaid, such as that the answer is only a part of one; or an empty string."""
    if result.kind is None:
        return ""
    if (last := result.steps[-1]).declines:
        return _REMARKS[last.kind] if last.label in ("good", None) else ""
    return "answer withheld" if result.status == "no_answer" else _REMARKS.get(last.kind, "")


def status_text(result: Result) -> str:
    """Return the status, its remark and the confidence, as a terminal shows them."""
    said = f" ({text})" if (text := remark(result)) else ""
    return f"{result.status}{said}" + ("" if result.confidence is None else f", confidence {result.confidence:.2f}")


def verdict_text(step: Step) -> str:
    """Return a step's verdict in a word, with its score."""
    if step.verdict is None:
        return "not judged"
    word = {"good": "accepted", "bad": "rejected" if step.refuted else "doubted"}.get(step.verdict.label, "unknown")
    return word if step.verdict.score is None else f"{word} {step.verdict.score:.2f}"


def cost_text(cost: Cost) -> str:
    """Return a cost as one line."""
    return (
        f"{counted(cost.policy_calls, 'policy call')}, {counted(cost.verifier_calls, 'verifier call')}, "
        f"{counted(cost.retrievals, 'retrieval')}, {cost.input_tokens:,} tokens in and {cost.output_tokens:,} out, "
        f"{cost.seconds:.1f} s"
    )


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, in the plural unless the count is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
