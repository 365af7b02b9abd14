"""Turn other agents' logs into rows of steps: the Search-R1 text form, and OpenAI's messages with tool calls."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

from prostep.storage.rows import Row, row_of

TEXT_FIELDS = ("trajectory", "response", "completion", "output", "sequences_str", "text")

# Search-R1's own prompt and reminders speak of what goes "between <search> and </search>".
_BLOCK = re.compile(
    r"(?<!between )<(think|search|information|documents|answer)>(.*?)(</\1>|\Z)", re.DOTALL | re.IGNORECASE
)
_ASKED = re.compile(r"\bQuestion: *([^\n]*?)(?=\n|<\||<think>|\Z)")
_NOISE = re.compile(
    r"(?:<\|\w+\|>(?:assistant|user)?|^assistant$|</?think>|My previous action is invalid\.[^\n]*)", re.M
)
_QUERIES = ("query", "q", "queries", "query_list", "search_query", "question")
_RESULTS = ("results", "result", "documents", "passages", "hits")
_TEXTS = ("text", "contents", "content", "page_content", "snippet")

Fields = dict[str, Any]


def with_steps(row: Row) -> Row:
    """Return the row with `question` and `steps` read from its transcript, if it has one and no steps."""
    if row.get("steps") is not None:
        return row
    if row.get("messages"):
        found = _from_messages(row)
    elif name := next((name for name in TEXT_FIELDS if _BLOCK.search(str(row.get(name) or ""))), None):
        found = _from_text(row.text(name))
        found["question"] = found["question"] or _prompted(row)
    else:
        return row
    return Row(row.fields | found | {"question": row.get("question") or found["question"]}, row.place)


def _prompted(row: Row) -> str | None:
    """Return the question in a row's `prompt`, which is a text or a list of messages."""
    text = _content(row.rows("prompt")[-1]) if isinstance(row.get("prompt") or "", list) else row.text("prompt")
    return asked[1].strip() if (asked := _ASKED.search(text)) else text.strip() or None


def _from_text(text: str) -> Fields:
    """Return the question and steps of a text. A prompt may come first, and its example tags are not steps."""
    asked = _ASKED.search(text)
    if asked and any(block[1].lower() != "answer" for block in _BLOCK.finditer(text[: asked.start()])):
        asked = None  # the word stands in a thought or a passage
    return {"question": asked and asked[1].strip(), "steps": _tagged_steps(text[asked.end() if asked else 0 :])}


def _tagged_steps(text: str) -> list[Fields]:
    """Return the steps of a tagged text. Text outside any tag is thought, and an action cut off is no action."""
    steps: list[Fields] = []
    documents: dict[int, list[str]] = defaultdict(list)
    thoughts, end = [], 0
    for block in _BLOCK.finditer(text):
        tag, body = block[1].lower(), block[2].strip()
        thoughts += [text[end : block.start()], body if tag == "think" else ""]
        end = block.end()
        if tag in ("search", "answer") and block[3]:
            steps.append({"think": _thought(thoughts), tag: body, "step_type": tag})
            thoughts = []
            if tag == "answer":
                break
        elif tag in ("information", "documents") and steps:
            documents[len(steps) - 1].append(body)
    else:
        if last := _thought([*thoughts, text[end:]]):
            steps.append({"think": last})
    for position, bodies in documents.items():
        steps[position]["documents"] = "\n".join(bodies)
    return steps


def _thought(parts: list[str]) -> str:
    return "\n".join(filter(None, (_NOISE.sub("", part).strip() for part in parts)))


