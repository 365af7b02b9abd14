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


def load_causal(base: str, adapter: Path | None = None) -> Any:
    return _load(AutoModelForCausalLM, base, adapter, {} if torch.cuda.is_available() else {"dtype": torch.float32})


def load_cross_encoder(name: str) -> Any:
    return _load(AutoModelForSequenceClassification, name, None, {})


def is_encoder_decoder(name: str) -> bool:
    with _loading(name):
        return bool(AutoConfig.from_pretrained(name, trust_remote_code=False).is_encoder_decoder)


def _load(kind: Any, base: str, adapter: Path | None, options: dict[str, Any]) -> Any:
    """An adapter is merged into its own copy of the weights, so that threads share nothing that changes."""
    with _loading(base):
        model = kind.from_pretrained(base, use_safetensors=True, trust_remote_code=False, **options)
    if adapter is None:
        return model
    with _loading(f"the adapter {adapter} onto {base}"):
        return PeftModel.from_pretrained(model, adapter, strict_adapter_check="error").merge_and_unload()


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
