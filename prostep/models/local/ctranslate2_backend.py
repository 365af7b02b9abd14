"""The fast runtime: CTranslate2 with int8 weights. Models are converted once, and torch is never imported again."""

import logging
import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
from tokenizers import Tokenizer

from prostep.errors import ModelError
from prostep.models.adapters import Adapter
from prostep.models.local.workers import Decoded, Ids
from prostep.storage.cache import cache_root, cached, digest

_LOG = logging.getLogger("prostep")
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# Small batches gain more from two workers side by side than from threads that share one matrix product.
_WORKERS = min(2, _CORES)
_SETTINGS = {"compute_type": "int8", "inter_threads": _WORKERS, "intra_threads": min(4, _CORES // _WORKERS)}
_CONVERSION = 2
"""Raised whenever `convert` would write other weights, so that those in the cache are not used."""


class CTranslate2T5:
    def __init__(self, base: str, adapter: Adapter | None) -> None:
        folder = _converted("t5", base, adapter)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._translator = _loaded(ctranslate2.Translator, folder)

    def decode(self, batches: Sequence[Sequence[Ids]], limit: int, watch: Ids, beams: int) -> list[list[Decoded]]:
        started = [
            self._translator.translate_batch(
                [[self.tokenizer.id_to_token(id) for id in row] for row in batch],
                asynchronous=True,
                beam_size=beams,
                num_hypotheses=beams,
                length_penalty=0,
                max_decoding_length=limit,
                return_scores=True,
                return_end_token=True,
                return_logits_vocab=bool(watch),
            )
            for batch in batches
        ]
        return [self._outputs(row.result(), watch) for batch in started for row in batch]

    def _outputs(self, result: ctranslate2.TranslationResult, watch: Ids) -> list[Decoded]:
        first = tuple(np.asarray(result.logits[0][0]).reshape(-1)[list(watch)].tolist()) if watch else ()
        return [
            Decoded(tuple(self.tokenizer.token_to_id(token) or 0 for token in tokens), score, first)
            for tokens, score in zip(result.hypotheses, result.scores, strict=True)
        ]


class CTranslate2Ranker:
    def __init__(self, name: str, adapter: Adapter | None) -> None:
        folder = _converted("ranker", name, adapter)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._encoder = _loaded(ctranslate2.Encoder, folder)
        self._head = np.load(folder / "head.npy")
        self._pool = ThreadPoolExecutor(_WORKERS)

    def score(self, batches: Sequence[Sequence[tuple[Ids, Ids]]]) -> list[float]:
        return [score for scores in self._pool.map(self._score, batches) for score in scores]

    def _score(self, batch: Sequence[tuple[Ids, Ids]]) -> list[float]:
        ids, segments = zip(*batch, strict=True)
        output = self._encoder.forward_batch(list(map(list, ids)), token_type_ids=list(map(list, segments)))
        scores: list[float] = (
            (np.asarray(output.pooler_output) * self._head[:-1]).sum(axis=1) + self._head[-1]
        ).tolist()
        return scores


def _loaded(kind: Any, folder: Path) -> Any:
    """Loading sets OpenMP's thread count on the thread that does it, which would leave the caller's torch one core."""
    with ThreadPoolExecutor(1) as elsewhere:
        return elsewhere.submit(kind, str(folder / "model"), **_SETTINGS).result()


def _converted(kind: str, base: str, adapter: Adapter | None) -> Path:
    """Conversion runs in a process of its own, which takes torch and the float32 weights with it when it ends."""
    files = sorted((path.name, path.stat().st_mtime_ns) for path in Path(base).glob("*"))  # none for a hub name
    key = digest(kind, base, files, adapter and adapter.version, ctranslate2.__version__, _CONVERSION)

    def convert(folder: Path) -> None:
        _LOG.info(
            "Preparing %s for this machine; this is done once.", f"{base} + {adapter.folder.name}" if adapter else base
        )
        command = [sys.executable, "-P", "-m", "prostep.models.local.convert", kind, base, str(folder)]
        done = subprocess.run([*command, *([str(adapter.folder)] if adapter else [])], capture_output=True, text=True)
        if done.returncode:
            cause = (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1]
            raise ModelError(cause if cause.startswith("cannot load") else f"cannot convert {base}: {cause}")

    return cached(cache_root() / "models" / key, convert)
