"""Read source code and Jupyter notebooks, with the passwords and keys in them masked."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from prostep.retrieval.readers import blocks
from prostep.retrieval.readers.blocks import Break, Document, Element, Heading
from prostep.retrieval.readers.markdown import read_markdown
from prostep.retrieval.secrets import masked

SUFFIXES = tuple(
    ".py .pyi .js .jsx .mjs .ts .tsx .java .kt .scala .go .rs .c .h .cc .cpp .hpp .cs .swift .rb .php .lua .pl .r .jl "  # noqa: SIM905
    ".dart .sh .bash .ps1 .sql .proto".split()
)

_OUTPUT_CHARACTERS = 2000
_MODIFIERS = r"(?:(?:export|default|public|private|protected|internal|static|final|abstract|async|pub(?:\(\w+\))?) )"
_DEFINITION = re.compile(
    rf"([ \t]*+)(?:{_MODIFIERS}*+"
    r"(?:def|class|function|func|fun|fn|sub|struct|interface|enum|trait|impl|module|type|message|service) "
    r"(?:\([^)]*\) )?(\w+)(?=\s*+(?:[(:{<\[=]|$|(?:struct|interface|extends|implements|for)\b))"
    rf"|{_MODIFIERS}++[\w<>\[\], ?]*? (\w+)\([^;]*$"
    r"|(?<![ \t])(?:export )?const (\w+) = (?:async )?\(.*=>"
    r"|(?<![ \t])(?!(?i:assert|await|raise|select|from|echo) )(?:[\w:*&]++ ++)++[*&]*+([\w:]+)\([^;]*[{),]$"
    r"|(?<![ \t])(\w+)\([^;()]*\) ?\{$"
    r"|(?i:create (?:or replace )?(?:table|view|function|procedure) (?:if not exists )?)([\w.]+))"
)
_PREAMBLE = re.compile(r"\s*(?:#|//|/\*|\*|--|@|\[\w)")


def read_code(text: str, path: Path) -> Document:
    """Read a file of code, under the names of its classes and functions. Comments go with what they precede."""
    lines = masked(text).split("\n")
    scopes: list[tuple[int, Heading]] = []
    sections: list[tuple[int, Element]] = [(0, Break({"line": 1}))]
    for number, line in enumerate(lines):
        indent = len(line) - len(line.lstrip())
        defined = _DEFINITION.match(line[:200])
        if not defined and not (scopes and _is_statement(lines, number, scopes[-1][0])):
            continue
        first = number
        while first > sections[-1][0] and _PREAMBLE.match(lines[first - 1]):
            first -= 1
        scopes = [scope for scope in scopes if scope[0] < indent]
        if defined:
            scopes.append((indent, Heading(len(scopes) + 2, next(filter(None, defined.groups()[1:])))))
        heading = scopes[-1][1] if scopes else Heading(1, path.name)
        sections.append((first, replace(heading, location={"line": first + 1})))
    elements: list[Element] = []
    for (first, opening), end in zip(sections, [*(start for start, _ in sections[1:]), len(lines)], strict=True):
        if (source := "\n".join(lines[first:end])).strip():
            elements += [opening, blocks.code(source, path.suffix[1:].lower())]
    return Document(elements, path.name)


def _is_statement(lines: list[str], number: int, indent: int) -> bool:
    """Return whether a line starts something new after a definition that has this indent."""
    line = lines[number]
    is_outside = len(line) - len(line.lstrip()) <= indent and not lines[number - 1].strip()
    return is_outside and bool(re.match(r"\s*(?!end\b)\w", line))


def read_notebook(text: str) -> Document:
    """Read a notebook's Markdown, its code, and the start of what the code printed. Pictures are left out."""
    notebook = json.loads(text)
    language = re.sub(r"[^\w+#-]", "", notebook.get("metadata", {}).get("language_info", {}).get("name") or "")[:20]
    elements: list[Element] = [Break({"cell": 1})]
    for number, cell in enumerate(notebook["cells"], 1):
        source = masked(re.sub(r"\r\n?", "\n", "".join(cell.get("source", ""))))
        if cell["cell_type"] == "markdown":
            found = read_markdown(re.sub(r"data:[\w/+.-]+;base64,[\w+/=]+", "", source)).elements
            elements += [Break({"cell": number})]
            elements += [
                replace(item, location={"cell": number}) if isinstance(item, Heading) else item for item in found
            ]
        elif source.strip():
            elements += [blocks.code(source, language), *_outputs(cell)]
    return Document(elements)


def _outputs(cell: dict[str, Any]) -> Iterator[Element]:
    for output in cell.get("outputs", []):
        text = masked("".join(output.get("text") or output.get("data", {}).get("text/plain", "")))
        if len(text) > _OUTPUT_CHARACTERS:
            text = text[:_OUTPUT_CHARACTERS].rsplit("\n" if "\n" in text[1:_OUTPUT_CHARACTERS] else " ", 1)[0]
        if text.strip() and output.get("name") != "stderr" and not re.fullmatch(r"<[^\n]*>", text.strip()):
            yield blocks.under("Output:\n", [blocks.code(re.sub(r"\x1b\[[\d;]*m", "", text))])
