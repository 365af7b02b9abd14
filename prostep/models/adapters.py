"""Find adapters, and read and write their manifests.

An adapter is a PEFT folder plus `prostep.json`, which says what it is for. A causal model may also come as whole
weights, as `merge` writes them, or with no `prostep.json`, as the paper's do. A T5 policy's own weights plan, and it
may hold a PEFT folder for each of its other parts.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from prostep.errors import ModelError, needs_extra
from prostep.storage.cache import digest, file_digest
from prostep.storage.rows import read_rows
from prostep.storage.validation import validated

Role = Literal["policy", "verifier"]
Part = Literal["reranker", "reader"]

FORMAT = 1
MANIFEST = "prostep.json"
WEIGHTS = "adapter_model.safetensors"
CONFIG = "adapter_config.json"
MODEL_CONFIG = "config.json"
BASE = "google/flan-t5-base"
BUNDLED = Path(__file__).parents[1] / "bundled"
CAUSAL_FORMATS = {"policy": "search-text-1", "verifier": "chat-verdict-1"}

_ADAPTER = [
    f"{folder}{file}" for folder in ("", "reranker/", "reader/", "verifier/") for file in (MANIFEST, CONFIG, WEIGHTS)
]
_WHOLE_MODEL = ["*.json", "*.safetensors", "*.jinja", "*.txt", "*.model"]


@dataclass(frozen=True)
class _Purpose:
    """The part of a manifest that says what the adapter is for. The model that uses it reads the rest."""

    role: str
    step_format: str
    base: str | None = None


@dataclass(frozen=True)
class Adapter:
    """A policy's or verifier's files on disk, found and checked but not loaded."""

    folder: Path
    base: str
    """The Hub name or folder of the model that the weights go on."""
    version: str
    """A hash of the weights and their settings, those of its parts included."""
    manifest: Mapping[str, Any] = field(default_factory=dict)
    parts: Mapping[Part, "Adapter"] = field(default_factory=dict)
    """The parts that have weights of their own. Any other is its plain base."""

    @property
    def name(self) -> str:
        """The base and the version, as results record them."""
        return f"{self.base}+{self.version}"

    @property
    def lora(self) -> Path | None:
        """The PEFT folder. None for a whole model, which is its own base."""
        return self.folder if (self.folder / CONFIG).is_file() else None

    @property
    def is_causal(self) -> bool:
        """Whether the base is a decoder-only model, and not a T5."""
        return self.manifest["step_format"] in CAUSAL_FORMATS.values()


def find_adapter(name: str | Path, role: Role, *step_formats: str) -> Adapter:
    """Return the adapter that `"cpu"`, a folder or `hf:OWNER/NAME` names.

    Raises:
        ModelError: If a file is missing, or the manifest is damaged or is for another role, step format or base.
    """
    folder = find_folder(name, role)
    manifest, config, model = (_read(folder / file) for file in (MANIFEST, CONFIG, MODEL_CONFIG))
    multimodal = "text_config" in model and "ForConditionalGeneration" in str(model.get("architectures"))
    whole = not config and (multimodal or "ForCausalLM" in str(model.get("architectures")))
    causal = whole or config.get("task_type") == "CAUSAL_LM"
    for needed in (*([] if causal else [MANIFEST]), *([] if whole else [CONFIG, WEIGHTS])):
        if not (folder / needed).is_file():
            raise ModelError(f"{name} is not a {role} adapter: {folder / needed} does not exist")
    base = config.get("base_model_name_or_path")
    if causal:
        manifest = {"format": FORMAT, "role": role, "base": base, "step_format": CAUSAL_FORMATS[role], **manifest}
    if manifest.get("format") != FORMAT:
        raise ModelError(f"{name} has adapter format {manifest.get('format')}, and this release reads {FORMAT}")
    purpose = validated(_Purpose, manifest, str(folder / MANIFEST), ModelError)
    allowed = {"role": (role,), "step_format": step_formats, **({} if whole else {"base": (base,)})}
    for key, wanted in allowed.items():
        if (found := getattr(purpose, key)) not in wanted:
            needed = " or ".join(map(repr, wanted))
            raise ModelError(f"{name} has the {key.replace('_', ' ')} {found!r}, but {needed} is needed")
    if whole:  # hashing many gigabytes at each start would cost more than it tells
        files = sorted((file.name, file.stat().st_size, file.stat().st_mtime) for file in folder.glob("*.safetensors"))
        return Adapter(folder, str(folder), digest(files, model), manifest)
    parts = {part: lora_in(folder / part) for part in get_args(Part) if (folder / part).is_dir()}
    version = digest(file_digest(folder / WEIGHTS), config, *(part.version for part in parts.values()))
    return Adapter(folder, manifest["base"], version, manifest, parts)


def lora_in(folder: Path) -> Adapter:
    """Return the adapter in a PEFT folder that has no role of its own.

    Raises:
        ModelError: If a file is missing, or its config names no base.
    """
    config = _read(folder / CONFIG)
    if not (folder / WEIGHTS).is_file() or not isinstance(base := config.get("base_model_name_or_path"), str):
        raise ModelError(f"{folder} is not a whole adapter: it needs {WEIGHTS}, and an {CONFIG} that names its base")
    return Adapter(folder, base, digest(file_digest(folder / WEIGHTS), config))


def is_cross_encoder(folder: Path) -> bool:
    """Return whether a folder holds a whole model that classifies a pair of texts."""
    return "ForSequenceClassification" in str(_read(folder / MODEL_CONFIG).get("architectures"))


def write_manifest(folder: Path, role: Role, step_format: str, base: str, **details: Any) -> None:
    """Write a folder's `prostep.json`. `details` are stored beside the fields that every manifest has."""
    manifest = {"format": FORMAT, "role": role, "base": base, "step_format": step_format, **details}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def _read(path: Path) -> dict[str, Any]:
    """Return the object in a JSON file, or an empty one if there is no such file."""
    return next((row.fields for row in read_rows(path)), {}) if path.is_file() else {}


def find_folder(name: str | Path, role: Role) -> Path:
    """Return the folder that `"cpu"`, a path or `hf:OWNER/NAME` names, downloading it if need be."""
    if name == "cpu":
        return BUNDLED / role
    if not str(name).startswith("hf:"):
        return Path(name).expanduser()
    with needs_extra("local"):
        from huggingface_hub import snapshot_download
    repository = str(name).removeprefix("hf:")
    try:
        folder = Path(snapshot_download(repository, allow_patterns=_ADAPTER))
        return (
            folder if (folder / CONFIG).exists() else Path(snapshot_download(repository, allow_patterns=_WHOLE_MODEL))
        )
    except Exception as error:
        raise ModelError(f"cannot download {name}: {error}") from error
