"""Content hashes, and the folder in which indexes and converted models are kept."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path


def digest(*parts: Any) -> str:
    """Return a short, stable hash of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def cache_root() -> Path:
    return Path(os.environ.get("PROSTEP_CACHE") or user_cache_path("prostep"))


def cached(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Return a folder, filled if it is new. It appears whole or not at all, and only one process fills it."""
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f".{folder.name}.lock")):
            if not folder.exists():
                partial = folder.with_name(f".{folder.name}.partial")
                shutil.rmtree(partial, ignore_errors=True)  # left by a process that was killed
                partial.mkdir()
                fill(partial)
                partial.rename(folder)
    return folder
