"""Write a trajectory into a chat prompt. Other people's text keeps its lines, but can open no tag of ours."""

import re
from collections.abc import Iterator
from itertools import islice, zip_longest

from prostep.schema.steps import AnswerKind, Passage, PlannedSearch, Step, Trajectory
from prostep.text.sentences import excerpt

ANSWER_TAGS: dict[AnswerKind, str] = {
    "whole": "answer",
    "partial": "partial",
    "correction": "correction",
    "refusal": "decline",
    "clarification": "clarify",
    "small_talk": "reply",
}
CONTEXT_CHARS = 16_000
"""Characters of passage text in a prompt that a causal adapter is trained on, unless another number is given."""

_OUR_TAGS = rf"(?=\s*+/?\s*+(?:think|thought|search|documents|{'|'.join(ANSWER_TAGS.values())}|\|))"
_OUR_LINES = (
    r"(?=[ \t]*+(?:Doc \d+ ?(?:\(Title|, as above)|## Step \d+$|Previous Steps:|Current Step to Evaluate"
    r"|Steps to judge:|(?-i:Grounding|Logic|Coherence|Label): [01]\b))"
)
_SURROGATE = re.compile("[\ud800-\udfff]")
_LEAST_CHARACTERS = 200
_CHARS_PER_TURN = 1600


def escape_tags(text: str) -> str:
    """Escape a text for a prompt. Its lines and indentation stay, since in code and tables they carry meaning."""
    text = "\n".join(line.rstrip() for line in text.splitlines()).strip("\n")
    text = _SURROGATE.sub("\ufffd", text)  # PDF readers leave them, and UTF-8 cannot hold them
    return re.sub(f"(?<=\n){_OUR_LINES}", r"\\", re.sub(f"<{_OUR_TAGS}", "&lt;", text, flags=re.I), flags=re.I | re.M)


def unescape_tags(text: str) -> str:
    """Return a model's copy of escaped text as it was first written."""
    return re.sub(rf"^\\{_OUR_LINES}", "", re.sub(f"&lt;{_OUR_TAGS}", "<", text, flags=re.I), flags=re.I | re.M)


def heading(trajectory: Trajectory, max_chars: int) -> str:
    """Return the conversation and question. Where `max_chars` is short, the oldest turns go and long ones are cut."""
    count = max(2, max_chars // _CHARS_PER_TURN)
    older, recent = trajectory.history[:-count], trajectory.history[-count:]
    turns = [*[turn for turn in older if turn[0] == "system"][-1:], *recent]  # a memory keeps its summary there
    lines = [
        f"{_indented(role)}: {_indented(excerpt(text, trajectory.question, max_chars // 16, keep_lines=True))}"
        for role, text in turns
    ]
    conversation = "\n".join(["Conversation so far:", *lines, "", ""]) if lines else ""
    return f"{conversation}Question: {_indented(trajectory.question)}"


def _indented(text: str) -> str:
    """Escape a turn and indent its later lines, so that none passes for another turn or for the question."""
    escaped = escape_tags(text)
    return "".join(f"\n    {line}" for line in escaped.split("\n")) if "\n" in escaped else escaped.strip()


def written_steps(trajectory: Trajectory, max_chars: int, about: str = "", thought: str = "thought") -> Iterator[str]:
    """Yield each step with its passages, which share `max_chars` characters. A step's own words are never cut.

    While there is room, a step reads the same in every later prompt, so that a server's prompt cache hits.
    """
    kept = _kept_passages(trajectory, max_chars)
    limit = _limit([len(passage.text) for passage in kept], max_chars)
    numbers: dict[Passage, int] = {}
    for step in trajectory.steps:
        lines = []
        for passage in step.passages:
            if passage in numbers:
                lines.append(f"Doc {numbers[passage]}, as above")
            elif passage in kept:
                numbers[passage] = len(numbers) + 1
                queries = (finder.search or "" for finder in trajectory.steps if passage in finder.passages)
                text = excerpt(passage.text, " ".join([trajectory.question, *queries, about]), limit, keep_lines=True)
                lines.append(_document(numbers[passage], passage.title[: max(200, max_chars // 100)], text))
        lines = lines or ["Left out for length." if step.passages else "Nothing found."]
        searched = step.search is not None and not isinstance(step, PlannedSearch)
        documents = ["<documents>", *lines, "</documents>"] if searched or step.passages else []
        yield "\n".join([written_action(step, thought), *documents])


def written_action(step: Step, thought: str = "thought") -> str:
    """Return a step without its passages.

    `thought` names the thought's tag. A prompted model is not given `think`, which it may keep for itself.
    """
    answer = "The documents do not cover this." if step.answer == "" and step.declines else step.answer
    parts = {thought: step.thought, "search": step.search, ANSWER_TAGS[step.kind]: answer}
    marks = {"search": f' source="{escape_tags(step.source)}"'} if step.source else {}
    return "\n".join(f"<{tag}{marks.get(tag, '')}>{escape_tags(text)}</{tag}>" for tag, text in parts.items() if text)


def _document(number: int, title: str, text: str) -> str:
    """Return one passage. A text of several lines starts on a new line, so that its first is aligned with the rest."""
    body = "\n" + text.lstrip("\r\n") if len(text.strip().splitlines()) > 1 else " " + text.strip()
    return escape_tags(f"Doc {number}(Title: {' '.join(title.split())}){body}")


def _kept_passages(trajectory: Trajectory, max_chars: int) -> set[Passage]:
    """Return as many passages as can each have a useful length: each search's best first, and later searches first."""
    by_rank = zip_longest(*(step.passages for step in reversed(trajectory.steps)))
    ranked = dict.fromkeys(passage for passages in by_rank for passage in passages if passage)
    return set(islice(ranked, max(1, max_chars // _LEAST_CHARACTERS)))


def _limit(sizes: list[int], max_chars: int) -> int:
    """Return the length at which to cut passages so that all fit, with short ones leaving more for long ones."""
    for done, size in enumerate(sorted(sizes)):
        share = max_chars // (len(sizes) - done)
        if size > share:
            return share
        max_chars -= size
    return max(sizes, default=0)
