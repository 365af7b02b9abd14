"""Load models through transformers and PEFT: safetensors only, and no remote code."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
)
from transformers.utils import logging

from prostep.errors import ModelError


def load_tokenizer(name: str) -> Any:
    with _loading(name):
        return AutoTokenizer.from_pretrained(name, trust_remote_code=False)


def load_t5(base: str, adapter: Path | None = None, **options: Any) -> Any:
    return _load(AutoModelForSeq2SeqLM, base, adapter, options)


def load_causal(base: str, adapter: Path | None = None, dtype: str | None = None) -> Any:
    """By default in the weights' own precision on a GPU, and in float32 on a CPU."""
    dtype = dtype or ("auto" if torch.cuda.is_available() else "float32")
    return _load(AutoModelForCausalLM, base, adapter, {"dtype": dtype})


def with_adapter(model: Any, adapter: Path, *, trainable: bool = False) -> Any:
    with _loading(f"the adapter {adapter} onto {model.name_or_path}"):
        return PeftModel.from_pretrained(model, adapter, is_trainable=trainable, strict_adapter_check="error")


def load_cross_encoder(name: str) -> Any:
    return _load(AutoModelForSequenceClassification, name, None, {})


def is_encoder_decoder(name: str) -> bool:
    return bool(_config(name).is_encoder_decoder)


def window_of(name: str) -> int:
    return int(_config(name).max_position_embeddings)


def _config(name: str) -> Any:
    with _loading(name):
        return AutoConfig.from_pretrained(name, trust_remote_code=False)


def _load(kind: Any, base: str, adapter: Path | None, options: dict[str, Any]) -> Any:
    """An adapter is merged into its own copy of the weights, so that threads share nothing that changes."""
    with _loading(base):
        model = kind.from_pretrained(base, use_safetensors=True, trust_remote_code=False, **options)
    return with_adapter(model, adapter).merge_and_unload() if adapter else model


@contextmanager
def _loading(what: str) -> Iterator[None]:
    """Name what failed to load, and keep transformers' notes on flan-t5's weight tying off the terminal."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except Exception as error:  # the hub, safetensors, torch and PEFT each have their own
        raise ModelError(f"cannot load {what}: {' '.join(str(error).split())[:400]}") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