def _from_messages(row: Row) -> Fields:
    """Return the question, steps and history of a chat. The question is the last user turn that is not results."""
    turns = [(message.text("role").lower(), _content(message), message) for message in row.rows("messages")]
    asking = [n for n, (role, text, _) in enumerate(turns) if role == "user" and not _BLOCK.match(text)]
    if not asking or not turns[asking[-1]][1]:
        raise row.error("'messages' has no turn by the user that holds a question")
    question, later = turns[asking[-1]][1], turns[asking[-1] + 1 :]
    if _BLOCK.search(question) and (asked := _ASKED.search(question)):
        question = asked[1]
    history = [
        {"role": role, "text": text} for role, text, _ in turns[: asking[-1]] if role in ("user", "assistant") and text
    ]
    calls = any(message.get("tool_calls", "function_call") for _, _, message in later)
    text = "\n".join(text for _, text, _ in later)
    steps = _tagged_steps(text) if "</search>" in text and not calls else list(_called_steps(later))
    return {"question": question, "steps": steps, "earlier_turns": history}


def _called_steps(turns: list[tuple[str, str, Row]]) -> Iterator[Fields]:
    """Yield a step for each tool call. A reply goes to the call with its id, or with no id to the oldest open one."""
    # A call waits both under its id and under None, so a queue may begin with calls that the other has answered.
    waiting: dict[str | None, deque[Fields]] = defaultdict(deque)
    for number, (role, text, message) in enumerate(turns, 1):
        if role in ("tool", "function"):
            queue = waiting[message.text("tool_call_id") or None]
            while queue and "documents" in queue[0]:
                queue.popleft()
            if not queue:
                raise message.error("this tool's reply answers no call")
            queue.popleft()["documents"] = _documents(text)
        elif role == "assistant":
            reasoning = message.text("reasoning_content", "reasoning")
            calls = [(call.text("id"), call.get("function")) for call in message.rows("tool_calls")]
            calls += [("", message.get("function_call"))] if message.get("function_call") else []
            for n, (id, function) in enumerate(calls):
                query = _query(row_of(function, message.place))
                step = {"think": "" if n else _thought([reasoning, text]), "search": query}
                waiting[id].append(step)
                waiting[None].append(step)
                yield step
            if not calls and (reasoning or text):
                yield _reply(reasoning, text) if number == len(turns) else {"think": _thought([reasoning, text])}


def _reply(reasoning: str, text: str) -> Fields:
    """Return the answer step for the assistant's last message."""
    if "</answer>" in text and (steps := _tagged_steps(text)):
        return steps[-1] | {"think": _thought([reasoning, steps[-1]["think"]])}
    thought, _, answer = text.rpartition("</think>")
    return {"think": _thought([reasoning, thought]), "answer": answer.strip()}


def _content(message: Row) -> str:
    if isinstance(content := message.get("content"), list):
        return "\n".join(part.text("text") for part in message.rows("content")).strip()
    return json.dumps(content, ensure_ascii=False) if isinstance(content, dict) else message.text("content").strip()


def _query(function: Row) -> str:
    """Return the query of a search, or for any other tool the whole call."""
    arguments = function.get("arguments")
    arguments = _parsed(arguments) if isinstance(arguments, str) else arguments
    if isinstance(arguments, dict) and (queries := row_of(arguments, function.place).texts(*_QUERIES)):
        return "; ".join(queries)
    return f"{function.text('name')}({json.dumps(arguments, ensure_ascii=False)})"


def _documents(text: str) -> Any:
    """Return the passages that a JSON reply lists. Any other reply stays whole, so that the verifier sees it."""
    value = _parsed(text)
    if isinstance(value, dict):
        value = next((value[name] for name in _RESULTS if name in value), [value])
    if isinstance(value, str) or (isinstance(value, list) and all(isinstance(item, str) for item in value)):
        return value
    return list(map(_document, value)) if isinstance(value, list) else text


def _document(item: Any) -> Fields:
    fields = item if isinstance(item, dict) else {}
    text = next((fields[name] for name in _TEXTS if isinstance(fields.get(name), str)), None)
    names = {name: fields[name] for name in ("id", "title") if isinstance(fields.get(name), str | int)}
    return names | {"text": json.dumps(item, ensure_ascii=False) if text is None else text}


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (RecursionError, ValueError):
        return text
