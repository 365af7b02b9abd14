"""A decoder-only policy, in the text form of Search-R1 and PRO-Step. Training and serving both take it from here.

The user's turn is the question. The policy continues one long assistant turn, a step at a time:

    <think>…</think>
    <search>…</search>
    <documents>
    Doc 1(Title: …) …
    </documents>
"""

from dataclasses import dataclass, replace

from prostep.errors import ModelError, needs_extra
from prostep.evidence.prompt_text import CONTEXT_CHARS, heading, written_action, written_steps
from prostep.models.adapters import CAUSAL_FORMATS, Adapter
from prostep.models.chat.base import ChatModel, ChatReply
from prostep.models.chat.retry import Unreadable, chat_with_retries
from prostep.policies.base import BasePolicy
from prostep.policies.parsing import read_step
from prostep.runtime.tasks import CallFailed, Task
from prostep.schema.steps import Message, Step, Trajectory
from prostep.search.requests import Propose
from prostep.storage.cache import digest

STEP_FORMAT = CAUSAL_FORMATS["policy"]
SYSTEM = (
    "Answer the question by searching a collection of documents. At each step, note what you know inside <think> and "
    "</think>. Then either ask for one missing fact inside <search> and </search>, or give a short answer inside "
    "<answer> and </answer>. What a search finds appears inside <documents> and </documents>."
)
SAMPLING = {"temperature": 0.7, "top_p": 0.9}
STOP = ["</search>", "</answer>", "</decline>"]


@dataclass(frozen=True)
class TextForm:
    """A base's chat template, rendered once around the question. An adapter keeps it, so serving needs no tokenizer."""

    head: str
    tail: str
    room: int = CONTEXT_CHARS
    """Characters of passage text in one prompt."""

    @classmethod
    def of_base(cls, base: str, system: str = SYSTEM, max_chars: int = CONTEXT_CHARS) -> "TextForm":
        with needs_extra("local"):
            from prostep.models.local.causal import around_question
            from prostep.models.local.loading import load_tokenizer
        return cls(*around_question(load_tokenizer(base), system), max_chars)

    @classmethod
    def of(cls, adapter: Adapter) -> "TextForm":
        match adapter.manifest.get("text_form"):
            case {"head": str(head), "tail": str(tail), "room": int(max_chars)}:
                return cls(head, tail, max_chars)
            case None:
                return cls.of_base(adapter.base, adapter.manifest.get("system", SYSTEM))
        raise ModelError(f"the text_form of {adapter.folder} is damaged: it needs a head, a tail and a room")

    def parts(self, trajectory: Trajectory, max_chars: int) -> list[Message]:
        steps = "".join(f"{text}\n" for text in written_steps(trajectory, max_chars, thought="think"))
        return [("system", self.head), ("user", f"{heading(trajectory, max_chars)}{self.tail}{steps}")]

    def prompt(self, trajectory: Trajectory) -> str:
        return "".join(text for _, text in self.parts(trajectory, self.room))

    def example(self, trajectory: Trajectory) -> tuple[str, str]:
        """Return the prompt for a trajectory's last step, and that step without its passages."""
        return self.prompt(trajectory.before), written_action(trajectory.steps[-1], thought="think")


class CausalPolicy(BasePolicy):
    """A trained causal policy. Its `model` continues its messages, joined, with no template around them."""

    def __init__(self, model: ChatModel, form: TextForm, *, remote: bool) -> None:
        self._model, self.form, self.remote = model, form, remote
        self.name = f"{model.name}/{digest(vars(form))[:8]}"

    def propose(self, request: Propose) -> Task[Step | None]:
        opened = "<answer>" if request.must_answer else ""

        def prompt(max_chars: int) -> list[Message]:
            head, (role, text) = self.form.parts(request.trajectory, max_chars)
            return [head, (role, text + opened)]

        def read(reply: ChatReply) -> Step:
            try:
                step = read_step(replace(reply, text=opened + reply.text))
            except Unreadable as error:
                if reply.cut_off:
                    raise
                # Asking again would add a reminder, and the policy was never trained on one.
                raise CallFailed(f"{self._model.name} {error}") from None
            return replace(step, kind="whole" if step.kind == "small_talk" else step.kind, source=None)

        draw = request.sample or request.attempt
        sampling = {**SAMPLING, "seed": draw} if draw else {"temperature": 0}
        return (
            yield from chat_with_retries(self._model, prompt, read, max_chars=self.form.room, stop=STOP, **sampling)
        )
