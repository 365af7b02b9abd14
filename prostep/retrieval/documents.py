"""HTML, PDF and Word files as Markdown, through MarkItDown."""

import io
import os
import re
import warnings
from pathlib import Path

from prostep.errors import InputError, needs_extra
from prostep.storage.text_files import check_size, read_text

SUFFIXES = (".html", ".htm", ".pdf", ".docx")
MAX_BYTES = 128 * 2**20
MAX_HTML_BYTES = 16 * 2**20
"""Its parsed form takes up to a hundred times as much."""

_PDF_CHARACTERS = 16_000_000
_INLINE = ["a", "b", "strong", "i", "em", "u", "code", "img"]
"""Their marks and addresses would break up the sentences that are quoted as evidence."""
_CHARSET = re.compile(rb"<meta[^>]+charset\s*=\s*[\"']?([\w-]+)", re.IGNORECASE)


def convert(file: Path) -> tuple[str, str]:
    """Its title, if it gives one, and its text. The converter is chosen by suffix, so no model has to guess."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # MarkItDown imports ONNX Runtime, which would report home
    with needs_extra("documents"):
        from markitdown import PdfLimits, StreamInfo
        from markitdown.converters import DocxConverter, HtmlConverter, PdfConverter

    suffix = file.suffix.lower()
    check_size(file, file.stat().st_size, MAX_BYTES if suffix in (".pdf", ".docx") else MAX_HTML_BYTES)
    content, info = file.read_bytes(), StreamInfo(charset="utf-8")
    plain = {"strip": _INLINE, "escape_asterisks": False, "escape_underscores": False, "table_infer_header": True}
    if suffix in (".html", ".htm"):
        content = _html(file, content).encode()
    try:
        with warnings.catch_warnings(action="ignore"):
            if suffix == ".pdf":
                limits = PdfLimits(max_total_chars=2 * _PDF_CHARACTERS, max_output_chars=_PDF_CHARACTERS)
                found = PdfConverter().convert(io.BytesIO(content), info, pdf_limits=limits)
            else:
                converter = DocxConverter() if suffix == ".docx" else HtmlConverter()
                found = converter.convert(io.BytesIO(content), info, **plain)
    except Exception as error:  # each format's parser has its own
        raise InputError(f"{file}: cannot be converted ({type(error).__name__}: {error})") from error
    return " ".join((found.title or "").split())[:200], found.markdown


def _html(file: Path, content: bytes) -> str:
    """A page that was saved again as UTF-8 often still declares its old encoding, so that counts only second."""
    declared = _CHARSET.search(content[:2048])
    for encoding in ("utf-8-sig", re.sub(r"^iso-8859-1$", "cp1252", declared[1].decode().lower())) if declared else ():
        try:
            return content.decode(encoding)
        except (LookupError, UnicodeError):
            continue
    return read_text(file)
