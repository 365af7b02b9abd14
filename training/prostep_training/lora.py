"""LoRA training for T5 and for causal models. A run that is killed resumes from its last checkpoint."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import DataCollatorForSeq2Seq, Seq2SeqTrainer, Seq2SeqTrainingArguments, TrainerCallback, set_seed
from transformers.activations import NewGELUActivation

from prostep.adapters import BASE, WEIGHTS
from prostep.models.loading import load_t5, load_tokenizer
from prostep_training.demonstrations import Example
from prostep_training.outputs import ADAPTER

_WHOLE = "whole"


@dataclass(frozen=True)
class Recipe:
    base: str = BASE
    epochs: float = 1.0
    learning_rate: float = 1e-3
    batch_size: int = 16
    rank: int = 8  # on every linear layer of flan-t5-base, that is 7 MB of float16 weights
    seed: int = 0
    save_steps: int = 50
    frozen: str | None = None
    """A pattern for the modules that get no LoRA weights."""

    def lora(self, task_type: str) -> LoraConfig:
        where: dict[str, Any] = {"target_modules": "all-linear", "exclude_modules": self.frozen}
        return LoraConfig(r=self.rank, lora_alpha=2 * self.rank, task_type=task_type, **where)

    def arguments(self, work: Path) -> dict[str, Any]:
        return {
            "output_dir": str(work),
            "num_train_epochs": self.epochs,
            "learning_rate": self.learning_rate,
            "warmup_steps": 0.04,
            "per_device_train_batch_size": self.batch_size,
            "seed": self.seed,
            "use_cpu": not torch.cuda.is_available(),
            "bf16": _has_bf16(),
            "save_steps": self.save_steps,
            "save_total_limit": 2,
            "logging_steps": 25,
            "dataloader_pin_memory": False,
            "report_to": "none",
        }


def train_t5(examples: Sequence[Example], work: Path, recipe: Recipe) -> Path:
    """Train, unless that is done already, and return the PEFT folder."""
    if (work / ADAPTER / WEIGHTS).exists():
        return work / ADAPTER
    set_seed(recipe.seed)
    tokenizer = load_tokenizer(recipe.base)
    # Dropout is slow on a CPU, and a run of one or two epochs does not need it.
    base = load_t5(recipe.base, dropout_rate=0.0, attn_implementation="eager")
    for module in base.modules():
        if isinstance(getattr(module, "act", None), NewGELUActivation):
            module.act = torch.nn.GELU(approximate="tanh")  # the same function, in one kernel
    rows: Any = [
        dict(tokenizer(source, text_target=target, truncation=True, max_length=512)) for source, target in examples
    ]
    trainer = Seq2SeqTrainer(
        model=get_peft_model(base, recipe.lora("SEQ_2_SEQ_LM")),
        args=Seq2SeqTrainingArguments(**recipe.arguments(work), train_sampling_strategy="group_by_length"),
        train_dataset=rows,
        data_collator=DataCollatorForSeq2Seq(tokenizer),
    )
    return finish(trainer, work)


def finish(trainer: Any, work: Path) -> Path:
    """Run a trainer from its last whole checkpoint to the end, and save its adapter."""
    trainer.add_callback(_MarkWhole())
    whole = [marker.parent for marker in work.glob(f"checkpoint-*/{_WHOLE}")]
    last = max(whole, key=lambda folder: int(folder.name.rpartition("-")[2]), default=None)
    with redirect_stdout(sys.stderr):  # the Trainer prints its progress
        trainer.train(resume_from_checkpoint=str(last) if last else None)
    saving = work / "saving"
    trainer.model.half().save_pretrained(str(saving))
    (saving / "README.md").unlink()  # PEFT's blank model card
    (saving / WEIGHTS).chmod(0o644)  # safetensors leaves it unreadable to other users
    return saving.replace(work / ADAPTER)


class _MarkWhole(TrainerCallback):
    """The Trainer writes a checkpoint file by file, so only one that is marked afterwards is safe to resume."""

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        Path(args.output_dir, f"checkpoint-{state.global_step}", _WHOLE).touch()


def _has_bf16() -> bool:
    """Whether the hardware multiplies bfloat16 itself, which is then two to three times as fast as float32."""
    if torch.cuda.is_available():
        return bool(torch.cuda.is_bf16_supported())
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
