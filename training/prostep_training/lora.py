"""Train a LoRA adapter for a T5 model on pairs of texts. A run that is killed resumes from its last checkpoint."""

import shutil
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import DataCollatorForSeq2Seq, Seq2SeqTrainer, Seq2SeqTrainingArguments, TrainerCallback, set_seed
from transformers.activations import NewGELUActivation

from prostep.adapters import BASE, MANIFEST, Role, write_manifest
from prostep.errors import InputError
from prostep.files import digest
from prostep.models.loading import load_t5, load_tokenizer
from prostep_training.demonstrations import Example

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


def train_adapter(examples: Sequence[Example], out: Path, role: Role, step_format: str, recipe: Recipe) -> None:
    """Train, and leave the adapter in `out`. Checkpoints lie beside it until it is finished."""
    if (out / MANIFEST).exists() or (out.exists() and (out.is_file() or any(out.iterdir()))):
        raise InputError(f"{out} already exists and is not empty; choose another --out")
    if not examples:
        raise InputError("there is nothing to train on")
    work = out.with_name(f"{out.name}.partial")
    checkpoints = work / digest(examples, asdict(recipe))
    if work.exists() and not checkpoints.exists():
        raise InputError(f"{work} holds a run with other data or settings; delete it, or choose another --out")

    set_seed(recipe.seed)
    tokenizer = load_tokenizer(recipe.base)
    # Dropout is slow on a CPU, and a run of one or two epochs does not need it.
    base = load_t5(recipe.base, dropout_rate=0.0, attn_implementation="eager")
    for module in base.modules():
        if isinstance(getattr(module, "act", None), NewGELUActivation):
            module.act = torch.nn.GELU(approximate="tanh")  # the same function, in one kernel and not eight
    config = LoraConfig(
        r=recipe.rank, lora_alpha=2 * recipe.rank, target_modules="all-linear", task_type="SEQ_2_SEQ_LM"
    )
    model = get_peft_model(base, config)
    arguments = Seq2SeqTrainingArguments(
        output_dir=str(checkpoints),
        num_train_epochs=recipe.epochs,
        learning_rate=recipe.learning_rate,
        warmup_steps=0.04,
        per_device_train_batch_size=recipe.batch_size,
        train_sampling_strategy="group_by_length",
        seed=recipe.seed,
        use_cpu=not torch.cuda.is_available(),
        bf16=_has_bf16(),
        save_steps=recipe.save_steps,
        save_total_limit=2,
        logging_steps=25,
        dataloader_pin_memory=False,
        report_to="none",
    )
    trainer = Seq2SeqTrainer(
        model=model,
        args=arguments,
        train_dataset=[dict(tokenizer(source, text_target=target)) for source, target in examples],
        data_collator=DataCollatorForSeq2Seq(tokenizer),
        callbacks=[_MarkWhole()],
    )
    whole = [marker.parent for marker in checkpoints.glob(f"checkpoint-*/{_WHOLE}")]
    last = max(whole, key=lambda folder: int(folder.name.rpartition("-")[2]), default=None)
    with redirect_stdout(sys.stderr):  # the Trainer prints its progress
        trainer.train(resume_from_checkpoint=str(last) if last else None)

    finished = work / "adapter"
    assert isinstance(model, PeftModel)
    model.half().save_pretrained(str(finished))
    (finished / "README.md").unlink()  # PEFT's blank model card
    data = {"examples": len(examples), "hash": digest(examples)}
    write_manifest(finished, role, step_format, recipe.base, recipe=asdict(recipe), data=data)
    finished.replace(out)
    shutil.rmtree(work)


class _MarkWhole(TrainerCallback):
    """The Trainer writes a checkpoint file by file, so only one that is marked afterwards is safe to resume."""

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        Path(args.output_dir, f"checkpoint-{state.global_step}", _WHOLE).touch()


def _has_bf16() -> bool:
    """Whether the hardware multiplies bfloat16 itself, which is then two to three times as fast as float32."""
    if torch.cuda.is_available():
        return torch.cuda.is_bf16_supported()
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
