"""T5's vocabulary lacks most accented letters, all other scripts and some symbols, and drops them in silence.

So text goes in with stand-ins ("Łeba" as "Leba", "東京" as "DongJing"), and what comes out is spelled again as its
source spells it. With no "<" left, no text can name a special token either.
"""

import re

from anyascii import anyascii

_SYMBOLS = str.maketrans(dict(zip("<{}~\\`", "«[]-/'", strict=True)) | {"^": "**"})
_EXPONENT = re.compile(r"(?<=[0-9])(?=[⁻⁰¹²³⁴-⁹])")  # or "10⁶" would read as 106
_LIKE_A_REFERENCE = re.compile(r"#(?=[1-9]\b)")  # a user's "#1" must not read as the planner's first fact
_WORDS = tuple(map(re.compile, (r"[^\s,;()`\"'‘’“”]+", r"[^\s.,;:!?()\[\]\"'‘’“”、。]+", r"\w+")))
"""A whole path or expression, as "~/.profile" is, and then ever smaller parts of it."""


def transliterate(text: str) -> str:
    """The text in characters that T5 can read and write, on one line."""
    return " ".join(_LIKE_A_REFERENCE.sub("®", anyascii(_EXPONENT.sub("^", text)).translate(_SYMBOLS)).split())


def respell(text: str, source: str) -> str:
    """Put back the source's own spelling of every word that `transliterate` changed."""
    words = dict.fromkeys(word.rstrip(".:!?") for pattern in _WORDS for word in pattern.findall(source))
    originals = {
        stand_in: word
        for word in words
        if (stand_in := transliterate(word)) not in words and re.search(r"\w", stand_in)
    }
    if not originals:
        return text
    stand_ins = "|".join(map(re.escape, sorted(originals, key=len, reverse=True)))
    return re.sub(rf"(?<!\w)(?:{stand_ins})(?!\w)", lambda match: originals[match[0]], text)
