"""Write an adapter's folder so that it appears whole or not at all, and never overwrites another."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prostep.errors import InputError
from prostep.models.adapters import CONFIG, WEIGHTS
from prostep.storage.cache import digest

ADAPTER = "adapter"


def check_free(out: Path) -> None:
    """Raise `InputError` unless `out` is absent or an empty folder."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} already exists and is not empty; choose another --out")


def check_new(out: Path) -> None:
    """Raise `InputError` if `out` exists."""
    if out.exists():
        raise InputError(f"{out} already exists; choose another --out")


def staging_dir_of(out: Path) -> Path:
    """Return the folder in which the unfinished work for `out` is kept."""
    return out.resolve().with_name(f"{out.resolve().name}.partial")


@contextmanager
def staging_dir(out: Path, *settings: Any) -> Iterator[Path]:
    """Yield a folder beside `out` that outlives a kill. At the end its `ADAPTER` subfolder becomes `out`."""
    check_free(out)
    home = staging_dir_of(out)
    work = home / digest(*settings)
    if any(home.glob("*/*")) and not work.exists():
        raise InputError(f"{home} holds a run with other data or settings; delete it, or choose another --out")
    work.mkdir(parents=True, exist_ok=True)
    yield work
    (work / ADAPTER).replace(out)
    shutil.rmtree(home)


def copy_lora(source: Path, target: Path) -> None:
    """Copy the LoRA weights of a PEFT folder and their settings, without its manifest or its parts."""
    target.mkdir(parents=True, exist_ok=True)
    for name in (CONFIG, WEIGHTS):
        shutil.copyfile(source / name, target / name)
