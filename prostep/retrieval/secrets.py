"""Keep passwords and keys that lie about in code and tables out of passages, which go to models and into results."""

import re
from functools import lru_cache

_SECRET = (
    r"(?:pass(?:word|wd|phrase)|(?<=_)pass|pwd|secret|token|credentials?"
    r"|(?:api|access|secret|private|auth|signing)[ _-]?key)"
)
_NAME = re.compile(rf"{_SECRET}(?:[ _-]?hash)?$", re.IGNORECASE)
_COUNTED = re.compile(r"^token$|(?<![a-z])per[ _-]|/ ?token", re.IGNORECASE)
_FILE = re.compile(
    r"(?<![a-z])(?:secrets?|credentials?|passwords?|api[_-]?keys?|service[_-]?account|local[_-]settings|wp-config)"
    r"(?![a-z])|^(?:keys?|tokens?|env|cookies)\.",
    re.IGNORECASE,
)
_ASSIGNED = r"""["']?\]?(?:: ?\w+)?\s{0,20}(?:=>|:=|[=:])\s{0,20}[bru]?"""
_NO_SECRET = r"(?!<[^\s'\"]*>['\"]|\[[A-Z]+\]['\"])"
"""A tokenizer's `</s>` or `[PAD]`, or a placeholder."""
_VALUES = (
    re.compile(rf"""({_SECRET}{_ASSIGNED}["']){_NO_SECRET}[^"'\s]{{4,}}+(?=["'])""", re.I),
    re.compile(r"""(pass(?:word|wd|phrase)(?:["']\]?)? ?[=:] ?["'])(?![\s,+)])[^"'\n]{4,200}+(?=["'])""", re.I),
    re.compile(rf"""(\w\(\s{{0,20}}["'][\w.-]{{0,60}}{_SECRET}["'],\s{{0,20}}["'])[^"'\s]{{4,}}+(?=["'])""", re.I),
    re.compile(r"""(;\s?(?:password|pwd|accountkey)=)[^;"'\s]{4,}+""", re.I),
    re.compile(rf"((?-i:[A-Z_]){_SECRET}=|\b(?-i:PASSWORD|TOKEN|SECRET)=)[\w+/.!@#%-]{{4,}}+(?![(\[])", re.I),
    re.compile(r"((?:\bpassword|identified by) ')[^'\n]{1,200}(?=')", re.IGNORECASE),
    re.compile(r"(://[^\s:/@]{0,100}:)[^\s/@]{1,200}(?=@)"),
    re.compile(
        r"\b(sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|hf_|xox[abp]-|AKIA|AIza|eyJ|Bearer )"
        r"(?=[a-z_.-]{0,40}+[A-Z\d])[\w.+/=-]{16,}"  # a key has a capital or a digit, unlike hf_raise_for_status
    ),
)
_PRIVATE_KEY = re.compile(r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----)((?:(?!-----).)*+)", re.DOTALL)
_SIGN = re.compile(r"[=:'\"_-]|AKIA|AIza|eyJ|Bearer")


@lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    """Return whether a column of this name holds secrets."""
    return bool(_NAME.search(name[-40:])) and not _COUNTED.search(name[-40:])


def is_secret_file(name: str) -> bool:
    return bool(_FILE.search(name))


def is_secret_note(stem: str) -> bool:
    """Return whether a text file's whole name is such as "passwords", which "password-policy" is not."""
    return bool(_FILE.fullmatch(stem))


def masked(text: str) -> str:
    """Return a text with `***` for each value that is plainly a secret. Its lines stay where they were."""
    if not _SIGN.search(text):
        return text
    text = _PRIVATE_KEY.sub(lambda key: key[1] + re.sub(r"[A-Za-z0-9+/=]{16,}", "***", key[2]), text)
    for pattern in _VALUES:
        text = pattern.sub(r"\1***", text)
    return text
