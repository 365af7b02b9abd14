"""Search by meaning: a vector for each passage, made once and kept."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from tqdm import tqdm

from prostep.errors import needs_extra
from prostep.storage.cache import digest

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"

_SHARD = 1024
"""Passages in one file of vectors. A file is named by its texts, so a kill or a longer corpus repeats one at most."""


class DenseIndex:
    def __init__(self, embedder: str, texts: Iterator[str], count: int, folder: Path) -> None:
        with needs_extra("local"):
            from prostep.models.local.embedding import Embedder

        self._embedder = Embedder(embedder)
        folder.mkdir(parents=True, exist_ok=True)
        files, vectors = set(), []
        with FileLock(folder.with_suffix(".lock")), tqdm(total=count, disable=None, leave=False, delay=1) as bar:
            while shard := list(islice(texts, _SHARD)):
                files.add(file := folder / f"{digest(shard)}.npy")
                vectors.append(self._vectors(shard, file))
                bar.update(len(shard))
            for stale in set(folder.iterdir()) - files:
                stale.unlink()
        self._matrix = np.concatenate(vectors)

    def scores(self, query: str) -> NDArray[np.float32]:
        """Return the cosine of each passage with the query. `@` would wake threads that starve the models."""
        return np.asarray(np.einsum("pd,d->p", self._matrix, self._embedder.query(query)))

    def _vectors(self, texts: list[str], file: Path) -> NDArray[np.float32]:
        try:
            return np.asarray(np.load(file))
        except (EOFError, OSError, ValueError):  # absent, or cut short by a kill
            np.save(file, vectors := self._embedder.passages(texts))
            return vectors
