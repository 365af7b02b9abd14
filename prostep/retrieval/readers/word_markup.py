"""Rewrite what Mammoth would misread in a Word file: hidden and raised text, equations, indents, code and numbering."""

import io
import re
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from lxml import etree

CODE_STYLE, INDENTED_STYLE = "ProstepCode", "ProstepIndented"
"""Given to paragraphs that show what they are only by their font, or by their indent under a term."""

_OWN_STYLE = re.compile(r"heading \d|title|toc|caption|code|preformatted|list (?:bullet|number)", re.IGNORECASE)
_CODE_FONT = re.compile(r"\bmono\b|courier|consol|menlo", re.IGNORECASE)
_RAISED = "w:rPr/w:position[@w:val > 3] | w:rPr/w:vertAlign[@w:val = 'superscript']"
_TEXT_PART = re.compile(r"word/(?:document\d*|footnotes|endnotes)\.xml")
_NUMBER_MARK = "\ufdd0"
"""A noncharacter. A pair of them carries an item's number through the conversion."""
_MARKED_NUMBER = re.compile(f"(<li>)?{_NUMBER_MARK}(\\d+){_NUMBER_MARK}")
_ON = "[not(@w:val = '0' or @w:val = 'false' or @w:val = 'off')]"


def prepared(path: Path) -> io.BytesIO:
    """Return a copy of a Word file whose text is what Word shows. Its pictures are left empty."""
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(copy := io.BytesIO(), "w") as target:
        names = set(source.namelist())
        styles, numbering = (
            _parse(source.read(name) if name in names else b"<none/>")
            for name in ("word/styles.xml", "word/numbering.xml")
        )
        for name in names:
            content = source.read(name) if name.lower().endswith((".xml", ".rels")) else b""
            if _TEXT_PART.fullmatch(name):
                content = _Part(_parse(content), styles, numbering).rewritten()
            target.writestr(name, content)
    return copy


def with_item_numbers(html: str) -> str:
    """Give each list item of a `prepared` file's HTML the number that it has in Word."""
    return _MARKED_NUMBER.sub(lambda mark: f'<li value="{mark[2]}">' if mark[1] else "", html)


def equation(element: Any) -> str:
    """Return an Office equation on one line, such as `(a+b)/2`."""
    name = etree.QName(element).localname
    if name == "t":
        return str(element.text or "")
    parts = [(etree.QName(child).localname, equation(child)) for child in element.iterchildren("*")]
    texts = [text for _, text in parts if text]

    def sign(setting: str, default: str) -> str:
        return str(next(iter(element.xpath(f"*/*[local-name() = '{setting}']/@*")), default))

    match name:
        case "del":
            return ""
        case "f":
            return "/".join(map(_grouped, texts))
        case "sup" | "sub" | "lim" if texts:
            return ("^" if name == "sup" else "_") + _grouped("".join(texts))
        case "rad":
            degree, base = (dict(parts).get(part, "") for part in ("deg", "e"))
            return f"{_grouped(base)}^(1/{_grouped(degree)})" if degree else f"√{_grouped(base)}"
        case "d":
            return sign("begChr", "(") + sign("sepChr", "|").join(texts) + sign("endChr", ")")
        case "nary":
            return sign("chr", "∫") + "".join(f" {text}" if part == "e" else text for part, text in parts)
    return {"func": " ", "mr": ", ", "m": "; ", "eqArr": "; "}.get(name, "").join(texts)


def _grouped(text: str) -> str:
    return text if re.fullmatch(r"[\d.]+|\w", text) else f"({text})"


def _parse(content: bytes) -> Any:
    return etree.fromstring(content, etree.XMLParser(resolve_entities=False, huge_tree=True))


