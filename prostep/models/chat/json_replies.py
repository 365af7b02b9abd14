"""Describe and read the replies that a server holds to a JSON schema."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from prostep.schema.steps import Message

SHORT_TEXT: dict[str, Any] = {"type": "string", "maxLength": 500}
"""A few sentences. A small model can repeat itself until it is cut off, and a grammar with a bound stops that."""


@dataclass(frozen=True)
class JsonForm:
    """A prompt that asks for JSON, and the schema of its reply, for a model that has failed to keep the usual form.

    Only llama.cpp, Ollama and vLLM are sent it, so the schema may have bounds that hosted APIs refuse.
    """

    prompt: Callable[[int], Sequence[Message]]
    schema: Mapping[str, Any]


def object_schema(**properties: Mapping[str, Any]) -> dict[str, Any]:
    """Return the JSON schema of an object with just these properties. A model writes them in this order."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def json_object(text: str) -> dict[str, Any] | None:
    """Return the JSON object that is the whole of a reply, or None if it is anything else."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def json_start(text: str) -> dict[str, Any] | None:
    """Return the fields so far of a JSON object that is still being written, with the start of an open string."""
    try:
        value = from_json(text.encode(), allow_partial="trailing-strings")
    except ValueError:
        return None
    return value if isinstance(value, dict) else None
