"""Recognise a refusal, a part answer or a question to the user that was written as if it were an answer.

This only chooses what the verifier is asked about a step. It accepts nothing.
"""

import re
from dataclasses import replace

from prostep.schema.steps import AnswerKind, Trajectory
from prostep.text.sentences import sentences
from prostep.text.small_talk import is_courtesy
from prostep.text.words import words

_SOURCE = (
    r"(?:documents?|documentation|docs|passages?|context|sources?|(?:search )?results|corpus|excerpts?|knowledge base"
    r"|notes|(?:provided|given|retrieved|available|supplied) (?:texts?|information|materials?|data|records|files)"
    r"|(?:texts?|information|materials?) (?:provided|given|retrieved|available|supplied))"
)
_THE_SOURCE = rf"(?:the|these|those|this|my|your|our|any|available|provided|retrieved) (?:\w{{1,12}} ){{0,2}}{_SOURCE}"
_SAY = (
    r"(?:mention|say|state|specif|contain|include|provide|give|cover|address|answer|indicate|list|discuss|describe"
    r"|explain|name|tell|show|have|offer|identif|reveal)"
)
_SAID = r"(?:stated|mentioned|specified|provided|given|covered|addressed|found|available|listed|included|documented)"
_GAP = re.compile(
    "|".join(
        [
            rf"\b{_THE_SOURCE}(?: \w{{1,12}}){{0,3}} (?:(?:do|does|did) ?n[o']t|never|fails? to) "
            rf"(?:\w{{1,12}} ){{0,2}}{_SAY}",
            rf"\b{_THE_SOURCE} (?:(?:is|are) silent|lacks?|(?:contain|give|ha[sv]|provide|make|say)\w{{0,2}} no)",
            rf"\b(?:none of|nothing in|nowhere in|no (?:\w{{1,12}} ){{1,4}}in) {_THE_SOURCE}",
            rf"\bno (?:relevant |such )?(?:documents?|passages?|sources?) (?:{_SAY}|(?:was|were) found)",
            rf"(?:\bnot|n't) (?:\w{{1,12}} )?(?:(?:{_SAID}|determined|answered) )?(?:anywhere )?(?:in|by|from) "
            rf"(?:{_THE_SOURCE}|{_SOURCE}\W*$)",
            r"\b(?:I|we)(?:'m| am| was| were| are)? (?:\w{1,12} )?(?:unable to|not able to|can ?not|can't|could ?n[o']t"
            r"|did ?n[o']t|wasn't able to) (?:find|answer|determine|locate|confirm|tell|say|see|help|provide)\b",
            r"\bI (?:(?:do ?n[o']t|do not) (?:know|have|see)|(?:found|have|see) no(?:thing)?)\b",
            r"\b(?:no|not enough|insufficient) (?:\w{1,12} )?(?:information|mention|details?|answer) "
            r"(?:(?:is|was) )?(?:about|on|of|regarding|available|given|provided|found|to (?:answer|determine))\b",
            r"\b(?:can ?not|can't) be (?:determined|answered)\b|^\W{0,4}unable to (?:answer|find|determine)\b",
            rf"^\W{{0,4}}(?:not (?:stated|mentioned|specified|found|known|provided|given)|unknown|unanswerable|n/a"
            rf"|no (?:answer|information)|insufficient (?:information|context)|{_SAID} nowhere)\W{{0,4}}$",
            r"\b(?:dokument|unterlagen|quellen)\w{0,3}\b.{0,60}"
            r"\b(?:keine (?:angabe|information)|nichts? (?:an|erw|zu))",
            r"\bich (?:weiß es nicht|konnte .{0,60}(?:nicht finden|keine))|^keine angabe",
            r"\bles documents\b.{0,20}\bne .{0,20}\b(?:pas|aucun)|\bje (?:ne sais pas|n'ai (?:pas|rien) trouvé)",
            r"\b(?:los|os|i) document(?:os|i)\b.{0,20}\b(?:no|não|non)\b|^no (?:lo sé|se (?:menciona|especifica))",
            r"(?:文档|文件|资料)中?(?:没有|未)(?:提|说明|找到|相关)|記載(?:されていません|がありません)",
        ]
    ),
    re.IGNORECASE,
)
_GOES_ON = re.compile(r"\b(?:but|however|though|although|therefore)\b|;|, so\b", re.IGNORECASE)
_FILLER = re.compile(
    r"\W{0,4}(?:(?:I(?:'m| am) )?(?:sorry|afraid)|(?:I |my )?apolog|unfortunately|please|sure|of course|certainly"
    r"|let me know|feel free|if you|you (?:may|might|could|can|should) (?:want|wish|try|ask|contact|check|consult)"
    r"|try |I (?:recommend|suggest|need|(?:can|will) help)|I(?:'d| would) (?:recommend|suggest|need|be (?:happy|glad))"
    rf"|(?:they|it|{_THE_SOURCE}) only|(?:based on|according to) {_THE_SOURCE}\W*$)",
    re.IGNORECASE,
)
_REQUEST = re.compile(r"\bplease (?:paste|share|provide|send|tell|specify|clarify|give)\b", re.IGNORECASE)
_WHICH_ONE = re.compile(r"\byou (?:mean|(?:are )?(?:asking about|referring to))\b", re.IGNORECASE)


def with_kind(trajectory: Trajectory) -> Trajectory:
    """Return the trajectory with the `kind` of its last step set from that step's words, where its writer set none."""
    if not trajectory.steps or (step := trajectory.steps[-1]).answer is None:
        return trajectory
    has_number = any(map(str.isdigit, step.answer))
    if step.kind == "whole" or (step.kind == "small_talk" and has_number):
        return trajectory.before.then(replace(step, kind=_kind(step.answer, trajectory)))
    return trajectory


def reports_gap(sentence: str) -> bool:
    """Return whether a sentence says that the documents lack something."""
    return bool(_GAP.search(" ".join(sentence.replace("’", "'").split())))


def only_gap(sentence: str) -> bool:
    """Return whether that is all that it says, unlike "The notes do not say, but it is in Oslo"."""
    clauses = map(str.strip, _GOES_ON.split(sentence))
    return reports_gap(sentence) and all(reports_gap(clause) or _is_filler(clause) for clause in clauses)


def _is_filler(sentence: str) -> bool:
    """Return whether a sentence only apologises, advises or asks."""
    return _asks(sentence) or is_courtesy(sentence) or bool(_FILLER.match(sentence.replace("’", "'")))


def _kind(answer: str, trajectory: Trajectory) -> AnswerKind:
    parts = sentences(answer)
    if not parts:
        return "whole"
    gaps = [part for part in parts if reports_gap(part)]
    asks = _asks(parts[-1]) and (_WHICH_ONE.search(parts[-1]) or all(map(_is_filler, parts)))
    if not gaps and not asks:
        return "whole"
    # "Not found" is a true answer to "What does 404 mean?", and a ticket may say "We could not find the cause".
    quoted = [f" {' '.join(words(passage.text))} " for passage in trajectory.passages]

    def is_quoted(text: str) -> bool:
        wanted = f" {' '.join(words(text))} "
        return any(wanted in source for source in quoted)

    if is_quoted(answer) or (gaps and len(gaps) <= 3 and all(map(is_quoted, gaps))):
        return "whole"
    if not gaps:
        return "clarification"
    return "refusal" if all(only_gap(part) or _is_filler(part) for part in parts) else "partial"


def _asks(sentence: str) -> bool:
    return sentence.rstrip("*_ ").endswith(("?", "？")) or bool(_REQUEST.search(sentence))
