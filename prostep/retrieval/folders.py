"""Choose the files of a folder that make up a corpus."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from prostep.errors import InputError
from prostep.retrieval.loaders import SUFFIXES
from prostep.retrieval.readers import source_code
from prostep.storage.writing import is_our_page

_INSTALLED = re.compile(r"node_modules|bower_components|site-packages|__pycache__|__MACOSX|.*\.(?:egg|dist)-info")
_INSTALLED_MARKS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
_GENERATED = re.compile(r"_?build|dist|out|target|vendor|third[_-]party|_static|assets|.*_files", re.IGNORECASE)
"""Only the code in such a folder is passed over. Its documents may be a built manual, or a vendor's contracts."""


def corpus_files(path: Path, skip: Collection[Path] = ()) -> tuple[list[Path], list[Path]]:
    """Return the files of a corpus, and those of a kind that cannot be read.

    Neither list has what is in `skip`, nor what is hidden, installed or generated.
    """
    if not path.exists():
        raise InputError(f"the corpus {path} does not exist")
    if not path.is_dir():
        if not _is_readable(path):
            raise InputError(f"{path}: a corpus file must end in one of {', '.join(SUFFIXES)}")
        return [path], []
    found = sorted(_walk(path, {os.path.realpath(item) for item in skip}, generated=False))
    found = [file for file in found if not (file.suffix.lower() == ".html" and file.is_file() and is_our_page(file))]
    return [file for file in found if _is_readable(file)], [file for file in found if not _is_readable(file)]


def _walk(folder: Path, skip: set[str], *, generated: bool) -> Iterator[Path]:
    for entry in folder.iterdir():
        if entry.name.startswith(".") or os.path.realpath(entry) in skip:
            continue
        if entry.is_dir() and not entry.is_symlink():  # a link to a folder may lead in a circle
            if not _is_installed(entry):
                yield from _walk(entry, skip, generated=generated or bool(_GENERATED.fullmatch(entry.name)))
        elif entry.suffix.lower() not in source_code.SUFFIXES or not (generated or ".min." in entry.name):
            yield entry


def _is_installed(folder: Path) -> bool:
    return bool(_INSTALLED.fullmatch(folder.name)) or any((folder / mark).exists() for mark in _INSTALLED_MARKS)


def _is_readable(file: Path) -> bool:
    return file.suffix.lower() in SUFFIXES and file.is_file()
