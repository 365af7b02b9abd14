"""A policy that makes the given moves in turn, and a judge that accepts the steps that a test says it does."""

from itertools import chain, repeat

from tests.support.bridge import BAD, GOOD


def current_step(asked):
    """Return the step that a judge is asked about, without the passages that it found."""
    step = asked.prompt.partition("Current Step to Evaluate:\n")[2]
    return step.partition("<documents>")[0].rpartition(">")[0] + ">"


def playing(*replies, accepts=lambda step: True):
    """Return a server's script. Once the replies run out, the policy repeats the last."""
    moves = chain(replies, repeat(replies[-1]))
    return lambda asked: (GOOD if accepts(current_step(asked)) else BAD) if asked.is_judge else next(moves)
