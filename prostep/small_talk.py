"""Which messages are shown to the policy before any search, since they may need none."""

import re

from prostep.text import words

_MOST_WORDS = 5
_COURTESIES = re.compile(
    r"\b(?:hi|hello|hey|thanks|thank you|thx|cheers|bye|goodbye|ok|okay|good (?:morning|afternoon|evening|night)"
    r"|how are you|hallo|danke|dank|guten (?:morgen|tag|abend)|tschüss|bonjour|salut|merci|hola|gracias|adiós|ciao"
    r"|grazie|olá|obrigad[oa]|bedankt|tack|takk|cześć|dzięk\w+|спасибо|привет|شكرا)\b"
    r"|你好|谢谢|謝謝|ありがとう|こんにちは|감사합니다|안녕",
    re.IGNORECASE,
)


def may_be_small_talk(message: str) -> bool:
    """The policy decides. A wrong yes here costs one model call, and a wrong no costs one search."""
    if len(words(message)) > _MOST_WORDS:
        return False
    wordless = not any(map(str.isalnum, message))
    return wordless or message.rstrip().endswith(("!", "！")) or bool(_COURTESIES.search(message))
