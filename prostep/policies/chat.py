"""Prompt a chat model to write each step."""

from dataclasses import replace
from functools import partial

from prostep.evidence.prompt_text import escape_tags, heading, written_action, written_steps
from prostep.models.chat.base import ChatModel, ChatReply
from prostep.models.chat.json_replies import JsonForm
from prostep.models.chat.retry import Disallowed, Rambling, Unreadable, chat_with_retries
from prostep.policies.base import BasePolicy
from prostep.policies.chat_prompts import JSON, MAX_SEARCHES, TAGS, Form
from prostep.policies.parsing import bounded_step_schema, read_draft, read_steps, step_schema
from prostep.runtime.tasks import CallFailed, OutOfBudget, Task
from prostep.schema.options import AnswerStyle
from prostep.schema.steps import Message, Step, Trajectory
from prostep.search.nodes import repeats_search
from prostep.search.requests import Propose, SearchGroup
from prostep.storage.cache import digest
from prostep.text.words import normalize

_REMINDER = "End your step with either <search>a query</search> or <answer>the answer</answer>."
_TEMPERATURE = 0.7


class ChatPolicy(BasePolicy):
    """A policy that asks a chat model for one step at a time."""

    remote = chats = True

    def __init__(
        self, model: ChatModel, style: AnswerStyle = "full", instructions: str = "", prompt: str | None = None
    ) -> None:
        self._model, self._style = model, style
        self._shaping = f"\n\nThe application's instructions for answers:\n{instructions}" if instructions else ""
        self.prompt = prompt or TAGS.system
        self._tags = replace(TAGS, system=self.prompt)
        self._json = JSON if self._tags == TAGS else None  # a user's own prompt asks for tags
        self.name = model.name
        self.prompt_hash = digest([self._opening(form) for form in (self._tags, self._json) if form])

    def propose(self, request: Propose, found: Step | None = None) -> Task[Step | None]:
        """Return the next step. `found` is another policy's answer, which is then only put into words."""
        trajectory = request.trajectory

        def prompt(form: Form, request: Propose, max_chars: int) -> list[Message]:
            parts = [
                *_menu(form, trajectory),
                heading(trajectory, max_chars),
                *written_steps(trajectory, max_chars),
                *_feedback(request),
                *([heading(replace(trajectory, history=()), max_chars)] if form.repeats_question else []),
                _closing(form, request, found),
            ]
            return [*self._opening(form), ("user", "\n\n".join(parts))]

        def read(reply: ChatReply) -> Step:
            try:
                step, *others = read_steps(reply)
            except Unreadable as error:
                draft = read_draft(reply.text)
                raise error if draft and draft.answer else Rambling(str(error)) from None
            if step.answer is None:
                if request.must_answer:
                    raise Disallowed("searched when it had to answer")
                return _grouped([step, *others], trajectory)
            # Only the very first step can be small talk. Later, a "reply" is an answer, and is judged like one.
            too_late = step.kind == "small_talk" and (len(trajectory.steps) > 1 or request.tried)
            return replace(step, kind="whole") if too_late else step

        draw = request.sample or request.attempt
        sampling = {"temperature": _TEMPERATURE, "seed": draw} if draw else {"temperature": 0}
        held = _without_loops(request)
        bounded = bounded_step_schema(must_answer=held.must_answer, sources=[name for name, _ in trajectory.sources])
        return chat_with_retries(
            self._model,
            partial(prompt, self._tags, request),
            read,
            TAGS.answer_now if request.must_answer else _REMINDER,
            schema=step_schema(must_answer=request.must_answer),
            json_form=JsonForm(partial(prompt, self._json, held), bounded) if self._json else None,
            stop=["<documents>"],
            **sampling,
        )

    def _opening(self, form: Form) -> list[Message]:
        """Return the messages that every prompt starts with, and that a server's prefix cache can therefore keep."""
        system = f"{form.system}\n\n{form.styles[self._style]}{self._shaping}"
        return [("system", system), *form.examples[self._style]]


class RephrasingPolicy(BasePolicy):
    """One policy finds the answer, and a chat model puts it into words before it is judged."""

    chats = True

    def __init__(self, finder: BasePolicy, writer: ChatPolicy) -> None:
        self._finder, self._writer = finder, writer
        self.name = f"{finder.name}, worded by {writer.name}"
        self.prompt, self.prompt_hash, self.remote = writer.prompt, writer.prompt_hash, finder.remote

    def propose(self, request: Propose) -> Task[Step | None]:
        if not request.trajectory.steps:
            return (yield from self._writer.propose(request))
        step = yield from self._finder.propose(request)
        if step is None or step.answer is None or step.kind != "whole":
            return step
        try:
            worded = yield from self._writer.propose(Propose(request.trajectory, must_answer=True), step)
        except (CallFailed, OutOfBudget):  # the answer in the finder's own words is better than none
            return step
        return replace(step, answer=worded.answer, kind=worded.kind) if worded else step

    def reconsider(self, trajectory: Trajectory) -> Task[Step | None]:
        return self._finder.reconsider(trajectory)


def _without_loops(request: Propose) -> Propose:
    """Return the request for a small model. Once it has repeated a search it would go on so, and must answer instead.

    The searches that it tried are then left out, since it copies whatever it is shown.
    """
    path = request.trajectory.steps
    latest = [(step, path) for step in request.tried] + [(step, path[:-1]) for step in path[-1:]]
    if not any(step.search is not None and repeats_search(step, earlier) for step, earlier in latest):
        return request
    answers = tuple(step for step in request.tried if step.answer is not None)
    return replace(request, must_answer=True, tried=answers)


def _grouped(searches: list[Step], trajectory: Trajectory) -> Step:
    """Return a reply's searches as one step, without those that repeat another. A lone repeat is for the rules."""
    names = {normalize(name): name for name, _ in trajectory.sources}
    # A search that names a source which does not exist goes to all of them.
    searches = [replace(step, source=names.get(normalize(step.source or ""))) for step in searches]
    new: list[Step] = []
    for step in searches:
        if len(new) < MAX_SEARCHES and not repeats_search(step, [*trajectory.steps, *new]):
            new.append(step)
    first, *others = new or searches[:1]
    if others:
        return SearchGroup(searches[0].thought, first.search, source=first.source, others=tuple(others))
    return replace(first, thought=searches[0].thought)


def _closing(form: Form, request: Propose, found: Step | None) -> str:
    last = f"{form.answer_now} {form.or_decline}".strip()
    if found:
        return f"The search has ended with this step:\n{written_action(found)}\nWord that answer for the reader. {last}"
    if request.must_answer or request.searches_left == 0:
        return last
    left = "" if request.searches_left is None else f"Searches left: {request.searches_left}. "
    return left + form.next_step


def _menu(form: Form, trajectory: Trajectory) -> list[str]:
    lines = [f"- {name}: {escape_tags(description)}" for name, description in trajectory.sources]
    return ["\n".join([form.sources, *lines])] if lines else []


def _feedback(request: Propose) -> list[str]:
    """Return notes on what was tried here. Each draw is numbered, so that no cache gives siblings the same reply."""
    notes = [
        f"This step was rejected ({escape_tags(step.verdict.reason)}):\n{written_action(step)}"
        if step.verdict and step.label == "bad"
        else f"This step led nowhere:\n{written_action(step)}"
        for step in request.tried
    ]
    if request.attempt:
        notes.append(f"This is attempt {request.attempt + 1}: write a different step.")
    if request.sample:
        notes.append(f"This is sample {request.sample}.")
    return notes
