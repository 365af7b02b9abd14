"""Load models through transformers and PEFT: safetensors only, and no remote code."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from peft import PeftModel
from transformers import AutoModelForSeq2SeqLM, AutoModelForSequenceClassification, AutoTokenizer
from transformers.utils import logging

from prostep.adapters import Adapter
from prostep.errors import ModelError


def load_tokenizer(name: str) -> Any:
    with _loading(name):
        return AutoTokenizer.from_pretrained(name, trust_remote_code=False)


def load_t5(base: str, adapter: Adapter | None = None, **options: Any) -> Any:
    """An encoder-decoder model, with the adapter merged into its own copy of the weights."""
    with _loading(base):
        model = AutoModelForSeq2SeqLM.from_pretrained(base, use_safetensors=True, trust_remote_code=False, **options)
    if adapter is None:
        return model
    with _loading(f"the adapter {adapter.folder} onto {base}"):
        return PeftModel.from_pretrained(model, adapter.folder, strict_adapter_check="error").merge_and_unload()


def load_cross_encoder(name: str) -> Any:
    with _loading(name):
        return AutoModelForSequenceClassification.from_pretrained(name, use_safetensors=True, trust_remote_code=False)


@contextmanager
def _loading(what: str) -> Iterator[None]:
    """Name what failed to load, and keep transformers' notes on flan-t5's weight tying off the terminal."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, RuntimeError) as error:
        raise ModelError(f"cannot load {what}: {' '.join(str(error).split())[:400]}") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
