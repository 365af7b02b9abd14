"""Read HotpotQA, 2WikiMultihopQA and MuSiQue as published, with each question's paragraphs in its own row."""

from typing import Any

from prostep.schema.steps import Passage
from prostep.storage.cache import digest
from prostep.storage.rows import Row


def is_native(row: Row) -> bool:
    """Return whether a row is a question in the published form of one of these data sets."""
    match row.get("context"), row.get("paragraphs"):
        case ([[str(), list()], *_] | {"title": list(), "sentences": list()}, _) | (_, [{"paragraph_text": _}, *_]):
            return "question" in row.fields
    return False


def paragraphs(row: Row) -> list[Passage]:
    """Return a row's paragraphs. Each id hashes the title and text, so a shared paragraph is one passage."""
    if row.get("paragraphs"):
        pairs = [(item.text("title"), item.text("paragraph_text", required=True)) for item in row.rows("paragraphs")]
    else:
        pairs = [(title, _joined(sentences, row)) for title, sentences in _pairs(row, "context", "sentences")]
    return [Passage(text.strip(), title, digest(title, text.strip())) for title, text in pairs]


def gold(row: Row) -> dict[str, Any]:
    """Return the row's gold evidence, as a question's `metadata`."""
    passages, found = paragraphs(row), {name: row.get(name) for name in ("type", "evidences") if row.get(name)}
    if row.get("paragraphs"):
        items = list(zip(row.rows("paragraphs"), passages, strict=True))
        needed = [passage for item, passage in items if item.get("is_supporting")]
        titles, ids = [passage.title for passage in needed], {item.text("idx"): passage.id for item, passage in items}
        found["decomposition"] = [
            {
                "question": hop.text("question"),
                "answer": hop.text("answer"),
                "passage_id": ids.get(hop.text("paragraph_support_idx")),
            }
            for hop in row.rows("question_decomposition")
        ]
    else:
        titles = list(dict.fromkeys(title for title, _ in _pairs(row, "supporting_facts", "sent_id")))
        by_title = {passage.title: passage for passage in passages}
        needed = [by_title.get(title) or Passage("", id=title) for title in titles]  # "fullwiki" rows may lack one
    return found | {"gold_ids": [passage.id for passage in needed], "gold_titles": titles}


def _pairs(row: Row, name: str, second: str) -> list[tuple[str, Any]]:
    """Return each title with its value. The original has a list of pairs, and the Hugging Face Hub two lists."""
    value = row.get(name) or []
    try:
        pairs = zip(value["title"], value[second], strict=True) if isinstance(value, dict) else value
        return [(str(title), item) for title, item in pairs]
    except (KeyError, TypeError, ValueError):
        raise row.error(f"'{name}' must list pairs of a title and its {second}") from None


def _joined(sentences: Any, row: Row) -> str:
    if not isinstance(sentences, list) or not all(isinstance(sentence, str) for sentence in sentences):
        raise row.error("'context' must list pairs of a title and its sentences")
    return " ".join(filter(None, map(str.strip, sentences)))
