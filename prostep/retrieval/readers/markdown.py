"""Read Markdown and plain text. What fits in a passage keeps the very characters of its file."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from mdit_py_plugins.deflist import deflist_plugin

from prostep.retrieval.readers import blocks
from prostep.retrieval.readers.blocks import TERM_CHARACTERS, Block, Document, Element, Heading
from prostep.retrieval.readers.chunking import PASSAGE_CHARACTERS
from prostep.retrieval.readers.html import read_html

MAX_PARSED = 16_000_000
"""Characters. The syntax tree takes up to a hundred times as many bytes, so a longer file is read as plain text."""

_PARSER = MarkdownIt("commonmark").enable("table").disable(["inline", "reference"]).use(deflist_plugin)
_FRONT_MATTER = re.compile(r"---[ \t]*\n\S.*?^---[ \t]*$", re.DOTALL | re.MULTILINE)
_FRONT_TITLE = re.compile(r"""^title: *+(["']?)(\w[^\n]{0,199}?)\1 *$""", re.MULTILINE | re.IGNORECASE)
_CODE_OR_COMMENT = re.compile(
    r"(`[^`]*+`|^[ >]*+~~~.*?(?:~~~|\Z))|<!--.*?-->|(<!--.*)"
    r"|^\[(?:(?://|comment)\]: ?(?:#|<>)|[^\]\n]{0,40}+\]: ?(?:#|<>)(?= ))[^\n]*",
    re.DOTALL | re.MULTILINE,
)
"""Its groups are kept: code, and a comment that is never closed."""
_HEADING_END = re.compile(r"(?:¶|\{ ?#([\w-]+) ?\})$")
_LABEL = re.compile(r"(?:\*\*[^*\n]{1,120}(?<![.!])\*\*|`-[^`\n]{1,120}`|`[^`\s]{1,120}`):?")
_CONTENTS_LINE = re.compile(r"\s*+(?:[-*+]|\d+[.)]) +\[[^\]]*\]\(#[^)]*\)\s*")
_HTML_STRUCTURE = re.compile(r"\s*<(?:(table|dl|nav)\b|(\w+)\s[^>]*?(?:\bhidden[\s>]|display: ?none))", re.IGNORECASE)
_INDENTED_ENTRY = re.compile(r"^( {0,12}+)\S[^\n]{0,79}(?<![.,])\n(?:(?:[ \t]*+\n)*+\1[ \t]++\S[^\n]*+\n?)++", re.M)


def read_plain(text: str) -> Document:
    """Read prose. A line with more than a passage indented under it, as in a man page, is repeated in each part."""
    found, done = [], 0
    for entry in _INDENTED_ENTRY.finditer(text):
        if len(entry[0]) > PASSAGE_CHARACTERS:
            term, body = entry[0].strip().split("\n", 1)
            inner = read_plain(body).elements if len(body) < 50 * PASSAGE_CHARACTERS else [Block(body.strip())]
            found += [Block(text[done : entry.start()].strip()), _under(f"{term.strip()}\n", inner)]
            done = entry.end()
    return Document([block for block in (*found, Block(text[done:].strip())) if block.text])


def _under(head: str, elements: Sequence[Element]) -> Block:
    return blocks.under(head, [element for element in elements if isinstance(element, Block)])


def read_markdown(text: str) -> Document:
    if len(text) > MAX_PARSED:
        return read_plain(text)
    front = found[0] if (found := _FRONT_MATTER.match(text)) else ""
    title = _FRONT_TITLE.search(front)
    elements = _Source(text.removeprefix(front)).elements()
    opening = [Block(front)] if front else []
    return Document(list(blocks.labelled(_flowed([*opening, *elements]))), title[2] if title else "")


class _Source:
    """A Markdown text, from which each block of its syntax tree is cut by its lines."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        self._anchors: Counter[str] = Counter()

    def elements(self) -> Iterator[Element]:
        nodes = SyntaxTreeNode(_PARSER.parse(self._text)).children
        last_close, comment_end = self._text.rfind("-->"), 0
        for node, block in self._cut(nodes, 0, len(self._text)):
            start, end = (self._starts[line] for line in node.map or (0, 0))
            if start < comment_end:
                rest = _uncommented(self._text[comment_end:end]).strip()
                yield from [Block(rest)] if rest else []
            elif node.type == "html_block" and end <= last_close and (opened := _open_comment(block.text)):
                comment_end = self._text.index("-->", end) + len("-->")  # a blank line ended the block, but not this
                yield Block(block.text.removesuffix(opened).strip())
            elif node.type == "heading" and _is_heading(name := _uncommented(node.children[0].content).strip()):
                yield self._heading(int(node.tag[1]), name)
            elif node.type == "html_block" and _is_whole_html(node.content):
                yield from read_html(node.content).elements
            elif block.text and not (node.type.endswith("_list") and _is_contents(block.text)):
                yield block

    def _heading(self, level: int, text: str) -> Heading:
        """Return a heading with its own anchor, or the one that GitHub would give it."""
        end = _HEADING_END.search(text)
        name = (text[: end.start()].strip() if end else "") or text
        slug = re.sub(r"[^\w -]", "", re.sub(r"\]\([^)]*\)", "", name.lower())).replace(" ", "-")
        anchor = f"{slug}-{self._anchors[slug]}" if self._anchors[slug] else slug
        self._anchors[slug] += 1
        return Heading(level, name, {"anchor": (end and end[1]) or anchor})

    def _cut(self, nodes: Sequence[SyntaxTreeNode], start: int, end: int) -> Iterator[tuple[SyntaxTreeNode, Block]]:
        """Yield each node's block. It reaches to the next node, so no text is lost, however deeply it is nested."""
        edges = [start, *(self._starts[node.map[0]] if node.map else start for node in nodes[1:]), end]
        gap = ""
        for node, first, last in zip(nodes, edges, edges[1:], strict=False):
            whole = self._text[first:last]
            text = whole.strip()
            lead = whole[: len(whole) - len(whole.lstrip())]
            if node.type in ("code_block", "list_item") or (node.type == "fence" and node.level):
                lead, newline, indent = lead.rpartition("\n")
                lead, text = lead + newline, indent + text
            yield node, replace(self._block(node, text, first, last), gap=gap + lead or "\n\n")
            gap = whole[len(whole.rstrip()) :]

    def _block(self, node: SyntaxTreeNode, text: str, start: int, end: int) -> Block:
        if node.type in ("fence", "code_block"):
            return replace(blocks.code(node.content, node.info.strip()[:40]), text=text)
        text = _uncommented(text)
        if node.type == "paragraph":
            return Block(text, kind="label" if _LABEL.fullmatch(text) else "prose")
        if node.type in ("heading", "hr", "html_block", "dt") or not node.children:
            return Block(text)
        if len(text) <= TERM_CHARACTERS:
            return Block(text, kind="structure")
        if node.type == "table":
            return _table(node, text)
        children = [block for _, block in self._cut(node.children, start, end)]
        if node.type == "list_item":
            return blocks.named_item(text, children)
        if node.type == "dl":
            terms = (child.type == "dt" for child in node.children)
            marked = (
                replace(block, kind="label" if term else "structure")
                for block, term in zip(children, terms, strict=True)
            )
            children = [block for block in blocks.labelled(marked) if isinstance(block, Block)]
        return Block(text, children, kind="structure")


def _table(node: SyntaxTreeNode, text: str) -> Block:
    parsed = (row.children for part in node.children for row in part.children)
    header, *rows = ([_uncommented(cell.children[0].content) for cell in cells] for cells in parsed)
    top, rule, *lines = text.split("\n")
    head = f"{top}\n{rule}\n"
    if blocks.is_too_wide(head) or len(lines) != len(rows):
        return replace(blocks.table(header, rows), gap="\n\n")
    children = [blocks.table_row(line, header, cells) for line, cells in zip(lines, rows, strict=True)]
    return Block(text, children, head, kind="structure")


def _flowed(elements: Sequence[Element]) -> Iterator[Element]:
    """Join each run of paragraphs, which is then split between sentences as plain text is."""
    run: list[Block] = []
    for element in (*elements, None):
        if isinstance(element, Block) and element.kind == "prose":
            run.append(element)
            continue
        if run:
            yield Block(blocks.joined(run), gap=run[0].gap)
        run = []
        if element:
            yield element


def _uncommented(text: str) -> str:
    kept = _CODE_OR_COMMENT.sub(r"\1\2", text)
    return text if kept == text else kept.strip()


def _open_comment(text: str) -> str:
    return next((match[2] for match in _CODE_OR_COMMENT.finditer(text) if match[2]), "")


def _is_heading(text: str) -> bool:
    """Return False for a paragraph that merely has a rule under it, and for a line too long to be a title."""
    return 0 < len(text) <= TERM_CHARACTERS and "\n" not in text


def _is_contents(text: str) -> bool:
    return all(_CONTENTS_LINE.fullmatch(line) for line in text.split("\n") if line.strip())


def _is_whole_html(text: str) -> bool:
    opening = _HTML_STRUCTURE.match(text)
    return opening is not None and f"</{opening[1] or opening[2]}>".lower() in text.lower()
