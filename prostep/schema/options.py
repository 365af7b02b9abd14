"""The types of the public keywords: the three extension points, each a plain function, and the choices."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Literal

from prostep.schema.steps import Passage, Step, Trajectory, Verdict

Retriever = Callable[..., Iterable[Passage | str] | Awaitable[Iterable[Passage | str]]]
"""From a query to passages, best first."""
Policy = Callable[[Trajectory], Step | Awaitable[Step | None] | None]
"""From the steps so far to the next one."""
Verifier = Callable[[Trajectory], Verdict | bool | float | Awaitable[Verdict | bool | float | None] | None]
"""From a trajectory to a judgement of its last step: a verdict, pass or fail, a score, or None for "cannot tell"."""
Checking = Literal["auto", "every", "adaptive", "answer"]
AnswerStyle = Literal["full", "short"]
OnUnverified = Literal["mark", "flag", "defer", "answer"]
