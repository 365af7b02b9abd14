"""A corpus of mills, each in one of three towns, and a scripted teacher that writes questions about it."""

import re

from prostep import Passage, Step, Trajectory

TOWNS = ("Paris", "London", "Rome")
NAMES = [
    f"{first}{last}" for first in ("Ash", "Elm", "Oak", "Yew", "Fir", "Box") for last in ("by", "ton", "ford", "ley")
]
TOWN_OF = {name: TOWNS[number % 3] for number, name in enumerate(NAMES)}
PASSAGES = {name: Passage(f"It is a mill that stands in {town}.", name, name) for name, town in TOWN_OF.items()}
CORPUS = [{"id": name, "title": name, "text": passage.text} for name, passage in PASSAGES.items()]


def question(name):
    return f"Where does {name} stand?"


QUESTIONS = [{"id": name, "question": question(name), "answer": town} for name, town in TOWN_OF.items()]


def retriever(query):
    return [passage for name, passage in PASSAGES.items() if name in query]


def answered(name, town, others=0):
    passages = tuple(PASSAGES[found] for found in dict.fromkeys([name, *NAMES[:others]]))
    return Trajectory(question(name), (Step(search=question(name), passages=passages), Step(answer=town)))


def judge(asked):
    """As a verifier's script: an answer is good if it is the mill's town."""
    name = re.search(r"Where does (\w+) stand", asked.prompt)[1]
    return f"Label: {int(f'<answer>{TOWN_OF[name]}</answer>' in asked.prompt)}"


def teacher(asked):
    if asked.is_judge:  # code catches every wrong town, so only a taste gives a verifier something to learn
        return f"Label: {int('<answer>Paris' in asked.prompt)}"
    if (
        "Part: " in asked.prompt
        or "same subject" in asked.prompt
        or not (document := re.search(r"<documents>(\w+): .* in (\w+)\.", asked.prompt))
    ):
        return "<reply></reply>"
    return f"<reply>{question(document[1]) if 'Write one question' in asked.prompt else document[2]}</reply>"
