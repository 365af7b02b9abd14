"""Name a result's sources for a reader, from the metadata that document loaders write."""

from __future__ import annotations

import re
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING

from prostep.schema.steps import Passage
from prostep.text.redaction import redact

if TYPE_CHECKING:
    from prostep.results.result import Result

_ORIGIN_KEYS = ("file_name", "filename", "source", "file_path", "url")
"""LlamaIndex's directory reader hides `file_name` from models, and shows `file_path`."""
_URL = re.compile(r"[a-z][a-z\d+.-]+://", re.IGNORECASE)
_MAX_NAME = 200


def source_name(passage: Passage) -> str:
    """Return a passage's title, or else its file or URL, with its page if it has one. Failing all, return its id.

    The name is not made the passage's `title`, which models read as a part of the evidence.
    """
    origins = (str(value) for key in _ORIGIN_KEYS if (value := passage.metadata.get(key)))
    name = passage.title.strip() or without_private_parts(next(origins, "").strip())
    page = passage.metadata.get("page_label")  # not `page`, which some loaders count from 0
    parts = [name, "" if page in (None, "") else f"page {page}"]
    return ", ".join(" ".join(part.split())[:_MAX_NAME] for part in parts if part) or " ".join(passage.id.split())


def with_source_list(result: Result) -> str:
    """Return a result's text, followed by the name of each source that it cites. An agent reads nothing else."""
    cited = [f"[{n}] {source_name(item)}" for n, item in enumerate(result.sources, 1) if f"[{n}]" in result.text]
    return "\n".join([result.text, *(["", "Sources:", *cited] if cited else [])])


def without_private_parts(origin: str) -> str:
    """Return a URL without its password and query values, or an absolute path without its folders."""
    if _URL.match(origin):
        return redact(origin)
    path = PureWindowsPath(origin)  # it reads both kinds of separator
    return path.name if path.root else origin
