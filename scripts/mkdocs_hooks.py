"""Build the docs site from pages whose links are written for the repository.

The README and the other top-level pages join the site from where they are. A file or folder outside docs/ joins it,
under repository/, when a page links to it. A link to something that does not exist is left for MkDocs to report.
"""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
TOP_PAGES = {
    ROOT / "README.md": "index.md",
    ROOT / "CONTRIBUTING.md": "CONTRIBUTING.md",
    ROOT / "CHANGELOG.md": "CHANGELOG.md",
}
LANGUAGES = {".py": "python", ".toml": "toml", ".yml": "yaml", "": "sh"}
"""The files that are shown as a page of code. A browser would download them."""

_CODE_OR_LINK = re.compile(r"^```.*?^```|`[^`\n]*`|(?<=\]\()(?P<path>[\w./-]+)(?=[#)])", re.MULTILINE | re.DOTALL)
_UNSEARCHED = "---\nsearch: {exclude: true}\n---\n"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the top-level pages and everything that is linked to, and point each link at its place in the site."""
    pages = [DOCS / page.src_uri for page in files.documentation_pages()] + list(filter(Path.exists, TOP_PAGES))
    listed = set(_nav_pages(config.nav))
    config.nav = [*(config.nav or ()), *(uri for uri in map(_site_path, pages) if uri not in listed)]

    queue, seen = list(pages), set(pages)
    for source in queue:
        uri, text = _site_path(source), _markdown(source)
        if (file := files.get_file_from_path(uri)) is None:
            inclusion = InclusionLevel.INCLUDED if source in pages else InclusionLevel.NOT_IN_NAV
            files.append(file := File.generated(config, uri, abs_src_path=str(source), inclusion=inclusion))
        if text is not None:
            file.content_string, targets = _relinked(text, source)
            queue += sorted(targets - seen)
            seen |= targets
    return files


def _site_path(source: Path) -> str:
    """Return the path within the site's sources of a file or folder of the repository."""
    if source in TOP_PAGES:
        return TOP_PAGES[source]
    if source.is_file() and source.is_relative_to(DOCS):
        return source.relative_to(DOCS).as_posix()
    path = "/".join(("repository", *(part.lstrip(".") for part in source.relative_to(ROOT).parts)))
    return f"{path}/index.md" if source.is_dir() else f"{path}.md" if source.suffix in LANGUAGES else path


def _markdown(source: Path) -> str | None:
    """Return the page that shows a file or lists a folder, or None for a file that is copied as it is."""
    title = f"{_UNSEARCHED}# `{source.relative_to(ROOT).as_posix()}`\n\n"
    if source.is_dir():
        names = sorted(item.name for item in source.iterdir() if not item.name.startswith((".", "__pycache__")))
        return title + "".join(f"- [`{name}`]({name})\n" for name in names)
    if source.suffix in LANGUAGES:
        return f"{title}````{LANGUAGES[source.suffix]}\n{source.read_text(encoding='utf-8')}````\n"
    return source.read_text(encoding="utf-8") if source.suffix == ".md" else None


def _relinked(text: str, source: Path) -> tuple[str, set[Path]]:
    """Return a page's text with its relative links rewritten for the site, and the paths that they lead to."""
    folder, targets = source if source.is_dir() else source.parent, set()

    def relink(match: re.Match[str]) -> str:
        target = (folder / (match["path"] or "")).resolve()
        if not (match["path"] and target.exists() and target.is_relative_to(ROOT)):
            return match[0]
        targets.add(target)
        return posixpath.relpath(f"/{_site_path(target)}", posixpath.dirname(f"/{_site_path(source)}"))

    return _CODE_OR_LINK.sub(relink, text) if source.is_dir() or source.suffix == ".md" else text, targets


def _nav_pages(entry: Any) -> Iterator[str]:
    if isinstance(entry, str):
        yield entry
    else:
        for child in entry.values() if isinstance(entry, dict) else entry or ():
            yield from _nav_pages(child)
