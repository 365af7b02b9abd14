"""Each local model is loaded once in a process, however many engines use it."""

import gc
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from prostep.errors import InputError, needs_extra
from prostep.models.adapters import BASE, Adapter
from prostep.models.chat.base import ChatModel
from prostep.models.local.workers import T5, Ranker
from prostep.runtime.tasks import T

RANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
RANKER_TOKENS = 256
_RUNTIMES = ("ctranslate2", "transformers")

_loaded: dict[tuple[str, ...], Any] = {}
_lock = threading.Lock()


def runtime() -> str:
    """`PROSTEP_RUNTIME` if it is set; else transformers where there is a GPU, and CTranslate2 where there is none."""
    if chosen := os.environ.get("PROSTEP_RUNTIME"):
        if chosen not in _RUNTIMES:
            raise InputError(f"PROSTEP_RUNTIME is {chosen!r}; it must be {' or '.join(_RUNTIMES)}")
        return chosen
    with needs_extra("local"):
        import ctranslate2
    return "transformers" if ctranslate2.get_cuda_device_count() else "ctranslate2"


def t5(adapter: Adapter | None = None, base: str = BASE) -> T5:
    """A base model, or an adapter on its own base."""
    base = adapter.base if adapter else base
    name = adapter.name if adapter else base

    def load() -> T5:
        if runtime() == "ctranslate2":
            from prostep.models.local.ctranslate2_backend import CTranslate2T5

            return T5(name, CTranslate2T5(base, adapter))
        from prostep.models.local.torch_backend import TorchT5

        return T5(name, TorchT5(base, adapter))

    return _once(name, load)


def ranker(source: str | Path | Adapter | None = None) -> Ranker:
    """The default reranker, any other cross-encoder, or an adapter on one."""
    adapter = source if isinstance(source, Adapter) else None
    base = adapter.base if adapter else str(source or RANKER).removeprefix("hf:")
    if base != RANKER or runtime() != "ctranslate2":
        return cross_encoder(base, RANKER_TOKENS, adapter)
    name = adapter.name if adapter else base

    def load() -> Ranker:
        from prostep.models.local.ctranslate2_backend import CTranslate2Ranker

        return Ranker(name, CTranslate2Ranker(base, adapter), RANKER_TOKENS)

    return _once(name, load)


def cross_encoder(base: str, max_tokens: int = 512, adapter: Adapter | None = None) -> Ranker:
    """A cross-encoder of any architecture, and so on transformers."""
    name = adapter.name if adapter else base

    def load() -> Ranker:
        from prostep.models.local.torch_backend import TorchRanker

        return Ranker(name, TorchRanker(base, adapter), max_tokens)

    return _once(f"{name} {max_tokens}", load)


def causal(adapter: Adapter) -> ChatModel:
    """A verifier is spoken to in turns; a policy continues one text."""
    role = adapter.manifest["role"]

    def load() -> ChatModel:
        from prostep.models.local.causal import CausalChat, CausalText

        return CausalText(adapter) if role == "policy" else CausalChat(adapter)

    return _once(f"{adapter.name} {role}", load)


def clear() -> None:
    """Forget the models. Each is freed once no engine holds it."""
    with _lock:
        _loaded.clear()
    gc.collect()


def _once(name: str, load: Callable[[], T]) -> T:
    key = name, runtime()
    with _lock, needs_extra("local"):
        if key not in _loaded:
            _loaded[key] = load()
        model: T = _loaded[key]
        return model
