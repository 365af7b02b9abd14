"""Find a model's size from its config, and this machine's speed from a brief trial. No weights are read or fetched."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import try_to_load_from_cache
from peft import PeftConfig
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoModelForSequenceClassification
from transformers.pytorch_utils import Conv1D
from transformers.utils import SAFE_WEIGHTS_INDEX_NAME, SAFE_WEIGHTS_NAME
from transformers.utils.peft_utils import find_adapter_config_file

from prostep.errors import ModelError
from prostep.models.adapters import Role, find_folder
from prostep.models.local import registry
from prostep.models.local.loading import causal_dtype, load_config
from prostep_training.trainers.lora import has_bf16

_TRIAL_SECONDS = 0.25


@dataclass(frozen=True)
class ModelSize:
    """What the cost of running and training a model depends on."""

    name: str
    causal: bool
    parameters: int
    active: int
    """The weights that one token is multiplied by. A T5's token passes through the encoder or the decoder, not both."""
    widths: int
    """The inputs and outputs of all linear layers. Times the rank, it is the number of an adapter's weights."""
    kept: int
    """The values that training keeps for each token, taken as the widths of the layers that the token passes."""
    layers: int
    vocabulary: int
    download: int
    """Bytes still to be fetched."""


@dataclass(frozen=True)
class Machine:
    """The device that a run would use."""

    name: str
    gpu: bool
    flops: float
    """Operations a second, in products of large float32 matrices."""
    training_flops: float
    """The same, in the precision of training, which is also that of a causal model on a GPU."""
    bandwidth: float
    """Bytes read a second."""
    causal_bytes: int
    """For each weight of a causal model."""
    int8: bool
    """Whether a T5 runs on the fast runtime."""
    threads: int


def base_of(name: str, role: Role) -> str:
    """Return the base of `"cpu"`, a folder or `hf:OWNER/NAME`. A whole model is its own base."""
    place = name.removeprefix("hf:") if name.startswith("hf:") else str(find_folder(name, role).absolute())
    try:
        adapter = find_adapter_config_file(place) and PeftConfig.from_pretrained(place)
    except (OSError, ValueError) as error:
        raise ModelError(f"cannot read {name}: {error}") from error
    return str(adapter.base_model_name_or_path) if adapter else place


def size_of(name: str) -> ModelSize:
    """Count a model's weights, by building it on torch's meta device, where they take no memory."""
    config = load_config(name)
    classifies = "ForSequenceClassification" in str(config.architectures)
    generator = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    kind: Any = AutoModelForSequenceClassification if classifies else generator
    try:
        with torch.device("meta"):
            model = kind.from_config(config)
    except ValueError as error:
        raise ModelError(f"{name} is a {config.model_type} model, which writes no text") from error
    causal, stacks = not (config.is_encoder_decoder or classifies), 1 + config.is_encoder_decoder
    body = model.get_decoder() if causal else model
    inner = [module for module in body.modules() if module is not model.get_output_embeddings()]
    linear = [module.weight for module in inner if isinstance(module, torch.nn.Linear | Conv1D)]
    widths, parameters, text = (
        sum(sum(weight.shape) for weight in linear),
        model.num_parameters(),
        config.get_text_config(),
    )
    if config.is_encoder_decoder:  # its config ties the output layer to the embeddings, but Flan-T5 has its own
        parameters += model.get_output_embeddings().weight.numel()
    stored = (config.dtype or torch.float32).itemsize
    return ModelSize(
        name,
        causal,
        parameters,
        active=sum(weight.numel() for weight in linear) // stacks,
        widths=widths,
        kept=widths // stacks,
        layers=text.num_hidden_layers,
        vocabulary=text.vocab_size,
        download=0 if _is_here(name) else parameters * stored,
    )


def _is_here(name: str) -> bool:
    files = SAFE_WEIGHTS_NAME, SAFE_WEIGHTS_INDEX_NAME
    return Path(name).is_dir() or any(isinstance(try_to_load_from_cache(name, file), str) for file in files)


def measure_machine() -> Machine:
    """Time matrix products and memory reads, for about a second in all."""
    gpu = torch.cuda.is_available()
    device, side = ("cuda", 4096) if gpu else ("cpu", 768)

    def flops(dtype: torch.dtype) -> float:
        square = torch.ones(side, side, dtype=dtype, device=device)
        return 2 * side**3 / _fastest(lambda: square @ square)

    plain, block = flops(torch.float32), torch.ones(2**26, device=device)  # larger than a processor's caches
    return Machine(
        torch.cuda.get_device_name() if gpu else "this CPU",
        gpu,
        flops=plain,
        training_flops=flops(torch.bfloat16) if has_bf16() else plain,
        bandwidth=block.nbytes / _fastest(block.sum),
        causal_bytes=getattr(torch, causal_dtype()).itemsize,
        int8=registry.runtime() == "ctranslate2",
        threads=torch.get_num_threads(),
    )


def _fastest(work: Callable[[], torch.Tensor]) -> float:
    """Return the seconds of the fastest of several tries, since the first one warms up and others are interrupted."""
    times: list[float] = []
    while len(times) < 3 or sum(times) < _TRIAL_SECONDS:
        start = time.perf_counter()
        work().view(-1)[0].item()  # reading a value waits for the GPU
        times.append(time.perf_counter() - start)
    return min(times)
