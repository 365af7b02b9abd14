"""Parse a web page, and take out what is not its content: menus, contents lists, scripts and hidden parts."""

import re
from itertools import islice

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
    "section-number sectnum mw-editsection linenos lineno".split()
)
_HIDDEN_CLASSES = frozenset({"hidden", "d-none", "is-hidden"})
_ON_SOME_SCREENS = re.compile(r":|^d-(?!none)")
"""As in "hidden md:block" and "d-none d-md-block"."""
_COOKIE_NOTICE = re.compile(r"cookie[-_]?(?:banner|bar|consent|notice)", re.IGNORECASE)
_SPOKEN_CLASSES = frozenset({"sr-only", "visually-hidden"})
_SECTIONS = frozenset({"article", "main", "section", "blockquote", "figure", "details", "li"})
_FOLDED_HINT = re.compile(r"accordion|collaps|expand|\btab-?(?:pane|content)|answer|faq", re.IGNORECASE)
_MENU_TITLE = re.compile(r"contents|menu|navigat|links|related|see also|index|categor|in this|on this", re.IGNORECASE)
_SMALL = 30
"""The most elements in a heading or a cell whose text is compared with that of each of its parts."""
_MENU_HINT = re.compile(
    r"nav|menu|toc\b|sidebar|breadcrumb|footer|header|top-?bar|contents|related|pagin|skip", re.IGNORECASE
)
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
    controlled = {name for names in root.xpath("//@aria-controls") for name in names.split()}
    _prune(root, controlled, in_article=False)
    mains = root.xpath("//main | //*[@role='main']")
    return mains[0] if len(mains) == 1 and mains[0].text_content().strip() else root


def classes(element: HtmlElement) -> set[str]:
    return set(element.get("class", "").lower().split())


def remove(element: HtmlElement) -> None:
    """Empty an element where it stands. To unlink it, its tail would have to be copied, which takes quadratic time."""
    element.clear(keep_tail=True)
    element.tag = "span"


def _prune(parent: HtmlElement, controlled: set[str], *, in_article: bool) -> None:
    """Take out what is not content. `controlled` holds the ids of the elements that a button opens."""
    for element in parent:
        if element.tag != "body" and (_is_unseen(element, controlled) or _is_menu(element, in_article=in_article)):
            remove(element)
        else:
            opens = element.tag in _SECTIONS or element.get("role") in _SECTIONS
            _prune(element, controlled, in_article=in_article or opens)


def _is_unseen(element: HtmlElement, controlled: set[str]) -> bool:
    """Return whether a reader never sees it. A closed tab or accordion is one click away, and so is content."""
    if element.tag == "button":
        return not _is_worded_button(element)
    if element.tag in _UNSEEN:
        return True
    names = classes(element)
    by_class = not names.isdisjoint(_HIDDEN_CLASSES) and not any(map(_ON_SOME_SCREENS.search, names))
    if by_class or element.get("hidden") is not None or _HIDDEN_STYLE.search(element.get("style", "")):
        return not _is_folded(element, controlled) and not (by_class and element.xpath(".//h1 | .//main"))
    # These are for the eye alone, or for the ear alone. A page that was saved with a dialog open is all `aria-hidden`.
    if element.get("aria-hidden") == "true" or not names.isdisjoint(_SPOKEN_CLASSES):
        return not (_is_folded(element, controlled) or _fills_cell(element) or element.xpath(".//h1 | .//main"))
    return False


def _is_worded_button(button: HtmlElement) -> bool:
    """Return whether a button is an accordion's title, or part of a sentence, as in "Click Save"."""
    parent, before = button.getparent(), button.getprevious()
    in_sentence = (parent.text if before is None else before.tail) or ""
    if button.get("aria-expanded") is not None or parent.tag in (*HEADINGS, "dt"):
        return True
    if parent.tag == "p" and (button.tail or "").strip():
        return True
    return bool(in_sentence.strip()) and parent.tag not in ("pre", "code")


