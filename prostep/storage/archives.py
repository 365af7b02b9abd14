"""Guard the reading of Office files, which are ZIP archives that may unpack to a thousand times their size."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prostep.errors import InputError, ProStepError

MAX_BYTES = 128 * 2**20
"""Of a PDF or Office file."""

_MARKUP = (".xml", ".rels")
_MAX_MEDIA_BYTES = 512 * 2**20


def check_unpacked(path: Path, limit: int) -> None:
    """Refuse an archive whose text would unpack to more than `limit` bytes. Only its directory is read."""
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path}: cannot be converted (it is damaged, has a password, or is in an older format)")
    with zipfile.ZipFile(path) as archive:
        sizes = [(part.file_size, not part.filename.lower().endswith(_MARKUP)) for part in archive.infolist()]
    for of_media, most in ((False, limit), (True, _MAX_MEDIA_BYTES)):
        if sum(size for size, is_media in sizes if is_media == of_media) > most:
            raise InputError(f"{path}: unpacks to more than the limit of {most // 2**20} MB; split it")


@contextmanager
def converting(path: Path) -> Iterator[None]:
    """Turn whatever a format's parser raises into an error that names the file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError as error:
        if str(error).startswith(str(path)):
            raise
        raise InputError(f"{path}: {error}") from error
    except ProStepError:
        raise
    except Exception as error:  # each parser has its own
        raise InputError(f"{path}: cannot be converted ({type(error).__name__}: {error})") from error
