"""Parse a web page, and take out what is not its content: menus, contents lists, scripts and hidden parts."""

import re

from lxml import etree
from lxml.html import HtmlElement, HTMLParser

from prostep.errors import InputError

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")

_UNSEEN = frozenset(
    "script style template noscript title meta link svg canvas iframe object audio video select textarea nav dialog "  # noqa: SIM905
    "rt rp annotation".split()
)
_MENU_ROLES = frozenset({"navigation", "search", "menu", "menubar", "doc-toc", "doc-backlink", "dialog"})
_MENU_CLASSES = frozenset(
    "toc toctree-wrapper navheader navfooter list-of-tables list-of-figures list-of-examples headerlink hash-link "  # noqa: SIM905
    "section-number sectnum mw-editsection linenos lineno sr-only visually-hidden hidden cookie-banner".split()
)
_MENU_HINT = re.compile(r"nav|menu|toc\b|sidebar|breadcrumb|footer|header|contents|related|pagin|skip", re.IGNORECASE)
_HIDDEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_PAGE_END = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)
_ELSEWHERE = re.compile(r"(?:[a-z]+:|//)", re.IGNORECASE)


def parse(text: str) -> HtmlElement | None:
    """Return a page's root, or None if it is empty. Text after a stray `</html>` is kept, as browsers keep it."""
    parser = HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    root = etree.fromstring(_PAGE_END.sub("", text).encode(errors="replace") or b" ", parser)
    if fatal := parser.error_log.filter_from_fatals():  # the parser would drop the rest in silence
        raise InputError(f"line {fatal[0].line}: {fatal[0].message.partition(', use ')[0]}")
    return root


def content(root: HtmlElement) -> HtmlElement:
    """Return the element that holds a page's content, with all else taken out of it."""
    _prune(root, in_article=False)
    mains = root.xpath("//main | //*[@role='main']")
    return mains[0] if len(mains) == 1 and mains[0].text_content().strip() else root


def classes(element: HtmlElement) -> set[str]:
    return set(element.get("class", "").lower().split())


def remove(element: HtmlElement) -> None:
    """Empty an element where it stands. To unlink it, its tail would have to be copied, which takes quadratic time."""
    element.clear(keep_tail=True)
    element.tag = "span"


def _prune(parent: HtmlElement, *, in_article: bool) -> None:
    for element in parent:
        if element.tag != "body" and (_is_unseen(element) or _is_menu(element, in_article=in_article)):
            remove(element)
        else:
            _prune(element, in_article=in_article or element.tag in ("article", "main", "section", "blockquote"))


def _is_unseen(element: HtmlElement) -> bool:
    """Return whether a reader never sees it. A closed tab or accordion is one click away, and so is content."""
    if element.tag == "button":
        return element.get("aria-expanded") is None and element.getparent().tag not in (*HEADINGS, "dt", "p")
    if element.get("role") in ("tabpanel", "region") or element.get("hidden") == "until-found":
        return False
    hidden = element.get("hidden") is not None or element.get("aria-hidden") == "true"
    return hidden or element.tag in _UNSEEN or bool(_HIDDEN_STYLE.search(element.get("style", "")))


def _is_menu(element: HtmlElement, *, in_article: bool) -> bool:
    role, names = element.get("role"), classes(element)
    frame = role in ("banner", "contentinfo") or (element.tag in ("header", "footer") and not in_article)
    named = not names.isdisjoint(_MENU_CLASSES) and not any(":" in name for name in names)  # "hidden md:block"
    if role in _MENU_ROLES or frame or named or element.get("id") == "toc":
        return not element.xpath(".//h1 | .//main")
    if element.tag in ("ul", "ol") and element.getparent().tag != "li":
        introduced = (before := element.getprevious()) is not None and before.text_content().rstrip().endswith(":")
        return len(element) > 2 and not introduced and _link_share(element) > 0.9
    hinted = element.tag == "aside" or _MENU_HINT.search(f"{element.get('class', '')} {element.get('id', '')}")
    box = element.tag in ("div", "aside", "table", "p", "a")
    return bool(box and hinted) and _link_share(element) > 0.5 and not element.xpath(".//h1 | .//h2 | .//main")


def _link_share(element: HtmlElement) -> float:
    """Return the share of an element's letters that are in links within the site."""
    links = (link for link in element.iter("a") if not _ELSEWHERE.match(link.get("href", "none:")))
    return sum(map(_letters, links)) / (_letters(element) or 1)


def _letters(element: HtmlElement) -> int:
    return sum(map(len, re.findall(r"\w+", element.text_content())))
