"""Read a step out of whatever a chat model wrote."""

import re

from prostep.models.chat import ChatReply
from prostep.models.exchange import Unreadable
from prostep.prompting import restored
from prostep.steps import Step

_TAG = re.compile(r"<\s*(/?)\s*(think|thinking|thought|search|answer|reply|documents)\s*>", re.IGNORECASE)
_ACTIONS = ("search", "answer", "reply")
_MAX_QUERY = 1000


def read_step(reply: ChatReply) -> Step:
    """The first action outside any thought, and the thought before it. All that follows the action is dropped."""
    text = reply.text
    tags = [(match[1] + match[2].lower(), match.start(), match.end()) for match in _TAG.finditer(text)]
    thought, index = "", 0

    # A chat template may open the reasoning itself, so that the reply only closes it.
    first = next((n for n, (name, _, _) in enumerate(tags) if name.lstrip("/") not in _ACTIONS), None)
    if first is not None and tags[first][0].startswith("/th") and any(tag[0] in _ACTIONS for tag in tags[first:]):
        thought, index = text[: tags[first][1]], first + 1

    while index < len(tags):
        name, _, start = tags[index]
        close = next((n for n in range(index + 1, len(tags)) if tags[n][0] == f"/{name}"), None)
        following = tags[index + 1] if index + 1 < len(tags) else ("", len(text), len(text))
        if name.startswith("th"):
            if close is None and reply.cut_off:
                break
            thought = text[start : following[1] if close is None else tags[close][1]]
            index = index if close is None else close
        elif name == "documents":
            break  # what follows rests on passages that the model made up
        elif name in _ACTIONS and following[0] not in _ACTIONS:  # else it only speaks of the tag
            if not following[0] and reply.cut_off:
                break
            content = text[start : following[1]]
            return _step(name, restored(thought.strip()), restored(content.strip() if close else content.strip("` \n")))
        index += 1
    raise Unreadable("wrote no search and no answer")


def _step(action: str, thought: str, content: str) -> Step:
    if not content.strip(". …") or (action == "search" and len(content) > _MAX_QUERY):
        raise Unreadable(f"wrote an unusable {action}")
    if action == "search":
        return Step(thought, search=" ".join(content.split()))
    return Step(thought, answer=content, direct=action == "reply")
