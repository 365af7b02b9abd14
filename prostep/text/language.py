"""Whether a text is plainly not English, which is all that the CPU verifier was trained on."""

import re

_ENGLISH = frozenset(
    "the of and is to for with by that who what which when where how did does are from has it at as be this were "  # noqa: SIM905
    "his her its you or not".split()
)
_OTHER = frozenset(
    "der die das und ist wer wo wie wurde ein eine nicht den im hat le la les des est une qui où dans et du el los las "  # noqa: SIM905
    "es una por qué quién dónde en de il che di è dove chi não uma é quem onde het een van się jest kto gdzie nie och "
    "är på".split()
)
_LATIN = re.compile(r"[a-zA-Z\u00c0-\u024f]")
_PROSE_WORDS = 40


def is_foreign(text: str) -> bool:
    """Names and keywords prove nothing, so this goes by the script and by the small words that hold prose together."""
    letters = sum(character.isalpha() for character in text)
    if len(_LATIN.findall(text)) < letters / 2:
        return True
    found = re.findall(r"[^\W\d_]+", text)
    small = [word.lower() for number, word in enumerate(found) if number == 0 or word.islower()]
    english, other = sum(word in _ENGLISH for word in small), sum(word in _OTHER for word in small)
    return other >= 2 * english + 2 or (len(small) >= _PROSE_WORDS and english < 0.02 * len(small))
