"""A policy that makes the given moves in turn, and a judge that accepts the steps that a test says it does."""

from itertools import chain, repeat

from tests.support.bridge import BAD, GOOD


def judged_steps(asked):
    """Return the steps that a judge is asked about, without the passages that they found."""
    headings = [f"\n## Step {number}\n" for number in asked.steps] or ["Current Step to Evaluate:\n"]
    steps = (asked.prompt.partition(heading)[2].partition("<documents>")[0] for heading in headings)
    return [step.rpartition(">")[0] + ">" for step in steps]


def current_step(asked):
    """Return the last step that a judge is asked about."""
    return judged_steps(asked)[-1]


def is_about_a_search(asked):
    """Return whether a judge is asked about a search, alone or with other steps."""
    return asked.is_judge and any("<search" in step for step in judged_steps(asked))


def verdicts(asked, accepts):
    """Return a judge's reply, in the form that is asked for."""
    found = [GOOD if accepts(step) else BAD for step in judged_steps(asked)]
    return "\n".join(map("Step: {}\n{}".format, asked.steps, found)) or found[0]


def playing(*replies, accepts=lambda step: True):
    """Return a server's script. Once the replies run out, the policy repeats the last."""
    moves = chain(replies, repeat(replies[-1]))
    return lambda asked: verdicts(asked, accepts) if asked.is_judge else next(moves)
