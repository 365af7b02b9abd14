"""Read a step out of whatever a chat model wrote."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any

from prostep.evidence.answer_kinds import with_kind
from prostep.evidence.prompt_text import ANSWER_TAGS, unescape_tags
from prostep.models.chat.base import ChatReply
from prostep.models.chat.json_replies import SHORT_TEXT, json_object, json_start, object_schema
from prostep.models.chat.retry import Unreadable
from prostep.schema.steps import Step, Trajectory

_KINDS = {tag: kind for kind, tag in ANSWER_TAGS.items()}
_ACTIONS = ("search", *_KINDS)
_TAG = re.compile(
    rf"<\s*+(/?)\s*+(think|thinking|thought|documents|{'|'.join(_ACTIONS)})(?:\s++source\s*+=([^<>\n]*+)|\s*+)>",
    re.IGNORECASE,
)
_THOUGHT_TAG = re.compile(r"<\s*+/?\s*+(?:think|thinking|thought)\s*>", re.IGNORECASE)
_THOUGHTS = ("think", "thinking", "thought")
_NEXT_SEARCH = re.compile(r"\s*+<search(?:\s++source\s*+=[^<>\n]*+)?>[^<]*+</search>", re.IGNORECASE)
_HALF_A_TAG = re.compile(r"<[\s/\w]{0,20}\Z")
_MAX_QUERY = 1000


def step_schema(*, must_answer: bool) -> dict[str, Any]:
    """Return the JSON schema of a step, for a server to hold a model to when it does not write the tags."""
    return object_schema(thought={"type": "string"}, action=_action_schema(must_answer), text={"type": "string"})


def bounded_step_schema(*, must_answer: bool, sources: Sequence[str]) -> dict[str, Any]:
    """Return the schema of a step in the JSON form, whose thought must end and whose text must begin."""
    source = {"source": {"type": "string", "enum": ["", *sources]}} if sources and not must_answer else {}
    text = {"type": "string", "minLength": 1}
    return object_schema(thought=SHORT_TEXT, action=_action_schema(must_answer), text=text, **source)


def _action_schema(must_answer: bool) -> dict[str, Any]:
    return {"type": "string", "enum": [action for action in _ACTIONS if not (must_answer and action == "search")]}


def read_step(reply: ChatReply) -> Step:
    """Return the first action outside any thought, with the thought before it. All that follows it is dropped."""
    return _first_step(reply)[0]


def read_steps(reply: ChatReply) -> list[Step]:
    """Return the first step and, if that is a search, the whole searches that follow it with nothing in between."""
    step, end = _first_step(reply)
    steps = [step]
    while step.search is not None and (found := _NEXT_SEARCH.match(reply.text, end)):
        with suppress(Unreadable):
            steps.append(read_step(ChatReply(found[0])))
        end = found.end()
    return steps


def _first_step(reply: ChatReply) -> tuple[Step, int]:
    """Return the first step of a reply, and where it ends."""
    text = reply.text
    if step := _from_json(json_object(text)):
        return step, len(text)
    tags = list(_TAG.finditer(text))
    names = [tag[1] + tag[2].lower() for tag in tags]
    index = _after_unopened_thought(names, reply.cut_off)
    thought = _THOUGHT_TAG.sub("", text[: tags[index - 1].start()]) if index else ""

    while index < len(tags) and names[index] != "documents":  # all after that rests on passages that it made up
        name, close = names[index], _closing(names, index)
        last = close or index + 1
        content = text[tags[index].end() : tags[last].start() if last < len(tags) else None]
        if name in _THOUGHTS:
            if close is None and reply.cut_off:
                break
            thought, index = content, close or index
        elif name in _ACTIONS and (close or _ends_whole(names[index + 1 : index + 2], reply.cut_off)):
            content = content if close else content.strip("` \n").removesuffix(f"</{name}")  # it left out the ">"
            content = unescape_tags(content.strip())
            step = _step(name, unescape_tags(thought.strip()), content, (tags[index][3] or "").strip(" \"'“”"))
            return step, tags[close].end() if close else len(text)
        index += 1
    if not reply.cut_off and not tags and (refusal := _refusal(text)):
        return refusal, len(text)
    raise Unreadable("wrote no search and no answer")


def read_draft(text: str) -> Step | None:
    """Return the step so far of a reply that is in the middle of writing its action, and otherwise None."""
    try:
        if text.lstrip().startswith("{"):
            return _from_json(json_start(text))
        tags = list(_TAG.finditer(text))
        if not tags or tags[-1][1]:
            return None
        return read_step(ChatReply(f"{_HALF_A_TAG.sub('', text)}</{tags[-1][2]}>", cut_off=True))
    except Unreadable:
        return None


def _from_json(fields: dict[str, Any] | None) -> Step | None:
    match fields:
        case {"thought": str(thought), "action": str(action), "text": str(content), **rest} if action in _ACTIONS:
            source = str(rest.get("source") or "")
            return _step(action, unescape_tags(thought.strip()), unescape_tags(content.strip()), source)
    return None


def _refusal(text: str) -> Step | None:
    """Return the refusal that an untagged reply makes, if any. A model that gives up often drops the form too."""
    (step,) = with_kind(Trajectory("", (Step(answer=unescape_tags(text.strip())),))).steps
    return step if step.kind == "refusal" else None


def _after_unopened_thought(names: list[str], cut_off: bool) -> int:
    """Return the step's first tag. A chat template may open the reasoning, so that the reply only closes it."""
    seen = set[str]()
    for n, name in enumerate(takewhile(lambda name: name != "documents", names)):
        if name[1:] in _THOUGHTS and name[1:] not in seen:
            return n + 1 if cut_off or set(names[n:]) & set(_ACTIONS) else 0
        seen.add(name)
    return 0


def _closing(names: list[str], index: int) -> int | None:
    """Return the position of the tag that closes this one, unless the same tag has opened again before it."""
    if names[index].startswith("/"):
        return None
    same = next((n for n in range(index + 1, len(names)) if names[n].lstrip("/") == names[index]), None)
    return same if same and names[same].startswith("/") else None


def _ends_whole(following: list[str], cut_off: bool) -> bool:
    """Return whether an unclosed action is whole. If another tag opens after it, the model only speaks of it."""
    return following[0].startswith("/") or following[0] == "documents" if following else not cut_off


def _step(action: str, thought: str, content: str, source: str) -> Step:
    if action == "decline" and not content.strip(". …"):
        return Step(thought, answer="", kind="refusal")
    if not content.strip(". …") or (action == "search" and len(content) > _MAX_QUERY):
        raise Unreadable(f"wrote an unusable {action}")
    if action == "search":
        return Step(thought, search=" ".join(content.split()), source=source or None)
    return Step(thought, answer=content, kind=_KINDS[action])
