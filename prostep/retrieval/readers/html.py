"""Read HTML. Word and reStructuredText are converted to it, so they come this way too."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, takewhile
from textwrap import dedent

from lxml.html import HtmlElement

from prostep.errors import InputError
from prostep.retrieval.readers import blocks
from prostep.retrieval.readers.blocks import TERM_CHARACTERS, Block, Document, Element, Heading
from prostep.retrieval.readers.html_cleaning import HEADINGS, classes, content, parse, remove
from prostep.storage.grids import is_header, stacked

MAX_CELLS = 2_000_000
"""Of a page's tables, with merged cells counted wherever they are repeated."""

_BLOCK_TAGS = frozenset(
    "address article aside blockquote body caption center dd details div dl dt fieldset figcaption figure footer form "  # noqa: SIM905
    "h1 h2 h3 h4 h5 h6 head header hgroup hr legend li main ol p pre section summary table tbody td tfoot th thead tr "
    "ul".split()
)
_BOX_NAMES = frozenset({"note", "tip", "hint", "warning", "caution", "important", "danger", "attention", "see also"})
_BOX_CLASSES = _BOX_NAMES | {"admonition", "alert", "callout", "sidebar", "seealso"}
_RAISED_STYLE = re.compile(r"vertical-align\s*:\s*super")
_NOTE_MARK = re.compile(r"\[?(?:\d{1,4}|[a-z*†‡])\]?")
_BREAK = "\u2028"
"""Stands for `<br>` until the spaces around it have been collapsed."""


def read_html(text: str) -> Document:
    if (root := parse(text)) is None:
        return Document([])
    title = _one_line(root.xpath("string(//title[not(ancestor::svg)])"))[:TERM_CHARACTERS]
    try:
        return Document(_Page(root).elements(), title)
    except RecursionError as error:
        raise InputError("its elements are nested too deeply") from error


