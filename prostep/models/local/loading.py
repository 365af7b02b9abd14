"""Load models through transformers and PEFT: safetensors only, and no remote code."""

import sys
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
    GenerationConfig,
)
from transformers.utils import logging

from prostep.errors import ModelError

_SPECIAL_TOKENS = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id")


def load_tokenizer(name: str) -> Any:
    with _loading(name):
        return AutoTokenizer.from_pretrained(name, trust_remote_code=False)


def load_t5(base: str, adapter: Path | None = None, **options: Any) -> Any:
    return _load(AutoModelForSeq2SeqLM, base, adapter, {"dtype": "float32", **options})


def load_causal(base: str, adapter: Path | None = None, dtype: str | None = None) -> Any:
    """Load a decoder-only model, by default in the `causal_dtype` in which it is both trained and served."""
    return _load(AutoModelForCausalLM, base, adapter, {"dtype": dtype or causal_dtype()})


def causal_dtype() -> str:
    """Return bfloat16 on a GPU that multiplies it in hardware, and else float32. A T4 or a V100 only emulates it."""
    native = torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)
    return "bfloat16" if native else "float32"


def placed(model: Any) -> Any:
    """Return the model, ready to run, on this process's GPU if it has one.

    It keeps the precision that it was loaded in. A cast would also round RoPE's frequencies, which shifts positions.
    """
    return (model.to("cuda") if torch.cuda.is_available() else model).eval()


def with_adapter(model: Any, adapter: Path, *, trainable: bool = False) -> Any:
    with _loading(f"the adapter {adapter} onto {model.name_or_path}"):
        return PeftModel.from_pretrained(
            model,
            adapter,
            is_trainable=trainable,
            strict_adapter_check="error",
            torch_device=str(model.device),  # or every process would read the weights onto the first GPU
        )


def load_cross_encoder(name: str, adapter: Path | None = None, **options: Any) -> Any:
    return _load(AutoModelForSequenceClassification, name, adapter, {"dtype": "float32", **options})


def is_encoder_decoder(name: str) -> bool:
    return bool(load_config(name).is_encoder_decoder)


def window_of(name: str) -> int:
    """Return the most tokens that a model reads. A multimodal one nests that, and a recurrent one has no limit."""
    return int(getattr(load_config(name).get_text_config(), "max_position_embeddings", None) or sys.maxsize)


def load_config(name: str) -> Any:
    with _loading(name):
        return AutoConfig.from_pretrained(name, trust_remote_code=False)


def _load(kind: Any, base: str, adapter: Path | None, options: dict[str, Any]) -> Any:
    """An adapter gets its own copy of the weights, so that threads share nothing that changes.

    It is merged only into float32. Fewer bits would round away much of a short run's update, which is tiny beside the
    weights.
    """
    with _loading(base):
        model = kind.from_pretrained(base, use_safetensors=True, trust_remote_code=False, **options)
    if model.can_generate():  # a publisher's settings, such as a repetition penalty, work against copying a name
        special = {name: getattr(model.generation_config, name) for name in _SPECIAL_TOKENS}
        model.generation_config = GenerationConfig(**special)
    if not adapter:
        return model
    adapted = with_adapter(model, adapter)
    return adapted.merge_and_unload() if model.dtype == torch.float32 else adapted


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
