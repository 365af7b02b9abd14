"""Exact match and F1, by HotpotQA's rules."""

import re
import string
from collections import Counter
from collections.abc import Iterable

RIGHT = 0.5
"""The F1 from which an answer counts as right."""

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_CLOSED = {"yes", "no", "noanswer"}


def exact_match(answer: str | None, golds: Iterable[str]) -> bool:
    """Return whether the answer equals any gold answer, ignoring case, punctuation and articles."""
    return answer is not None and any(_normal(answer) == _normal(gold) for gold in golds)


def f1(answer: str | None, golds: Iterable[str]) -> float:
    """Return the answer's best token F1 over the gold answers."""
    return max((_f1(_normal(answer or ""), _normal(gold)) for gold in golds), default=0.0)


def _f1(answer: str, gold: str) -> float:
    if answer != gold and {answer, gold} & _CLOSED:
        return 0.0
    shared = (Counter(answer.split()) & Counter(gold.split())).total()
    return 2 * shared / (len(answer.split()) + len(gold.split())) if shared else 0.0


def _normal(text: str) -> str:
    return " ".join(re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(_PUNCTUATION)).split())
