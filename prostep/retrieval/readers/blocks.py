"""A document's structure, whatever its format: headings, and blocks of text that know how they may be split."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Literal

Location = Mapping[str, str | int]
"""Where in its file something stands, such as `{"page": 3}`. It becomes part of a passage's metadata."""

TERM_CHARACTERS = 200
"""The most that a heading, a term or a lead-in may have, since each is repeated in every passage under it."""

_HEADER_CHARACTERS = 400
_ITEM_NAME = re.compile(r"[^\n]{1,80}?(?::\**| [-–—]) ")


@dataclass(frozen=True)
class Block:
    """A paragraph, a list, a table or the like.

    A block that fits in a passage is never split. A longer one is split between its children, and each part stands
    between `head` and `foot`. One with no children is split between sentences.
    """

    text: str
    children: Sequence["Block"] = ()
    head: str = ""
    foot: str = ""
    gap: str = "\n\n"
    """What separates it from the block before."""
    kind: Literal["prose", "label", "code", "structure"] = "prose"
    """A label is a line, such as an option's name in bold, that says what the blocks after it are about."""


@dataclass(frozen=True)
class Heading:
    level: int
    text: str
    location: Location = field(default_factory=dict)


@dataclass(frozen=True)
class Break:
    """The start of a page or a cell. No passage runs over it, so that each has one location."""

    location: Location


Element = Block | Heading | Break


@dataclass(frozen=True)
class Document:
    elements: Sequence[Element]
    title: str = ""


def joined(blocks: Sequence[Block]) -> str:
    return "".join(block.gap + block.text if number else block.text for number, block in enumerate(blocks))


def under(head: str, blocks: Sequence[Block]) -> Block:
    """Return blocks that follow a head, which each part of them repeats."""
    return Block(head + joined(blocks), blocks, head, kind="structure")


def definition(term: str, blocks: Sequence[Block]) -> Block:
    if not blocks:
        return Block(term)
    if blocks[0].kind != "prose" or term.endswith(("?", ".")):
        return under(f"{term}\n", blocks)
    return under(f"{term.removesuffix(':')}: ", blocks)


def code(source: str, language: str = "") -> Block:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", source))])
    head, foot, lines = f"{fence}{language}\n", f"\n{fence}", stanzas(source)
    return Block(head + joined(lines) + foot, lines, head, foot, kind="code")


def stanzas(source: str) -> list[Block]:
    """Return the runs of lines between blank lines, each of which may be split between its lines."""
    runs = re.finditer(r"((?:[^\S\n]*+\n)*+)((?:[^\S\n]*+\S[^\n]*+\n?)++)", source.rstrip())
    return [_lines(run[2].removesuffix("\n"), gap="\n" + run[1]) for run in runs]


def _lines(text: str, gap: str) -> Block:
    lines = [Block(line, gap="\n") for line in text.split("\n")] if len(text) > TERM_CHARACTERS else []
    return Block(text, lines, gap=gap, kind="code")


def item(marker: str, blocks: Sequence[Block]) -> Block:
    """Return an item of a list, with its later lines indented under its marker."""
    text = marker + re.sub(r"\n(?=[^\n])", "\n" + " " * len(marker), joined(blocks))
    first, *rest = blocks
    if first.kind in ("prose", "label"):
        return named_item(text, [replace(first, text=marker + first.text), *rest])
    return Block(text, blocks, gap="\n", kind="structure")


def named_item(text: str, blocks: Sequence[Block]) -> Block:
    """Return an item whose parts each repeat what it is about: its short first paragraph, or its opening name."""
    first, *rest = blocks
    if rest and len(first.text) <= TERM_CHARACTERS:
        return Block(text, rest, first.text + rest[0].gap, gap="\n", kind="structure")
    if not first.children and (name := _ITEM_NAME.match(first.text)):
        return Block(text, [Block(first.text[name.end() :]), *rest], name[0], gap="\n", kind="structure")
    return Block(text, blocks, gap="\n", kind="structure")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Block:
    """Return a Markdown table. With no header, or one too wide to repeat, each row names its own cells."""
    rows = [row for row in rows if any(row)]
    head = f"{_pipes(header)}\n{_pipes(['---'] * len(header))}\n"
    if not rows:
        return Block(_pipes(header))
    if not any(header):
        lines = (f"{row[0].removesuffix(':')}: {row[1]}" if len(row) == 2 and all(row) else _pipes(row) for row in rows)
        return under("", [Block(line, gap="\n") for line in lines])
    if is_too_wide(head):
        return under("", [record(header, row) for row in rows])
    return under(head, [table_row(_pipes(row), header, row) for row in rows])


def is_too_wide(header: str) -> bool:
    return len(header) > _HEADER_CHARACTERS


def table_row(text: str, header: Sequence[str], cells: Sequence[str]) -> Block:
    """Return a row that becomes a record if it must be split, so that no cell ends up under the wrong column."""
    whole = record(header, cells) if len(text) > TERM_CHARACTERS and any(cells) else Block(text)
    return replace(whole, text=text, gap="\n")


def record(names: Sequence[str], cells: Sequence[str]) -> Block:
    """Return a line for each cell, with its column's name. Each part repeats the first, which names the row."""
    lines = [_named_cell(name, cell) for name, cell in zip_longest(names, cells, fillvalue="") if cell]
    if len(lines) > 1 and len(lines[0].text) <= TERM_CHARACTERS:
        return under(f"{lines[0].text}\n", lines[1:])
    return under("", lines)


def _named_cell(name: str, cell: str) -> Block:
    head = f"{name.removesuffix(':')}: " if name else ""
    return Block(head + cell, [Block(cell)], head, gap="\n")


def _pipes(cells: Iterable[str]) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


def labelled(elements: Iterable[Element]) -> Iterator[Element]:
    """Put the blocks after each label under it, up to the next label or heading."""
    run: list[Block] = []
    for element in (*elements, None):
        if run and isinstance(element, Block) and element.kind != "label":
            run.append(element)
            continue
        if run:
            label, *rest = run
            yield replace(under(label.text + rest[0].gap, rest), gap=label.gap) if rest else label
        run = [element] if isinstance(element, Block) and element.kind == "label" else []
        if element and not run:
            yield element


def raised(before: str, superscript: str) -> str:
    """Return a superscript as plain text that cannot run into the number before it: 10^6, but 1st."""
    text = superscript.strip()
    if not re.search(r"\w", text) or re.fullmatch(r"st|nd|rd|th|TM|\[.*\]", text):
        return superscript
    if re.fullmatch(r"\d", text) and re.search(r"[$€£¥][\d,.]+$", before[-30:]):
        return f" (note {text})"  # no price has an exponent
    return superscript.replace(text, f"^{text}" if re.fullmatch(r"[-−+]?[\w.]+", text) else f"^({text})")
