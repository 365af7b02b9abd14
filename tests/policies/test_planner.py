"""What the planner tries after a rejection, with a script in place of each model."""

from prostep import Passage

QUESTION = "Which port does the admin console of the gateway use?"
PORT = Passage("The admin console of the gateway, Helm, uses port 8443.")
TWO_HOPS = {
    "facts: next:": "What is the admin console of the gateway?",
    "#2": "answer #2",
    "next:": "Which port does #1 use?",
    "What is the admin console of the gateway? Answer:": "Helm",
    "Answer:": "8443",
}


def test_when_the_first_hop_fails_the_question_is_read_whole(models):
    models.writes, models.logits = TWO_HOPS, {'is "Helm" the answer': -5}
    result = models.engine([PORT]).ask(QUESTION)
    assert (result.answer, result.status, result.steps[-1].thought) == ("8443", "verified", f"{QUESTION} → 8443")


def test_when_a_later_hop_fails_it_is_not_skipped(models):
    models.writes, models.logits = TWO_HOPS, {'the answer to "Which port does Helm use?"': -5}
    assert models.engine([PORT]).ask(QUESTION).status == "no_answer"
