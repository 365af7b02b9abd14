"""Small PDF, Office and notebook files, and the passages that are read from a file."""

import io
import json
import zipfile

from prostep.retrieval.loaders import read_passages

FONTS = {"plain": "Helvetica", "bold": "Helvetica-Bold", "code": "Courier"}


def passages_of(path, content=None):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_passages(path, path))


def texts_of(path, content=None):
    return [passage.text for passage in passages_of(path, content)]


def pdf(*lines):
    return laid_out([at(72, 720 - 14 * number, line) for number, line in enumerate(lines)])


def at(x, y, text, size=12, font="plain"):
    return f"BT /{font} {size} Tf {x} {y} Td ({text}) Tj ET"


def laid_out(*pages):
    """A PDF. Each page is a list of what `at` returns."""
    font = "/{} << /Type /Font /Subtype /Type1 /BaseFont /{} /Encoding /WinAnsiEncoding >>"
    fonts = " ".join(font.format(*pair) for pair in FONTS.items())
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    objects = ["<< /Type /Catalog /Pages 2 0 R >>", f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>"]
    for stream in map("\n".join, pages):
        resources = f"/Contents {len(objects) + 2} 0 R /Resources << /Font << {fonts} >> >>"
        objects.append(f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] {resources} >>")
        objects.append(f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream")
    text, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, item in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{item}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(text)}\n%%EOF"
    return f"{text}{table}{trailer}".encode("cp1252")


def docx(heading, text):
    style = '<w:pPr><w:pStyle w:val="Heading1"/></w:pPr>'
    body = (
        f"<w:p>{style}<w:r><w:t>{heading}</w:t></w:r></w:p><w:p><w:r><w:rPr><w:b/></w:rPr><w:t>{text}</w:t></w:r></w:p>"
    )
    space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", f'<w:document xmlns:w="{space}"><w:body>{body}</w:body></w:document>')
    return content.getvalue()


def saved(office_file):
    office_file.save(content := io.BytesIO())
    return content.getvalue()


def notebook(*cells):
    return json.dumps({"nbformat": 4, "metadata": {"language_info": {"name": "python"}}, "cells": cells})
