"""Describe and read the replies that a server holds to a JSON schema."""

import json
from collections.abc import Mapping
from typing import Any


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
