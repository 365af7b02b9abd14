"""Read reStructuredText, with the roles and directives that Sphinx adds to it."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from prostep.errors import InputError, needs_extra
from prostep.retrieval.readers.blocks import Document
from prostep.retrieval.readers.html import read_html

MAX_LINE = 10_000
"""Characters. Docutils may take time as the square of a line's length."""

MAX_LINES = 50_000
"""It also does so for the rows of a table, and for headings that are alike."""

_MAX_INLINE_WORK = 2_000_000
"""A paragraph's marks times its length. Docutils searches the rest of it for the end of each mark that is left open."""
_MARK = re.compile(r"[*`|_:@]")
_LONG_WORD = re.compile(r"(?<!\S)\S{1000}")
_SETTINGS = {
    # A document must not pull in other files or addresses, nor a docutils.conf change these.
    "file_insertion_enabled": False,
    "raw_enabled": False,
    "_disable_config": True,
    "report_level": 3,
    "halt_level": 5,
    "warning_stream": False,
    "traceback": True,
    "doctitle_xform": False,
    "initial_header_level": 1,
    "syntax_highlight": "none",
    "math_output": "mathjax unused",
    "stylesheet_path": "",
    "line_length_limit": 2 * MAX_LINE,
    "output_encoding": "unicode",
}
_KEPT = frozenset(
    "admonition attention caution danger error hint important note tip warning table list-table csv-table topic "  # noqa: SIM905
    "sidebar rubric parsed-literal epigraph container compound line-block".split()
)
_CODE = frozenset({"code", "code-block", "sourcecode", "doctest", "testcode", "math"})
_DROPPED = frozenset(
    "toctree contents index include literalinclude raw image meta highlight module currentmodule sectnum role "  # noqa: SIM905
    "default-role tabularcolumns automodule autoclass autofunction autosummary todo".split()
)
_NOTES = {"versionadded": "Added in version", "versionchanged": "Changed in version", "deprecated": "Deprecated since"}
_DIRECTIVE = re.compile(r"( *+)\.\. +([\w-]+(?::[\w-]+)*)::(?: +(.*))?")
_BULLET = re.compile(r"^(?:[-*+]|[#\d]+[.)]) +")
_OPTION = re.compile(r" +:[\w-]+:(?: .*)?")
_SPHINX_ROLE = re.compile(r"(?<![\w:]):(?!(?:su[bp]|superscript|subscript|pep|rfc):)((?:[\w-]+:)+)`([^`]{1,300})`")
_VERBATIM_ROLES = frozenset({"code:", "command:", "file:", "kbd:", "literal:", "math:", "regexp:", "samp:"})
_TARGET = re.compile(r"^[~!]|\s<[^<>]*>$")
_ERROR_REPORT = re.compile(
    r'<p class="system-message-title">.*?</p>\s*<p>.*?</p>|<section class="system-messages">.*', re.DOTALL
)


def read_restructured_text(text: str) -> Document:
    with needs_extra("documents"):
        from docutils.core import publish_parts

    if text.count("\n") > MAX_LINES:
        raise InputError(f"more than the limit of {MAX_LINES:,} lines; split it")
    for number, line in enumerate(text.split("\n"), 1):
        if len(line) > MAX_LINE:
            raise InputError(f"line {number} is longer than the limit of {MAX_LINE:,} characters")
    source = "\n".join(
        part if is_code else _SPHINX_ROLE.sub(_as_literal, "\n".join(_plain_directives(part)))
        for part, is_code in _parts(text)
    )
    page = publish_parts(source, parser=_parser(), writer="html5", settings_overrides=_SETTINGS)["html_body"]
    return read_html(_ERROR_REPORT.sub("", page))  # what could not be parsed stays, as a block of code


def _parser() -> Any:
    """Return a parser that opens no picture, and leaves a paragraph as written if its markup would take too long."""
    from docutils import nodes
    from docutils.parsers.rst import Parser, states

    inliner: Any = states.Inliner()  # a subclass would lose its patterns, which Docutils looks up on the class itself
    parse_inline = inliner.parse

    def bounded(text: str, *context: Any) -> Any:
        is_slow = len(_MARK.findall(text)) * len(text) > _MAX_INLINE_WORK or _LONG_WORD.search(text)
        return ([nodes.Text(text)], []) if is_slow else parse_inline(text, *context)

    class Offline(Parser):
        def parse(self, inputstring: str, document: nodes.document) -> None:
            super().parse(inputstring, document)
            for image in document.findall(nodes.image):  # the writer would read its file for either option
                image.attributes.pop("loading", None)
                image.attributes.pop("scale", None)

    inliner.parse = bounded
    return Offline(inliner=inliner)


def _parts(text: str) -> Iterator[tuple[str, bool]]:
    """Yield each stretch of lines, and whether it is a block of code, in which markup must stay as it is."""
    marked: list[tuple[str, bool]] = []
    opener, body = None, None
    for line in text.split("\n"):
        indent = len(line) - len(line.lstrip())
        if line.strip() and opener is not None:
            if body is None and indent > opener and not marked[-1][0].strip():
                body = indent
            elif indent <= opener or indent < (body or 0):
                opener, body = None, None
        if body is None and (directive := _DIRECTIVE.fullmatch(line.rstrip())):
            opener = indent if directive[2].lower() in _CODE else None
        elif body is None and line.rstrip().endswith("::"):
            opener = len(line) - len(_BULLET.sub("", line.lstrip()))
        marked.append((line, body is not None))
    for is_code, run in groupby(marked, lambda pair: pair[1]):
        yield "\n".join(line for line, _ in run), is_code


def _as_literal(role: re.Match[str]) -> str:
    """Return a role's words without its target. They are padded, since a table's columns must stay in line."""
    words = (role[2] if role[1] in _VERBATIM_ROLES else _TARGET.sub("", role[2])).strip() or role[2]
    return f"``{words}``".ljust(len(role[0])) if _in_table(role) else f"``{words}``"


def _in_table(role: re.Match[str]) -> bool:
    before = role.string[max(0, role.start() - 200) : role.start()].rpartition("\n")[2]
    after = role.string[role.end() : role.end() + 200].partition("\n")[0]
    return before.lstrip().startswith("|") or bool(re.search(r"[^\s.]  +\S", f"{before}x{after}"))


def _plain_directives(text: str) -> Iterator[str]:
    """Yield the lines, with each directive that Docutils lacks as one that it has, so that its body is still read."""
    drops_options = False
    for line in text.split("\n"):
        if drops_options and _OPTION.fullmatch(line):
            continue
        directive = _DIRECTIVE.fullmatch(line.rstrip())
        drops_options = directive is not None and not directive[2].endswith("table")
        if not directive or directive[2].lower() in _KEPT:
            yield line
            continue
        indent, name, argument = directive[1], directive[2].lower(), directive[3] or ""
        if name in _CODE:
            yield f"{indent}.. code::" + (f"\n\n{indent}   {argument}" if name == "math" and argument else "")
        elif name in _DROPPED:
            yield f"{indent}.. {name}"
        else:
            term = f"{_NOTES.get(name, '')} {argument}".strip() or name
            yield f"{indent}``{term}``\n"
