"""A schema for the bridge question, a script that fills it in, and a verifier that looks each field up."""

import json

from pydantic import BaseModel, Field

from tests.support import bridge


class Birth(BaseModel):
    town: str
    year: int | None = Field(None, description="The year of birth")


RIGHT = {"town": "Łeba", "year": 1902}
WRONG_YEAR = {"town": "Łeba", "year": 1850}


def is_extraction(asked):
    return "You put an answer into a JSON object" in str(asked["messages"][0]["content"])


def is_field(text):
    return "Give only that detail" in text


def extracting(*replies, others=bridge.script):
    """Return a script that gives these replies to the requests for a value, and then repeats the last."""
    left = [json.dumps(reply) if isinstance(reply, dict) else reply for reply in replies]

    def script(asked):
        if not is_extraction(asked):
            return others(asked)
        return left.pop(0) if len(left) > 1 else left[0]

    return script


def looks_up(trajectory):
    """Accept every step of the search, and a field whose value stands in a passage."""
    stands = any((trajectory.steps[-1].answer or "") in passage.text for passage in trajectory.passages)
    return stands or not is_field(trajectory.question)