class _Part:
    """The body of a Word file, or its notes."""

    def __init__(self, root: Any, styles: Any, numbering: Any) -> None:
        self._root, self._space = root, etree.QName(root).namespace
        self._styles, self._lists, self._schemes = (
            {self._value(element, key): element for element in self._all(part, path)}
            for part, path, key in (
                (styles, "w:style", "@w:styleId"),
                (numbering, "w:num", "@w:numId"),
                (numbering, "w:abstractNum", "@w:abstractNumId"),
            )
        )

    def rewritten(self) -> bytes:
        self._drop_hidden()
        for math in list(self._root.iter("{*}oMathPara", "{*}oMath")):
            if math.getparent() is not None:
                self._make_run(math, " ".join(map(equation, math.iter("{*}oMath"))))
        self._raise_text()
        self._style_paragraphs()
        self._number_items()
        return bytes(etree.tostring(self._root))

    def _drop_hidden(self) -> None:
        hidden = {name for name, style in self._styles.items() if self._all(style, f"w:rPr/w:vanish{_ON}")}
        runs = self._all(self._root, f"//w:r[w:rPr/w:vanish{_ON}]")
        for style in self._root.iter("{*}rStyle", "{*}pStyle") if hidden else []:
            if self._value(style, "@w:val") in hidden:
                runs += self._all(style, "../../descendant-or-self::w:r[not(w:rPr/w:vanish)]")
        for run in runs:
            run[:] = self._all(run, "w:fldChar")  # a field that is opened must still be closed

    def _raise_text(self) -> None:
        """Mark as a superscript what is raised by its style, or by its position as LibreOffice saves it."""
        styles = {name for name, style in self._styles.items() if self._all(style, _RAISED)}
        for run in self._all(self._root, "//w:r[w:t][w:rPr/w:position | w:rPr/w:rStyle][not(w:rPr/w:vertAlign)]"):
            is_raised = self._all(run, _RAISED) or self._value(run, "w:rPr/w:rStyle/@w:val") in styles
            if is_raised and len(self._value(run, "w:t/text()")) <= 10:
                self._set(run, "rPr", "vertAlign", "superscript")

    def _style_paragraphs(self) -> None:
        """Mark the paragraphs that are all in a font for code, and those that are indented under a short line."""
        used = self._all(self._root, "//w:r[w:t]/w:rPr/w:rFonts/@w:ascii")
        in_code_font = sum(bool(_CODE_FONT.search(font)) for font in used) > 0.9 * len(
            self._all(self._root, "//w:r[w:t]")
        )
        term_indent = None
        for paragraph in self._all(self._root, "w:body/*"):
            style = self._styles.get(self._value(paragraph, "w:pPr/w:pStyle/@w:val"))
            is_item = any(self._value(owner, "w:pPr/w:numPr/w:numId/@w:val") for owner in (paragraph, style))
            if is_item or _OWN_STYLE.search(self._value(style, "w:name/@w:val")) or paragraph.tag.endswith("}tbl"):
                term_indent = None
                continue
            if not (text := "".join(self._all(paragraph, "w:r/w:t/text()")).strip()):
                continue
            path = "w:pPr/w:ind/@w:left | w:pPr/w:ind/@w:start"
            left = self._value(paragraph, path) or self._value(style, path)
            indent = int(left) if left.isdecimal() else 0
            fonts = (self._value(run, "w:rPr/w:rFonts/@w:ascii") for run in self._all(paragraph, "w:r[w:t]"))
            if all(map(_CODE_FONT.search, fonts)) and not in_code_font:
                self._set(paragraph, "pPr", "pStyle", CODE_STYLE)
            elif term_indent is not None and indent > term_indent:
                self._set(paragraph, "pPr", "pStyle", INDENTED_STYLE)
            else:
                term_indent = indent if len(text) <= 80 and not text.endswith((".", "!", "?")) else None

    def _set(self, element: Any, group: str, name: str, value: str) -> None:
        for tag in (f"{{{self._space}}}{group}", f"{{{self._space}}}{name}"):
            element = found if (found := element.find(tag)) is not None else etree.SubElement(element, tag)
        element.set(f"{{{self._space}}}val", value)

    def _number_items(self) -> None:
        """Mark each item with its number, since a list goes on counting after a paragraph or a picture."""
        counts: dict[str, dict[int, int]] = defaultdict(dict)
        started = set()
        for settings in self._all(self._root, "//w:p/w:pPr[not(w:rPr/w:del or ancestor::*[local-name() = 'Choice'])]"):
            name, level = (self._numbering(settings, setting) for setting in ("numId", "ilvl"))
            if (instance := self._lists.get(name)) is None:
                continue
            scheme, depth = self._value(instance, "w:abstractNumId/@w:val"), int(level) if level.isdecimal() else 0
            own = f"w:lvl[@w:ilvl = {depth}]"
            if self._value(self._schemes.get(scheme), f"{own}/w:numFmt/@w:val") == "bullet":
                continue
            restart = self._value(instance, f"w:lvlOverride[@w:ilvl = {depth}]/w:startOverride/@w:val")
            start = restart or self._value(self._schemes.get(scheme), f"{own}/w:start/@w:val")
            goes_on = depth in counts[scheme] and (not restart or (name, depth) in started)
            number = counts[scheme][depth] + 1 if goes_on else int(start) if start.isdecimal() else 1
            counts[scheme] = {up: count for up, count in counts[scheme].items() if up < depth} | {depth: number}
            started.add((name, depth))
            if self._all(settings, "..//w:t"):
                settings.addnext(mark := etree.Element("mark"))
                self._make_run(mark, f"{_NUMBER_MARK}{number}{_NUMBER_MARK}")

    def _numbering(self, settings: Any, name: str) -> str:
        path = f"w:numPr/w:{name}/@w:val"
        style = self._styles.get(self._value(settings, "w:pStyle/@w:val"))
        return self._value(settings, path) or self._value(style, f"w:pPr/{path}")

    def _make_run(self, element: Any, text: str) -> None:
        element.clear()
        element.tag = f"{{{self._space}}}r"
        etree.SubElement(element, f"{{{self._space}}}t").text = text

    def _all(self, element: Any, path: str) -> list[Any]:
        return list(element.xpath(path, namespaces={"w": self._space}))

    def _value(self, element: Any, path: str) -> str:
        return "" if element is None else str(next(iter(self._all(element, path)), ""))
