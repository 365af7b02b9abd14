"""How a trajectory is written into a chat prompt. Other people's text stays text: it can open no tag and no line."""

import re
from collections.abc import Iterator
from itertools import islice, zip_longest

from prostep.steps import Passage, PlannedSearch, Step, Trajectory
from prostep.text import excerpt

_OUR_TAGS = r"(?=\s*/?\s*(?:think|thought|search|answer|reply|documents|\|))"
_SURROGATE = re.compile("[\ud800-\udfff]")
_PASSAGE_CHARACTERS = 5000
"""A chunk of 1,024 tokens, the usual largest, stays whole."""
_LEAST_CHARACTERS = 200
_HISTORY_TURNS = 10


def inert(text: str) -> str:
    line = _SURROGATE.sub("\ufffd", " ".join(text.split()))  # PDF readers leave them, and UTF-8 cannot hold them
    return re.sub(f"<{_OUR_TAGS}", "&lt;", line, flags=re.IGNORECASE)


def restored(text: str) -> str:
    """A model's copy of inert text, as it was first written."""
    return re.sub(f"&lt;{_OUR_TAGS}", "<", text, flags=re.IGNORECASE)


def heading(trajectory: Trajectory, room: int) -> str:
    """The conversation so far, and the question."""
    older, recent = trajectory.history[:-_HISTORY_TURNS], trajectory.history[-_HISTORY_TURNS:]
    turns = [*[turn for turn in older if turn[0] == "system"][-1:], *recent]  # a memory keeps its summary there
    lines = [f"{inert(role)}: {inert(excerpt(text, trajectory.question, room // 16))}" for role, text in turns]
    conversation = "\n".join(["Conversation so far:", *lines, "", ""]) if lines else ""
    return f"{conversation}Question: {inert(trajectory.question)}"


def written_steps(trajectory: Trajectory, room: int, about: str = "", thought: str = "thought") -> Iterator[str]:
    """Each step with its passages, which share `room` characters. A step's own words are never cut.

    While there is room, a step reads the same in every later prompt, so that a server's prompt cache hits.
    """
    kept = _worth_keeping(trajectory, room)
    limit = _limit([len(passage.text) for passage in kept], room)
    numbers: dict[Passage, int] = {}
    for step in trajectory.steps:
        lines = []
        for passage in step.passages:
            if passage in numbers:
                lines.append(f"Doc {numbers[passage]}, as above")
            elif passage in kept:
                numbers[passage] = len(numbers) + 1
                queries = (finder.search or "" for finder in trajectory.steps if passage in finder.passages)
                text = excerpt(passage.text, " ".join([trajectory.question, *queries, about]), limit)
                lines.append(f"Doc {numbers[passage]}(Title: {inert(passage.title[:200])}) {inert(text)}")
        lines = lines or ["Left out for length." if step.passages else "Nothing found."]
        searched = step.search is not None and not isinstance(step, PlannedSearch)
        documents = ["<documents>", *lines, "</documents>"] if searched or step.passages else []
        yield "\n".join([written_action(step, thought), *documents])


def written_action(step: Step, thought: str = "thought") -> str:
    """`thought` names the thought's tag. A prompted model is not given `think`, which it may keep for itself."""
    parts = {thought: step.thought, "search": step.search, "answer": step.answer}
    marks = {"search": f' source="{inert(step.source)}"'} if step.source else {}
    return "\n".join(f"<{tag}{marks.get(tag, '')}>{inert(text)}</{tag}>" for tag, text in parts.items() if text)


def _worth_keeping(trajectory: Trajectory, room: int) -> set[Passage]:
    """As many passages as can each have a useful length: every search's best first, and later searches first."""
    by_rank = zip_longest(*(step.passages for step in reversed(trajectory.steps)))
    ranked = dict.fromkeys(passage for passages in by_rank for passage in passages if passage)
    return set(islice(ranked, max(1, room // _LEAST_CHARACTERS)))


def _limit(sizes: list[int], room: int) -> int:
    """The length at which to cut passages, so that all fit and short ones give their spare room to long ones."""
    for done, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - done)
        if size > share:
            return min(share, _PASSAGE_CHARACTERS)
        room -= size
    return _PASSAGE_CHARACTERS
