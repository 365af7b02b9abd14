"""Keep the local models' outputs on disk, so that trying another rule or threshold costs no model call."""

import inspect
import pickle
import sqlite3
from collections.abc import Sequence
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any

from prostep.models.local import registry
from prostep.models.local.workers import T5, Generate, Ranker, Scores
from prostep.storage.cache import digest


def install(path: Path = Path("runs/model_cache.sqlite")) -> None:
    """Answer every later call to a local model in this process from the cache. Never use it where time is measured."""
    path.parent.mkdir(parents=True, exist_ok=True)
    store = sqlite3.connect(path, timeout=600, check_same_thread=False)
    store.execute("CREATE TABLE IF NOT EXISTS outputs (key TEXT PRIMARY KEY, reply BLOB)")
    for kind in (T5, Ranker):
        kind.run = _cached(inspect.unwrap(kind.run), store)


def _cached(run: Any, store: sqlite3.Connection) -> Any:
    @wraps(run)
    def cached_run(worker: T5 | Ranker, requests: Sequence[Any]) -> list[Any]:
        runtime = registry.runtime()  # a benchmark may change it between calls
        keys = {part: digest(worker.name, runtime, repr(part)) for request in requests for part in _parts(request)}
        rows = {part: store.execute("SELECT reply FROM outputs WHERE key = ?", [key]) for part, key in keys.items()}
        replies = {part: pickle.loads(row[0]) for part, cursor in rows.items() if (row := cursor.fetchone())}
        if new := [part for part in keys if part not in replies]:
            replies |= zip(new, run(worker, new), strict=True)
            with store:
                store.executemany(
                    "REPLACE INTO outputs VALUES (?, ?)", [(keys[p], pickle.dumps(replies[p])) for p in new]
                )
        return [_joined([replies[part] for part in _parts(request)]) for request in requests]

    return cached_run


def _parts(request: Any) -> list[Any]:
    """Return one request for each text, so that a text is found again in any company."""
    return [request] if isinstance(request, Generate) else [replace(request, texts=(text,)) for text in request.texts]


def _joined(replies: Sequence[Any]) -> Any:
    if len(replies) == 1:
        return replies[0]
    return Scores(
        tuple(logit for reply in replies for logit in reply.logits),
        tuple(remark for reply in replies for remark in reply.remarks),
        input_tokens=sum(reply.input_tokens for reply in replies),
        output_tokens=sum(reply.output_tokens for reply in replies),
    )