def _is_folded(element: HtmlElement, controlled: set[str]) -> bool:
    if element.get("role") in ("tabpanel", "region") or element.get("hidden") == "until-found":
        return True
    hinted = element.tag in ("div", "section", "dd", "p") and _FOLDED_HINT.search(_names(element))
    return bool(hinted) or element.get("id") in controlled


def _fills_cell(element: HtmlElement) -> bool:
    """Return whether a table would lose a cell, or all that one says, such as the "Yes" beside a tick."""
    if element.tag in ("thead", "tr", "th", "td"):
        return True
    return _says_all(element, next(element.iterancestors("td", "th"), None), r"\w")


def _says_all(part: HtmlElement, whole: HtmlElement | None, letter: str) -> bool:
    if whole is None or len(list(islice(whole.iter(), _SMALL))) == _SMALL:
        return False
    return re.findall(letter, part.text_content()) == re.findall(letter, whole.text_content())


def _is_menu(element: HtmlElement, *, in_article: bool) -> bool:
    role, parent = element.get("role"), element.getparent()
    if element.tag == "a" and parent.tag in HEADINGS and _says_all(element, parent, r"[^\W\d]"):
        return False
    if _COOKIE_NOTICE.search(_names(element)) and element.tag == "div" and not element.xpath(".//h1 | .//h2 | .//main"):
        return True
    frame = role in ("banner", "contentinfo") or (not in_article and _is_frame(element))
    if role in _MENU_ROLES or frame or not classes(element).isdisjoint(_MENU_CLASSES) or element.get("id") == "toc":
        return not element.xpath(".//h1 | .//main")
    if element.tag in ("ul", "ol") and parent.tag != "li":
        if _MENU_HINT.search(_names(element)) and element.xpath("./li/a[@accesskey or @rel='next' or @rel='prev']"):
            return True
        return len(element) > 2 and _link_share(element) > 0.9 and not _is_introduced(element)
    hinted = element.tag == "aside" or _MENU_HINT.search(_names(element))
    if not hinted or element.tag not in ("div", "aside", "table", "p", "a") or _link_share(element) <= 0.5:
        return False
    return not element.xpath(".//h1 | .//h2 | .//main") and not _is_accordion_title(element)


def _is_frame(element: HtmlElement) -> bool:
    """Return whether it is the site's header or footer, and not the header of a post or a card."""
    if element.tag == "header":
        return not element.xpath(".//h2 | .//h3 | .//h4") or _link_share(element) > 0.5
    is_named = element.get("id") in ("banner", "masthead", "footer") or classes(element) & {"tagline", "footer"}
    return element.tag == "footer" or bool(is_named and _letters(element) < 200)


def _is_introduced(links: HtmlElement) -> bool:
    """Return whether a list of links follows a colon, or names other pages under a heading such as "Models"."""
    for element in (links, *islice(links.iterancestors("div"), 2)):
        before = element.getprevious()
        loose = ((element.getparent().text if before is None else before.tail) or "").strip()
        if loose:
            return loose.endswith(":")
        if before is None:
            continue
        text = before.text_content().strip()
        is_topic = before.tag in HEADINGS[1:] and not _MENU_TITLE.search(text)
        return text.endswith(":") or (is_topic and not links.xpath(".//ul | .//ol | .//a[starts-with(@href, '#')]"))
    return False


def _is_accordion_title(element: HtmlElement) -> bool:
    links = list(islice(element.iter("a"), 2))
    toggles = {"aria-expanded", "data-toggle", "data-bs-toggle"}
    return len(links) == 1 and not toggles.isdisjoint(links[0].keys())


def _names(element: HtmlElement) -> str:
    return f"{element.get('class', '')} {element.get('id', '')}"


def _link_share(element: HtmlElement) -> float:
    """Return the share of an element's letters that are in links within the site."""
    links = (link for link in element.iter("a") if not _ELSEWHERE.match(link.get("href", "none:")))
    return sum(map(_letters, links)) / (_letters(element) or 1)


def _letters(element: HtmlElement) -> int:
    return sum(map(len, re.findall(r"\w+", element.text_content())))
