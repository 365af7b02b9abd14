"""Render an answer's Markdown as HTML that loads nothing, links nowhere and hides none of its words."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape


class Insert(NamedTuple):
    """Trusted HTML that takes the place of `text[start:end]`."""

    start: int
    end: int
    html: Markup


class _Parser(MarkdownIt):
    """Addresses are only ever shown as text, so they are kept as they were written."""

    def normalizeLink(self, url: str) -> str:
        return url


# Without these rules, tags, backslashes, entities and the indentation of unfenced code all stay as they were written.
_PARSER = _Parser("commonmark", {"html": False}).enable("table")
_PARSER.disable(["autolink", "entity", "escape", "lheading", "newline", "reference"])
# Unicode reserves these two for a program's internal use. They carry an insert's number through the parser.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_SLOT = re.compile(rf"{_OPEN}(\d+){_CLOSE}")
_INSIDE_A_WORD = re.compile(r"[A-Za-z0-9/\\.)\]]\Z")


def render(text: str, inserts: Sequence[Insert] = ()) -> Markup:
    """Return Markdown as HTML, with the inserts, which are given in order, in their places outside code."""
    text = text.replace(_OPEN, "\ufffd")
    parts, done = [], 0
    for number, insert in enumerate(inserts):
        parts += [text[done : insert.start], f"{_OPEN}{number}{_CLOSE}"]
        done = insert.end

    def filled(html: str) -> str:
        if not html.startswith(("<code>", "<pre>")):
            return _SLOT.sub(lambda slot: inserts[int(slot[1])].html, html)
        return _SLOT.sub(lambda slot: escape(text[slice(*inserts[int(slot[1])][:2])]), html)

    return Markup("".join(map(filled, _blocks("".join([*parts, text[done:]])))))


def _blocks(source: str) -> Iterator[str]:
    """Yield the HTML in pieces. No attribute in it holds any of the source's text."""
    if "\n" not in source.strip():  # "1932." or "> 5 kg" is a value, not a list or a quotation
        yield from ("<p>", *_inline(_PARSER.parseInline(source)[0].children or []), "</p>")
        return
    tokens = _PARSER.parse(source)
    if _letters(source) > sum(_letters(token.content + token.info) for token in tokens):
        yield f"<pre>{escape(source)}</pre>"  # the parser drops a row's extra cells, and what is nested too deeply
        return
    for token in tokens:
        tag = "h4" if token.type.startswith("heading") else token.tag
        if token.type == "inline":
            yield from _inline(token.children or [])
        elif token.type in ("fence", "code_block"):
            yield f"<p>{escape(token.info)}</p>" if len(token.info.split()) > 1 else ""  # more than a language's name
            yield f"<pre><code>{escape(token.content.rstrip())}</code></pre>"
        elif token.nesting < 0:
            yield f"</{tag}>"
        elif "start" in token.attrs:
            yield f'<ol start="{int(token.attrs["start"])}">'
        else:  # a column's alignment becomes a class, since the page's policy allows no style attribute
            side = str(token.attrs.get("style", "")).removeprefix("text-align:")
            yield f'<{tag} class="{side}">' if side else f"<{tag}>"


def _inline(tokens: Sequence[Token]) -> Iterator[str]:
    closings, before = list[str](), ""
    for token in tokens:
        if token.nesting < 0:
            yield closings.pop()
        elif token.type == "link_open":
            closings.append(_address(token))
        elif token.type == "image":
            yield f"[image: {escape(token.content)}]{_address(token)}"
        elif token.nesting > 0:
            literal = token.markup == "__" or _INSIDE_A_WORD.search(before[-1:])  # as in __init__ and 2*3*4
            yield token.markup if literal else f"<{token.tag}>"
            closings.append(token.markup if literal else f"</{token.tag}>")
        elif token.type == "code_inline":
            yield f"<code>{escape(token.content)}</code>"
        else:
            yield str(escape(token.content)).replace("\n", "<br>")
        before = token.content


def _address(token: Token) -> str:
    """Return where a link or an image points, as plain text. A model's link could carry a document's text away."""
    address = " ".join(str(value) for value in token.attrs.values() if value)
    return f' <span class="aside">({escape(address)})</span>' if address else ""


def _letters(text: str) -> int:
    return sum(map(str.isalnum, text))
