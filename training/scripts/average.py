"""Average the LoRA weights of a planner and of one that went on from it. Neither may have other parts."""

import argparse
from pathlib import Path

from safetensors.numpy import load_file, save_file

from prostep.engine.factory import find_policy
from prostep.models.adapters import WEIGHTS, write_manifest
from prostep_training.trainers.output_dir import ADAPTER, copy_lora, staging_dir

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier", type=find_policy)
    parser.add_argument("later", type=find_policy)
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    earlier, later = (load_file(policy.folder / WEIGHTS) for policy in (arguments.earlier, arguments.later))
    with staging_dir(arguments.out) as work:
        copy_lora(arguments.later.folder, folder := work / ADAPTER)
        save_file({name: (earlier[name] + later[name]) / 2 for name in later}, folder / WEIGHTS, {"format": "pt"})
        (folder / WEIGHTS).chmod(0o644)
        write_manifest(folder, **arguments.later.manifest, averaged_with=arguments.earlier.version)
