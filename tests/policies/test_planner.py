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


def test_when_its_one_sub_question_fails_the_question_is_read_whole(models):
    models.writes, models.logits = TWO_HOPS | {"next:": "answer #1"}, {'is "Helm" the answer': -5}
    result = models.engine([PORT]).ask(QUESTION)
    assert (result.answer, result.status, result.steps[-1].thought) == ("8443", "verified", f"{QUESTION} → 8443")


def test_when_the_first_of_two_hops_fails_it_is_not_skipped(models):
    models.writes, models.logits = TWO_HOPS, {'is "Helm" the answer': -5}
    assert models.engine([PORT]).ask(QUESTION).status == "no_answer"


def test_an_accepted_first_sub_question_is_not_replaced_by_the_whole_question(models):
    models.writes, models.runners_up = {"#1 = 8443. next:": "answer #1"} | TWO_HOPS, {"facts: next:": "="}
    models.logits = {'the answer to "Which port does Helm use?"': -5}
    assert models.engine([PORT]).ask(QUESTION).status == "no_answer"


def test_when_a_later_hop_fails_it_is_not_skipped(models):
    models.writes, models.logits = TWO_HOPS, {'the answer to "Which port does Helm use?"': -5}
    assert models.engine([PORT]).ask(QUESTION).status == "no_answer"


def test_the_planner_can_decline_and_the_verifier_can_overrule_it(models):
    models.writes = {"facts: next:": "=", "next:": "decline", "Answer:": "unanswerable"}
    result = models.engine([PORT], strategy="greedy").ask(QUESTION)
    assert (result.status, result.text) == ("no_answer", f'No passage was found that answers "{QUESTION}"')
    models.writes["Answer:"] = "8443"
    assert models.engine([PORT]).ask(QUESTION).answer == "8443"


def test_a_quote_stands_for_its_value_and_is_verified_only_with_it(models):
    models.writes = {"facts: next:": "=", "next:": "quote", "Answer:": "8443"}
    result = models.engine([PORT]).ask(QUESTION)
    assert (result.text, result.status) == (f"{PORT.text[:-1]} [1].", "verified")
    assert [prompt for prompt in models.judged if 'is "8443" the answer' not in prompt] == []
    assert models.engine([PORT], answer_style="short").ask(QUESTION).answer == "8443"
    models.logits = {'is "8443" the answer': -5}
    assert models.engine([PORT]).ask(QUESTION).status == "no_answer"


def test_a_value_that_only_the_title_gives_is_not_replaced_by_a_quote_that_lacks_it(models):
    models.writes = {"facts: next:": "=", "next:": "quote", "Answer:": "Helm"}
    assert (
        models.engine([Passage("This console uses port 8443.", "Helm")]).ask("Which console uses 8443?").answer
        == "Helm"
    )


def test_mcts_samples_other_steps_than_the_first_choice(models):
    stale = Passage(f"{QUESTION} Once it was 80.")
    models.writes = {"facts: next:": "=", "next:": "answer #1", "Once it was": "80", "Answer:": "8443"}
    models.logits = {'is "80" the answer': -5}
    answers = {models.engine([stale, PORT], strategy="mcts", seed=seed).ask(QUESTION).answer for seed in range(8)}
    assert "8443" in answers
