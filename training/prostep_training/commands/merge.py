"""`prostep-train merge`: a causal policy as whole weights, which vLLM serves and llama.cpp converts."""

import argparse
import json
from pathlib import Path
from typing import Any

from prostep.engine.factory import find_policy
from prostep.errors import InputError, needs_extra
from prostep.models.adapters import MANIFEST
from prostep.policies.causal import TextForm
from prostep_training.trainers.output_dir import ADAPTER, check_free, staging_dir


def register(commands: Any) -> None:
    """Add the `merge` command and its flags."""
    parser = commands.add_parser("merge", help="export a causal policy for vLLM or llama.cpp")
    parser.add_argument("policy", help="an adapter folder, or hf:OWNER/NAME")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the whole model")
    parser.add_argument(
        "--dtype",
        choices=("float32", "float16", "bfloat16"),
        default="float32",
        help="fewer bits halve the size, but round away part of what was trained (default: %(default)s)",
    )
    parser.set_defaults(command=merge)


def merge(arguments: argparse.Namespace) -> None:
    """Merge the policy's LoRA weights into its base, and write the whole model to `--out`."""
    check_free(arguments.out)
    policy = find_policy(arguments.policy)
    if not policy.is_causal:
        raise InputError(f"{arguments.policy} is a T5 planner, which runs in prostep and not on a server")
    with needs_extra("train"):
        from prostep.models.local.loading import load_causal, load_tokenizer, with_adapter
        from prostep_training.trainers.lora import writing

    with staging_dir(arguments.out, policy.version, arguments.dtype) as work, writing(work):
        folder = work / ADAPTER
        model = load_causal(policy.base, dtype=arguments.dtype)
        (with_adapter(model, policy.lora).merge_and_unload() if policy.lora else model).save_pretrained(folder)
        load_tokenizer(policy.base).save_pretrained(folder)
        for weights in folder.glob("*.safetensors"):
            weights.chmod(0o644)  # a server often runs as another user
        manifest = {**policy.manifest, "text_form": vars(TextForm.of(policy))}
        (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
    print(arguments.out)
