"""The types of the public keywords: the three extension points, each a plain function, and the choices."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Literal

from prostep.schema.steps import Passage, Step, Trajectory, Verdict

Retriever = Callable[..., Iterable[Passage | str] | Awaitable[Iterable[Passage | str]]]
"""A function from a query to `Passage`s or strings, best first. The first 50 are used.

It may be async, for `aask` and `astream`. If it has a parameter named `context`, it is given the call's.
"""
Policy = Callable[[Trajectory], Step | Awaitable[Step | None] | None]
"""A function from the trajectory so far to the next `Step`, with either a `search` or an `answer`; or to None.

The engine runs the search, and fills in the step's passages, id and verdict. The function may be async, for `aask` and
`astream`. If it has a parameter named `context`, it is given the call's.
"""
Verifier = Callable[[Trajectory], Verdict | bool | float | Awaitable[Verdict | bool | float | None] | None]
"""A function from a trajectory to a judgement of its last step.

It returns a bool, a score from 0 to 1 (good from 0.5), a `Verdict`, or None for "cannot tell". It may be async, for
`aask` and `astream`. If it has a parameter named `context`, it is given the call's.
"""
Checking = Literal["auto", "path", "every", "adaptive", "answer"]
AnswerStyle = Literal["full", "short"]
OnUnverified = Literal["mark", "flag", "defer", "answer"]
