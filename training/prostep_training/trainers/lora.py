"""Set up, run and save LoRA training. A run that is killed resumes from its last whole checkpoint."""

import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, TypeVar

import huggingface_hub.constants
import torch
from accelerate import PartialState
from peft import LoraConfig, get_peft_model
from safetensors import SafetensorError
from transformers import TrainerCallback, TrainingArguments, set_seed

from prostep.errors import ProStepError
from prostep.models.adapters import WEIGHTS, Adapter
from prostep.models.local.loading import causal_dtype, with_adapter
from prostep_training.trainers.config import TrainingConfig
from prostep_training.trainers.output_dir import ADAPTER

huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True  # TRL would report each trainer that is made

_WHOLE = "whole"
_NEARLY_FULL = 2**28

_Arguments = TypeVar("_Arguments", bound=TrainingArguments)


def trainable(model: Any, config: TrainingConfig, start: Adapter | None = None) -> Any:
    """Return the model with the LoRA weights of `start`, or with new ones."""
    set_seed(config.seed)
    if start and start.lora:
        return with_adapter(model, start.lora, trainable=True)
    lora = LoraConfig(
        r=config.rank,
        lora_alpha=2 * config.rank,
        lora_dropout=config.dropout,
        target_modules="all-linear",
        exclude_modules=config.frozen or _not_text(model),
        task_type="SEQ_2_SEQ_LM" if model.config.is_encoder_decoder else "CAUSAL_LM" if model.can_generate() else None,
    )
    return get_peft_model(model, lora)


def _not_text(model: Any) -> str | None:
    """Return a pattern for the modules of a multimodal model that text never reaches.

    Their LoRA weights would get no gradient, which stops a run in several processes.
    """
    if model.config.is_encoder_decoder or model.config.get_text_config() is model.config:
        return None
    decoder = next(name for name, module in model.named_modules() if module is model.get_decoder())
    return rf"(?!{re.escape(decoder)}\.).*"


def join_processes() -> int:
    """Join the processes of `accelerate launch`, if any, and return their number.

    It also selects this process's own GPU. A model that is loaded before it would go to the first GPU in every process.
    """
    return int(PartialState(cpu=not torch.cuda.is_available()).num_processes)


def on_one_gpu(arguments: _Arguments) -> _Arguments:
    """Return a Trainer's config, held to one GPU for each process.

    Where one process sees several, TRL raises and transformers multiplies the batch. Neither has a setting for this;
    the Trainer sets the same field for a model that is split over devices.
    """
    arguments._n_gpu = min(1, arguments.n_gpu)
    return arguments


def trainer_arguments(config: TrainingConfig, work: Path, at_once: int | None = None) -> dict[str, Any]:
    """Return the keywords that every Trainer's config shares.

    `at_once` is how many examples one process takes through the model together, if not its share of a batch.
    """
    on_cpu = not torch.cuda.is_available()
    share = max(1, config.batch_size // join_processes())
    at_once = at_once or share
    return {
        "output_dir": str(work),
        "num_train_epochs": config.epochs,
        "learning_rate": config.learning_rate,
        "warmup_steps": 0.04,
        "per_device_train_batch_size": at_once,
        "per_device_eval_batch_size": at_once,
        "gradient_accumulation_steps": max(1, share // at_once),
        "seed": config.seed,
        "use_cpu": on_cpu,
        "bf16": has_bf16(),
        "activation_checkpointing": not on_cpu,
        "ddp_find_unused_parameters": False,
        "save_steps": config.save_steps,
        "save_total_limit": 2,
        "logging_steps": 25,
        "dataloader_pin_memory": False,
        "report_to": "none",
    }


def fit(trainer: Any, work: Path) -> None:
    """Train, from the last whole checkpoint in `work` if there is one."""
    trainer.add_callback(_MarkWhole())
    whole = [marker.parent for marker in work.glob(f"checkpoint-*/{_WHOLE}")]
    last = max(whole, key=lambda folder: int(folder.name.rpartition("-")[2]), default=None)
    with redirect_stdout(sys.stderr), writing(work):  # the Trainer prints its progress
        trainer.train(resume_from_checkpoint=str(last) if last else None)


def evaluate(trainer: Any) -> dict[str, float]:
    """Return the figures on the held-out rows. Each call samples alike, and restores the random state."""
    gpus = [trainer.args.device] if trainer.args.device.type == "cuda" else []
    with torch.random.fork_rng(gpus), redirect_stdout(sys.stderr):
        torch.manual_seed(trainer.args.seed)
        return {name.removeprefix("eval_"): round(value, 4) for name, value in trainer.evaluate().items()}


def save(trainer: Any, work: Path) -> Path:
    """Write the trained adapter, and return its folder. Of several processes, only the first comes back from here."""
    folder = write_adapter(trainer, work)
    leave_to_first_process()
    return folder


def write_adapter(trainer: Any, work: Path) -> Path:
    """Like `save`, but every process comes back, to train another model."""
    trainer.accelerator.wait_for_everyone()
    if trainer.is_world_process_zero():
        saving = work / "saving"
        with writing(work):
            trainer.model.half().save_pretrained(str(saving), selected_adapters=["default"])
        (saving / "README.md").unlink()  # PEFT's blank model card
        (saving / WEIGHTS).chmod(0o644)  # safetensors leaves it unreadable to other users
        shutil.rmtree(work / ADAPTER, ignore_errors=True)  # of a run that was killed just after this point
        saving.replace(work / ADAPTER)
    return work / ADAPTER


def is_first_process() -> bool:
    """Return whether this is the only process, or the first of those of `accelerate launch`."""
    return bool(PartialState(cpu=not torch.cuda.is_available()).is_main_process)


def leave_to_first_process() -> None:
    """End every process but the first, once they have nothing more to train together."""
    if not is_first_process():
        sys.exit(0)


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Report a full disk as such. torch and safetensors raise errors of their own, and torch's does not say why."""
    try:
        yield
    except (RuntimeError, SafetensorError) as error:
        if isinstance(error, RuntimeError) and shutil.disk_usage(folder).free > _NEARLY_FULL:
            raise
        raise ProStepError(
            f"cannot write to {folder}; if its disk is full, make room and run again: {error}"
        ) from error


class _MarkWhole(TrainerCallback):
    """Marks each finished checkpoint. The Trainer writes one file by file, so only a marked one is safe to resume."""

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        PartialState().wait_for_everyone()  # each process adds its own random state
        Path(args.output_dir, f"checkpoint-{state.global_step}", _WHOLE).touch()


def has_bf16() -> bool:
    """Return whether the hardware multiplies bfloat16 itself, which is then two to three times as fast as float32."""
    if torch.cuda.is_available():
        return causal_dtype() == "bfloat16"
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
