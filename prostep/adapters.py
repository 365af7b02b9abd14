"""An adapter is a PEFT folder plus `prostep.json`, which says what it is for."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from prostep.errors import ModelError, needs_extra
from prostep.files import digest, file_digest, read_rows

Role = Literal["policy", "verifier"]

FORMAT = 1
MANIFEST = "prostep.json"
WEIGHTS = "adapter_model.safetensors"
CONFIG = "adapter_config.json"
BASE = "google/flan-t5-base"
BUNDLED = Path(__file__).parent / "bundled"


@dataclass(frozen=True)
class Adapter:
    folder: Path
    base: str
    version: str
    """A hash of the weights and their settings."""
    manifest: Mapping[str, Any]


def find_adapter(name: str | Path, role: Role, *step_formats: str) -> Adapter:
    """The adapter that `"cpu"`, a folder or `hf:OWNER/NAME` names, checked against the job that it is wanted for."""
    folder = _folder(name, role)
    for needed in (MANIFEST, CONFIG, WEIGHTS):
        if not (folder / needed).is_file():
            raise ModelError(f"{name} is not a {role} adapter: {folder / needed} does not exist")
    manifest, config = _read(folder / MANIFEST), _read(folder / CONFIG)
    if manifest.get("format") != FORMAT:
        raise ModelError(f"{name} has adapter format {manifest.get('format')}, and this release reads {FORMAT}")
    allowed = {"role": (role,), "step_format": step_formats, "base": (config.get("base_model_name_or_path"),)}
    for key, wanted in allowed.items():
        if manifest.get(key) not in wanted:
            needed = " or ".join(map(repr, wanted))
            raise ModelError(f"{name} has the {key.replace('_', ' ')} {manifest.get(key)!r}, but {needed} is needed")
    return Adapter(folder, manifest["base"], digest(file_digest(folder / WEIGHTS), config), manifest)


def write_manifest(folder: Path, role: Role, step_format: str, base: str, **details: Any) -> None:
    manifest = {"format": FORMAT, "role": role, "base": base, "step_format": step_format, **details}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def _read(path: Path) -> dict[str, Any]:
    return next((row.fields for row in read_rows(path)), {})


def _folder(name: str | Path, role: Role) -> Path:
    if name == "cpu":
        return BUNDLED / role
    if not str(name).startswith("hf:"):
        return Path(name).expanduser()
    with needs_extra("local"):
        from huggingface_hub import snapshot_download
    try:
        return Path(snapshot_download(str(name).removeprefix("hf:"), allow_patterns=[MANIFEST, CONFIG, WEIGHTS]))
    except Exception as error:
        raise ModelError(f"cannot download {name}: {error}") from error
