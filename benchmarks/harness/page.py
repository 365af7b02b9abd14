"""Write tables into docs/benchmarks.md, and find those that have gone stale.

A table stands between two markers, and the first names the versions that it was measured with:

    <!-- table quality/f1 policy=VERSION verifier=VERSION -->
    <!-- end -->
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.harness import versions
from prostep.errors import InputError
from prostep.storage.writing import write_bytes

UNMEASURED = "Not measured yet."

_OPENING = "<!-- table "
_BLOCK = re.compile(rf"{_OPENING}(\S+)((?: \S+=\S+)*) -->\n((?:(?!{_OPENING}).)*?)<!-- end -->", re.DOTALL)
_NOTE = re.compile(r"^\*Measured with an earlier .*\Z", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    """A table on the page, with the versions that it was measured with and the line that says if they are old."""

    name: str
    versions: Mapping[str, str]
    table: str
    note: str = ""

    @property
    def benchmark(self) -> str:
        return self.name.partition("/")[0]

    def marked(self) -> "Block":
        """Return the block with the line that it needs today, which is none if it is current."""
        now = versions.current(self.versions)
        earlier = [f"{part} (`{version}`)" for part, version in self.versions.items() if version != now[part]]
        note = f"*Measured with an earlier {' and '.join(earlier)} than this release bundles.*"
        return replace(self, note=note if earlier else "")

    def __str__(self) -> str:
        marker = " ".join([self.name, *(f"{part}={version}" for part, version in self.versions.items())])
        return "\n\n".join(filter(None, [f"{_OPENING}{marker} -->", self.table, self.note, "<!-- end -->"]))


def read(page: Path) -> list[Block]:
    """Return a page's blocks.

    Raises:
        InputError: If a marker is malformed, since its table would escape every check.
    """
    text = page.read_text(encoding="utf-8")
    blocks = list(map(_block, _BLOCK.finditer(text)))
    if len(blocks) != text.count(_OPENING):
        raise InputError(f"{page} has a table's marker that is malformed, or that no <!-- end --> follows")
    return blocks


def write(page: Path, new: Block) -> None:
    """Put a block in place of the one of its name.

    Raises:
        InputError: If the page has no such block.
    """
    if all(block.name != new.name for block in read(page)):
        raise InputError(f"{page} has no place for this table: add {_OPENING}{new.name} --> and <!-- end -->")
    _rewrite(page, lambda block: new if block.name == new.name else block)


def mark(page: Path) -> None:
    """Say under each stale table what it was measured with."""
    _rewrite(page, Block.marked)


def _rewrite(page: Path, change: Callable[[Block], Block]) -> None:
    write_bytes(page, [_BLOCK.sub(lambda match: str(change(_block(match))), page.read_text(encoding="utf-8")).encode()])


def _block(match: re.Match[str]) -> Block:
    name, pairs, body = match[1], match[2].split(), match[3].strip()
    recorded, note = dict(pair.split("=", 1) for pair in pairs), _NOTE.search(body)
    if unknown := recorded.keys() - versions.PARTS.keys():
        raise InputError(f"the marker of {name} names {min(unknown)}, which is not a bundled part")
    return Block(name, recorded, _NOTE.sub("", body).strip(), note[0] if note else "")
