"""One two-hop question, its passages, and a script that answers it."""

from prostep import Passage

QUESTION = "Where was the founder of the firm that built the Orlow Bridge born?"
ANSWER = "Łeba"
BRIDGE = Passage("The Orlow Bridge was built by Tessel Works, a firm founded by Ida Varnek.", "Orlow Bridge", "bridge")
FOUNDER = Passage("Ida Varnek was born in Łeba in 1902.", "Ida Varnek", "founder")

SEARCH_STEP = "<thought>Tessel Works, founded by Ida Varnek, built it.</thought><search>Ida Varnek birthplace</search>"
ANSWER_STEP = f"<thought>Ida Varnek was born in Łeba.</thought><answer>{ANSWER}</answer>"
GOOD = "Critique: The passages support it.\nGrounding: 1\nLogic: 1\nCoherence: 1\nLabel: 1"
BAD = "Critique: No passage says so.\nGrounding: 0\nLogic: 1\nCoherence: 1\nLabel: 0"


def retriever(query):
    return [FOUNDER] if "Varnek" in query else [BRIDGE]


def script(asked):
    if asked.is_judge:
        return asked.for_each_step(GOOD)
    return ANSWER_STEP if FOUNDER.text in asked.prompt else SEARCH_STEP
