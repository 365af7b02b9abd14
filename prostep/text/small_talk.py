"""Recognise greetings and thanks, which need no search and state no fact."""

import re

from prostep.text.words import words

_MOST_WORDS = 5
_GREETINGS = (
    r"hi|hello|hey|thanks|thank you|thx|cheers|bye|goodbye|ok|okay|good (?:morning|afternoon|evening|night)"
    r"|how are you|hallo|danke|dank|guten (?:morgen|tag|abend)|tschüss|bonjour|salut|merci|hola|gracias|adiós|ciao"
    r"|grazie|olá|obrigad[oa]|bedankt|tack|takk|cześć|dzięk\w+|спасибо|привет|شكرا"
)
_UNSPACED = r"你好|谢谢|謝謝|ありがとう|こんにちは|감사합니다|안녕|不客气|どういたしまして"
_REPLIES = (
    r"(?:hi|hello|hey) there|you(?:['’]re| are) (?:very |most )?welcome|my pleasure|any ?time|take care"
    r"|(?:I(?:['’]m| am) )?(?:glad|happy) (?:to help|I could help|(?:that|it) helped)"
    r"|I(?:['’]m| am) (?:doing )?(?:well|fine|great)|thank(?:s| you) for asking|have a (?:nice|good|great) day"
    r"|(?:how (?:can|may) I (?:help|assist)(?: you)?|what can I (?:do for you|help(?: you)? with))(?: today)?"
    r"|(?:let me know|feel free to ask) if you (?:need|have) (?:anything else|any (?:other |more )?questions)"
    r"|gern geschehen|gerne?|de rien|de nada|prego|graag gedaan|nie ma za co|пожалуйста"
)
_GREETING = re.compile(rf"\b(?:{_GREETINGS})\b|{_UNSPACED}", re.IGNORECASE)
_COURTESY = re.compile(rf"\b(?:{_REPLIES}|{_GREETINGS})\b|{_UNSPACED}", re.IGNORECASE)


def may_be_small_talk(message: str) -> bool:
    """Return whether to show a message to the policy before any search.

    The policy decides. A wrong yes here costs one model call, and a wrong no costs one search.
    """
    if len(words(message)) > _MOST_WORDS:
        return False
    wordless = not any(map(str.isalnum, message))
    return wordless or message.rstrip().endswith(("!", "！")) or bool(_GREETING.search(message))


def stock_reply(message: str) -> str | None:
    """Return a reply to a message that is only a greeting or thanks, for a policy that cannot write one."""
    said = re.sub(
        r"\b(?:a lot|so much|very much|many|great|again|all|everyone|and)\b", "", message, flags=re.IGNORECASE
    )
    if not _GREETING.search(said) or not is_courtesy(said):
        return None
    if re.search(r"thank|thx|cheers", said, re.IGNORECASE):
        return "You're welcome."
    return "Goodbye." if re.search(r"bye|night", said, re.IGNORECASE) else "How can I help?"


def is_courtesy(text: str) -> bool:
    """Return whether a text consists of stock phrases alone, so that there is nothing in it to judge."""
    return not any(map(str.isalnum, _COURTESY.sub("", text)))
