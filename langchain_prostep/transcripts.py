"""Read an agent's messages as a trajectory: each tool call is a search, and the tool's result is its passages."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from langchain_prostep.inputs import role_of
from langchain_prostep.retriever import to_passage
from prostep import InputError, Passage, Step, Trajectory, Verdict
from prostep.evidence.markers import strip_markers
from prostep.retrieval.passages import PassageRegistry
from prostep.schema.steps import PlannedSearch
from prostep.text.small_talk import may_be_small_talk
from prostep.verifiers.rules import RULES

_CARRIED = Verdict("good", 1.0, reason="These passages were retrieved in earlier turns.", by=RULES)


def last_question(messages: Sequence[BaseMessage]) -> int | None:
    """Return the position of the last human message, or None if there is none."""
    return max((n for n, message in enumerate(messages) if role_of(message) == "user"), default=None)


def read_transcript(messages: Sequence[BaseMessage]) -> Trajectory:
    """Return the turn that the last human message began. What tools returned before it still counts as evidence."""
    asked = last_question(messages)
    if asked is None or not any(isinstance(message, AIMessage) for message in messages[asked:]):
        raise InputError("the messages need a human message, and after it the agent's steps")
    earlier, question, register = messages[:asked], str(messages[asked].text), PassageRegistry()
    results = (message for message in reversed(earlier) if isinstance(message, ToolMessage))
    carried = register.add([passage for message in results for passage in _passages(message)])
    steps = [*([Step(passages=carried, verdict=_CARRIED)] if carried else []), *_steps(messages[asked:], register)]
    if (answer := steps[-1].answer) is not None:
        passages = [passage for step in steps for passage in step.passages]
        chats = may_be_small_talk(question) and not any(step.search for step in steps)
        steps[-1] = replace(steps[-1], answer=strip_markers(answer, passages), kind="small_talk" if chats else "whole")
    numbered = (replace(step, id=f"s{n + 1}", parent=f"s{n}" if n else None) for n, step in enumerate(steps))
    history = ((role_of(item), str(item.text)) for item in earlier if item.text and not isinstance(item, ToolMessage))
    return Trajectory(question, tuple(numbered), tuple(history))


def _steps(turn: Sequence[BaseMessage], register: PassageRegistry) -> Iterator[Step]:
    for n, message in enumerate(turn):
        if not isinstance(message, AIMessage):
            continue
        text = str(message.text)
        if not message.tool_calls:
            yield Step(answer=text) if n == len(turn) - 1 else Step(text)
        # The nearest result wins, since some providers number each message's calls afresh.
        results = {item.tool_call_id: item for item in reversed(turn[n:]) if isinstance(item, ToolMessage)}
        for number, call in enumerate(message.tool_calls):
            thought, result = "" if number else text, results.get(call["id"] or "")
            if result is None:
                yield PlannedSearch(thought, _query(call), source=call["name"])
            elif result.status != "error" or not _made_again(call, turn[n + 1 :]):
                yield Step(thought, _query(call), passages=register.add(_passages(result)), source=call["name"])


def _made_again(call: ToolCall, later: Sequence[BaseMessage]) -> bool:
    """Return whether a call is repeated later. A failed one is then left out, or its retry would count as a repeat."""
    calls = (item for message in later if isinstance(message, AIMessage) for item in message.tool_calls)
    return any((item["name"], item["args"]) == (call["name"], call["args"]) for item in calls)


def _query(call: ToolCall) -> str:
    match list(call["args"].values()):
        case [str(query)]:
            return query
    return json.dumps(call["args"], ensure_ascii=False, default=str)


def _passages(result: ToolMessage) -> list[Passage]:
    """Return a tool result's passages. Documents in its artifact are preferred, since its text may be a model's own."""
    if result.status == "error":
        return []
    artifact: Any = result.artifact
    ours = isinstance(artifact, Mapping) and {"prostep", "context"} <= artifact.keys()
    held = artifact["context"] if ours else artifact
    documents = list(map(_revived, held)) if isinstance(held, list) else None
    if not (isinstance(documents, list) and (documents or ours) and all(isinstance(d, Document) for d in documents)):
        documents = [Document(str(result.text), id=result.tool_call_id)]
    return [replace(to_passage(document), source=result.name) for document in documents]


def _revived(item: Any) -> Any:
    """Return a Document for the dict that a checkpoint or JSON has made of one, and any other item unchanged."""
    if isinstance(item, Mapping) and isinstance(item.get("page_content"), str):
        return Document(item["page_content"], id=item.get("id"), metadata=item.get("metadata") or {})
    return item