class _Page:
    def __init__(self, root: HtmlElement) -> None:
        self._cells = 0
        self._notes: dict[HtmlElement, list[Block]] = {}
        self._due: list[Block] = []
        self._root = content(root)
        self._containers: set[HtmlElement] = set()
        for element in self._root.iter(*_BLOCK_TAGS):  # an inline element that holds a block is read as one
            self._containers.update(list(takewhile(lambda up: up not in self._containers, element.iterancestors())))
        self._take_footnotes()

    def elements(self) -> list[Element]:
        found = self._inside(self._root)
        return [*found, *self._due, *(block for note in self._notes.values() for block in note)]

    def _take_footnotes(self) -> None:
        """Set each footnote aside, to follow the text that cites it. At the page's end it would get a wrong title."""
        targets = {name: element for element in self._root.iter() if (name := element.get("id") or element.get("name"))}
        marks = [(link, targets.get(link.get("href")[1:])) for link in self._root.iter("a") if _is_note_mark(link)]
        cited = {_note_of(target): link for link, target in reversed(marks) if target is not None}
        for link, _ in marks:
            remove(link)
        for note, link in cited.items():
            if note is None or note in link.iterancestors():
                continue
            for back in list(note.iter("a", "span")):
                if _NOTE_MARK.fullmatch(_one_line(back.text_content()).strip("↑↩︎^[] ") or "*") and _is_back(back):
                    remove(back)
            if found := _as_blocks(self._inside(note)):
                self._notes[link] = [blocks.definition("Footnote", found)]
            if note.tag == "dd":
                remove(note.getprevious())
            remove(note)

    def _inside(self, parent: HtmlElement) -> list[Element]:
        found: list[Element] = []
        ruled_off: list[Element] = []
        line = [parent.text or ""]
        for child in parent:
            if child.tag == "hr" and found and not _ends_in_label(found):  # a rule ends what a label is about
                ruled_off += blocks.labelled([*found, *_paragraph("".join(line))])
                found, line = [], []
            elif child.tag in _BLOCK_TAGS or child in self._containers:
                found += _paragraph("".join(line))
                line = []
                _extend(found, child, list(self._block(child)))
                if self._due and parent.tag not in ("td", "th", "li", "dd") and not _ends_in_colon(found):
                    found += self._due
                    self._due = []
            else:
                self._inline(child, line)
            line.append(child.tail or "")
        return [*ruled_off, *blocks.labelled([*found, *_paragraph("".join(line))])]

    def _block(self, element: HtmlElement) -> Iterable[Element]:
        match element.tag:
            case tag if tag in HEADINGS:
                text = self._text(element).removesuffix("¶").removesuffix(" #").strip()
                if not 0 < len(text) <= TERM_CHARACTERS:
                    return _paragraph(text)
                anchor = _anchor(element)
                return [Heading(int(tag[1]), text, {"anchor": anchor} if anchor else {})]
            case "pre":
                source = dedent(self._raw(element).replace(_BREAK, "\n")).strip("\n")
                return [blocks.code(source)] if source.strip() else []
            case "ul" | "ol":
                return self._list(element)
            case "dl":
                return self._definitions(element)
            case "table":
                return self._table(element)
        found = self._inside(element)
        if len(found) == 1 and isinstance(only := found[0], Block):
            if only.kind == "label" and (element.tag == "figure" or "figure" in classes(element)):
                return [replace(only, kind="prose")]  # a picture's caption says nothing of the text after it
            if _is_label(element, only):
                return [replace(only, kind="label")]
        return _boxed(found) if _is_box(element, found) else found

    def _list(self, element: HtmlElement) -> Iterable[Element]:
        if not len(element) or element.xpath("./li/h2 | ./li/h3") or (element.text or "").strip():
            return self._inside(element)
        step = 1 if element.get("reversed") is None else -1
        items, number = [], _integer(element.get("start"), 1 if step > 0 else len(element.findall("li")))
        for child in element:
            found = [*_as_blocks(self._inside(child) if child.tag == "li" else self._block(child))]
            if found and child.tag == "li":
                number = _integer(child.get("value"), number)
                found = [blocks.item(_marker(element, number), found)]
                number += step
            items += [*found, *_paragraph(child.tail or "")]
        return [blocks.under("", items)] if items else []

    def _definitions(self, element: HtmlElement) -> Iterator[Element]:
        yield from _paragraph(element.text or "")
        terms: list[str] = []
        body: list[Block] = []
        for child in element:
            if child.tag != "dd" and body:
                yield blocks.definition(", ".join(terms), body) if terms else blocks.under("", body)
                terms, body = [], []
            if child.tag == "dt":
                terms += filter(None, (_one_line(term).removesuffix("¶") for term in self._raw(child).split(_BREAK)))
            elif child.tag == "dd":
                body += _as_blocks(self._inside(child))
            else:
                yield from self._definitions(child) if child.tag == "div" else self._block(child)
            body += _paragraph(child.tail or "")
        if terms or body:
            yield blocks.definition(", ".join(terms), body) if terms else blocks.under("", body)

    def _table(self, element: HtmlElement) -> Iterable[Element]:
        found = element.xpath("./tr | ./*/tr | ./*/form/tr | ./form/*/tr")
        every = [row.xpath("./td | ./th | ./form/td | ./form/th") for row in found]
        if _is_layout(element, rows := [row for row in every if row]):
            return self._inside(element)
        # A row with no cells of its own still counts towards the height of a merged cell.
        grid = [texts for texts, row in zip(self._grid(every), every, strict=True) if row]
        marked = (row[0].getparent().getparent().tag == "thead" or _is_heading_row(row) for row in rows[:-1])
        depth = len(list(takewhile(bool, marked))) or int(rows[0][0].tag == "td" and is_header(grid[0]))
        table = blocks.table(stacked(grid[:depth]), grid[depth:])
        caption = " ".join(map(self._text, element.xpath("./caption")))
        for read in chain(element.xpath("./caption"), *rows):
            remove(read)
        stray = self._inside(element) if element.text_content().strip() else []  # browsers show it too
        return [blocks.under(f"{caption}\n", [table]) if caption else table, *stray]

    def _grid(self, rows: list[list[HtmlElement]]) -> list[list[str]]:
        """Return a table's texts, with a merged cell's in every row and column that it covers."""
        grid: list[dict[int, str]] = [{} for _ in rows]
        for top, cells in enumerate(rows):
            left = 0
            for cell in cells:
                while left in grid[top]:
                    left += 1
                width = max(1, min(_integer(cell.get("colspan"), 1), 100))
                covered = grid[top : top + max(1, _integer(cell.get("rowspan"), 1) or len(rows))]
                text = self._cell(cell)
                self._count(width * len(covered) * (1 + len(text) // TERM_CHARACTERS))
                is_banner = len(cells) == len(covered) == 1 and not grid[top]  # a line across the table is given once
                for row in covered:
                    row.update({left + n: "" if n and is_banner else text for n in range(width)})
        columns = sorted({column for row in grid for column, text in row.items() if text})
        self._count(len(columns) * len(grid) - sum(map(len, grid)))
        return [[row.get(column, "") for column in columns] for row in grid]

    def _count(self, cells: int) -> None:
        self._cells += cells
        if self._cells > MAX_CELLS:
            raise InputError(f"its tables have more than the limit of {MAX_CELLS:,} cells")

    def _cell(self, cell: HtmlElement) -> str:
        """Return a cell's text, or else what its pictures stand for, such as "Yes" for a tick."""
        text = " ".join(block.text for block in _as_blocks(self._inside(cell)))
        return _one_line(re.sub(r"(?m)^`{3,}|`{3,}(?= |$)", "", text) or " ".join(cell.xpath(".//img/@alt")))

    def _text(self, element: HtmlElement) -> str:
        return _one_line(self._raw(element))

    def _raw(self, element: HtmlElement) -> str:
        line = [element.text or ""]
        for child in element:
            self._inline(child, line)
            line.append(_BREAK * (child.tag in _BLOCK_TAGS) + (child.tail or ""))
        return "".join(line)

    def _inline(self, element: HtmlElement, line: list[str]) -> None:
        """Add an element's text to a line. Emphasis and addresses are left out, since they would break up quotes."""
        self._due += self._notes.pop(element, [])
        text, before = self._raw(element), "".join(line[-4:])[-30:]
        script = element.getparent().tag if element.getprevious() is not None else ""
        exponent = script == "msup" or (script == "msubsup" and element.getnext() is None)
        index = element.tag == "sub" or script in ("msub", "msubsup")
        if element.tag == "br":
            text = _BREAK
        elif element.tag == "math":
            text = element.get("alttext") or text
        elif element.tag == "mfrac":
            text = "/".join(f"({self._text(part)})" for part in element)
        elif element.tag == "msqrt":
            text = f"√({text.strip()})"
        elif element.tag == "mroot":
            text = "^(1/".join(f"({self._text(part)})" for part in element) + ")"
        elif element.tag == "sup" or exponent or _RAISED_STYLE.search(element.get("style", "")):
            is_fraction = (element.tail or "").startswith(("/", "⁄"))
            text = f" {text}" if is_fraction else blocks.raised(before, text)
        elif index and before[-1:].isdigit() and text[:1].isdigit():
            text = f"_{text}"
        elif element.tag in ("del", "s", "strike") and text.strip():
            text = f"~~{text}~~"
        if index and text[-1:].isdigit() and (element.tail or "")[:1].isdigit():
            text += " "
        if text:
            line.append(text)


def _one_line(text: str) -> str:
    return " ".join(text.replace("\xad", "").replace("\u200b", "").replace("\u2011", "-").split())


def _paragraph(text: str) -> list[Block]:
    text = "\n".join(filter(None, map(_one_line, text.split(_BREAK))))
    return [Block(text)] if text else []


def _ends_in_colon(found: list[Element]) -> bool:
    return bool(found) and isinstance(found[-1], Block) and found[-1].text.endswith(":")


def _ends_in_label(found: list[Element]) -> bool:
    return isinstance(found[-1], Block) and found[-1].kind == "label"


def _extend(found: list[Element], child: HtmlElement, elements: list[Element]) -> None:
    """Add a child's elements. Indented text after a short line is that line's definition."""
    last = found[-1] if found else None
    if child.tag == "blockquote" and isinstance(last, Block) and re.fullmatch(r".{0,79}[^.!?]", last.text):
        found[-1] = blocks.definition(last.text, _as_blocks(elements))
    else:
        found += elements


def _as_blocks(elements: Iterable[Element]) -> list[Block]:
    """Return elements as blocks alone. A heading inside a list or a box is no part of the heading path."""
    found = (Block(item.text, kind="label") if isinstance(item, Heading) else item for item in elements)
    return [block for block in blocks.labelled(found) if isinstance(block, Block)]


def _is_label(element: HtmlElement, block: Block) -> bool:
    """Return whether an element is a caption, or a short line that is all bold or all one name in code."""
    if block.kind != "prose" or len(block.text) > TERM_CHARACTERS:
        return False
    if element.tag in ("summary", "legend", "th") or classes(element) & {"title", "admonition-title", "rubric"}:
        return True
    parts = [part for part in element if part.text_content().strip()]
    if element.tag != "p" or not parts or re.search(r"\w", "".join(element.xpath("./text()"))):
        return False
    after = element.getnext()
    if after is not None and after.tag == "div" and len(after) and not after.text_content().strip():
        return False  # it names a picture
    if block.text.endswith((".", "!")) and (after is None or after.tag != "blockquote"):
        return False
    if len(parts) == 1 and parts[0].tag in ("code", "tt"):
        return block.text.startswith("-") or " " not in block.text
    # A command's form has its arguments in italics.
    is_form = all(part.tag in ("b", "strong", "i", "em", "var") for part in parts)
    return is_form and parts[0].tag in ("b", "strong") and (len(parts) == 1 or ":" not in parts[0].text_content())


def _is_box(element: HtmlElement, found: list[Element]) -> bool:
    """Return whether an element is a note beside the main text, after which the heading above it holds again."""
    if element.tag not in ("div", "aside", "blockquote", "section", "details") or not found:
        return False
    headings = [item for item in found if isinstance(item, Heading)]
    if len(headings) > 1 or any(heading.level == 1 for heading in headings):
        return False
    named = len(found) > 1 and isinstance(found[0], Heading) and found[0].text.lower().rstrip(":") in _BOX_NAMES
    return named or element.tag in ("aside", "blockquote", "details") or not classes(element).isdisjoint(_BOX_CLASSES)


def _boxed(found: list[Element]) -> list[Block]:
    first, *rest = _as_blocks(found)
    if first.kind == "label" or first.text.lower().rstrip("!:") in _BOX_NAMES:
        return [blocks.definition(first.text.rstrip("!"), rest)]
    if (name := first.head.strip().rstrip("!:")).lower() in _BOX_NAMES:
        return [blocks.definition(name, [*first.children, *rest])]
    return [first, *rest]


def _anchor(heading: HtmlElement) -> str:
    own = heading.xpath("@id | .//a/@id | .//a/@name | .//span/@id")
    parent = heading.getparent()
    opens = parent.tag in ("section", "div") and all(
        not len(up) and not up.text for up in heading.itersiblings(preceding=True)
    )
    return str(own[0] if own else parent.get("id", "") if opens else "")


def _is_layout(table: HtmlElement, rows: list[list[HtmlElement]]) -> bool:
    """Return whether a table only arranges the page."""
    if len(rows) < 2 or table.get("role") == "presentation":
        return True
    if not table.xpath("./thead | ./tr/th | ./*/tr/th") and table.xpath(".//table | .//h1 | .//h2"):
        return True
    filled = (sum(bool(cell.text_content().strip()) for cell in row) for row in rows)
    return all(count < 2 for count in filled)


def _is_heading_row(cells: list[HtmlElement]) -> bool:
    return all(cell.tag == "th" or not cell.text_content().strip() for cell in cells[:1]) and all(
        cell.tag == "th" for cell in cells[1:]
    )


def _marker(items: HtmlElement, number: int) -> str:
    if items.tag == "ul":
        return "- "
    if items.get("type") in ("i", "I") and 0 < number < 40:
        roman = "x" * (number // 10) + ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")[number % 10]
        return f"{roman if items.get('type') == 'i' else roman.upper()}. "
    lettered = items.get("type") in ("a", "A") and 0 < number <= 26
    return f"{chr(ord(items.get('type')) + number - 1) if lettered else number}. "


def _integer(value: str | None, default: int) -> int:
    return int(value) if value and re.fullmatch(r"\s*[0-9]{1,6}\s*", value) else default


def _is_note_mark(link: HtmlElement) -> bool:
    if not link.get("href", "").startswith("#") or _is_back(link):
        return False
    named = re.search("footnote|noteref", f"{link.get('class')} {link.get('role')}")
    raised = link.getparent().tag == "sup" or link.find("sup") is not None
    return bool((named or raised) and _NOTE_MARK.fullmatch(_one_line(link.text_content())))


def _is_back(element: HtmlElement) -> bool:
    """Return whether it may be a footnote's own number, or its link back to the text."""
    named = re.search(r"back|\blabel\b|\bpara\b|simpara", element.get("class", ""))
    return bool(named) or element.text_content().strip()[:1] in ("↑", "↩", "^")


def _note_of(target: HtmlElement) -> HtmlElement | None:
    """Return the element that holds the footnote at which a link points, if it is one."""
    if target.tag == "dt":
        following = target.getnext()
        return following if following is not None and following.tag == "dd" else None
    if target.tag in ("a", "sup", "span"):
        target = next(target.iterancestors("li", "p"), target)
    is_note = target.tag in ("li", "p") or any("footnote" in name for name in classes(target))
    return target if is_note else None
