"""`ProStep`, the engine that every integration and command wraps."""

from collections.abc import AsyncGenerator, Generator, Iterable, Mapping, Sequence
from contextlib import aclosing, closing
from copy import copy, deepcopy
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_args

from prostep.engine.abstention import AbstentionRule, checked_notices
from prostep.engine.answer_stream import AnswerStream
from prostep.engine.factory import make_policy, make_verifier, verifier_with
from prostep.engine.question_run import EngineConfig, QuestionRun
from prostep.errors import InputError, ModelError
from prostep.evidence.citations import add_citations
from prostep.evidence.quotations import is_quotation
from prostep.models.chat.base import ChatModel
from prostep.models.chat.retry import PromptError
from prostep.results.result import Result
from prostep.retrieval.sources import Source, Sources, as_retriever
from prostep.runtime.drivers import Job, adrive, drive
from prostep.runtime.tasks import Service, Task
from prostep.schema.budget import Budget
from prostep.schema.deltas import AnswerDelta, DraftDelta
from prostep.schema.options import AnswerStyle, Checking, OnUnverified, Retriever
from prostep.schema.steps import Message, Step, Trajectory
from prostep.search import STRATEGIES
from prostep.search.requests import Settings
from prostep.text.redaction import describe
from prostep.verifiers.calibration import Calibration
from prostep.version import __version__

MAX_QUESTION = 8000
"""The longest question, in characters."""
CONCURRENCY = 64
"""How many questions of a batch are in flight at once, by default."""

_ROLES = {"human": "user", "ai": "assistant"}
"""LangChain's names for the roles of a conversation, and ours."""

Retrievers = Retriever | Service | Source | Sequence[Source]
Questions = Iterable[str | tuple[str, Sequence[Message]]]
StreamEvent = Step | DraftDelta | AnswerDelta | Result


class ProStep:
    """Answers multi-hop questions from a retriever, and judges every step on the way.

    A policy writes each step, which is a search or the answer. A verifier judges it, and a search strategy tries
    another step where one is rejected. One `llm` can play both roles. With no `llm`, small bundled models run on the
    CPU; they need the `local` extra and know only English.

    Show `Result.text` to readers: by default it marks an answer that was not verified, and withholds one that was found
    wrong. An engine keeps no state between questions, so threads and tasks can share one.

    Args:
        retriever: A function from a query to `Passage`s or strings, best first; a `Corpus`; or a list of `Source`s.
            With None, each call must bring its own.
        llm: The chat model that writes and judges the steps, such as an `OpenAIChat`.
        policy: What writes the steps; by default `llm`, or else `"cpu"`. It may be a chat model, a `Policy` function,
            `"cpu"` (the bundled adapter), an adapter's folder, `"hf:OWNER/NAME"` or a `ServedPolicy`. If `llm` is given
            too, the policy finds the answer, and the LLM words it before it is judged.
        verifier: What judges the steps; by default `llm`, or else the verifier that was tuned with `policy`, or else
            `"cpu"`. It may be:

            - a chat model, or a `Verifier` function;
            - `"cpu"`, the bundled adapter, or `"cpu-large"`, in which flan-t5-large answers the grounding checks;
            - a folder or `"hf:OWNER/NAME"` that holds a verifier adapter, or an NLI or grounding cross-encoder, which
              then answers the bundled verifier's grounding checks;
            - the URL of a `prostep serve`;
            - an `Ensemble` of these, or a list, in which every member must accept a step.
        strategy: How steps are searched. `"tree"` is best-first search that stops at the first verified answer.
            `"mcts"` is Monte Carlo tree search, which costs more. `"best_of_n"` lets four whole trajectories vote.
            `"greedy"` (one trajectory) and `"one_shot"` (plain RAG) use no verifier, so they never give `verified`.
        checking: How much is judged. `"every"` judges each step in full. `"adaptive"` judges each step with less work:
            the CPU verifier stops once a step's facts fail, and an LLM is not asked about a search that cheap checks
            accept. `"path"` judges the steps once their path has ended, which takes an LLM one call. `"auto"` is
            `"path"` for an LLM (`"every"` under your own prompt), or else `"adaptive"`. `"answer"` judges only the
            answer, so the status is at best `unverified`.
        budget: The limits for one question; by default `Budget()`.
        instructions: Your application's persona and style. They shape the answer before it is judged, and need a chat
            model.
        answer_style: `"full"` for sentences, or `"short"` for just the name, date or number. A chat model writes its
            sentences. The CPU policy gives a value where one is asked for, and otherwise quotes the source.
        min_confidence: From 0 to 1. An answer whose confidence is lower is withheld, with the status `deferred`.
        calibration: A file from `prostep calibrate`, fitted for this verifier. It replaces the verifier's own
            calibration, and its threshold becomes the default `min_confidence`.
        on_unverified: What a reader gets of an answer that is not verified. `"mark"` starts `Result.text` with
            "Unverified: ", but withholds the answer (status `no_answer`) if it, or a fact that it rests on, was found
            wrong. `"flag"` always gives the answer, and puts the mark in `Result.answer` too. `"defer"` withholds it
            for a person (status `deferred`). `"answer"` gives the best guess with no mark. A withheld answer is kept in
            `Result.draft`.
        notices: Your own sentences, in any language, for what a reader is told before an answer or in its place. The
            keys are `unverified` (the mark), `rejected`, `not_covered`, `no_answer`, `deferred`, `error` and
            `withdrawn`.
        seed: The seed for the strategies that sample steps.
        citations: Whether full answers carry markers such as `[2]`, which stands for `Result.sources[1]`.
        prompts: System prompts to use in place of the built-in ones, under the keys `policy` and `verifier`. Start from
            the `prompts` property, and keep the form of reply that it asks for.
        reranker: The Hub name or folder of the cross-encoder with which the CPU policy chooses the passage to read. The
            verifier keeps the reranker that its manifest names. It is an error with any other kind of policy, and with
            `"one_shot"`.

    Raises:
        InputError: If a setting is invalid, or conflicts with another.
        ModelError: If a local model or an adapter cannot be loaded, or a verifier's service refuses the key.
        UnreachableError: If a verifier's URL does not answer.
        MissingExtraError: If a local model is needed, and the `local` extra is not installed.

    Example:
        ```python
        from prostep import Corpus, OpenAIChat, ProStep

        llm = OpenAIChat("qwen3-8b", base_url="http://localhost:8000/v1")
        engine = ProStep(Corpus("examples/notes"), llm=llm)  # or leave llm out, to run on the CPU
        result = engine.ask("Where was the designer of the Lantern Bridge born?")
        print(result.text, result.status, [passage.title for passage in result.sources])
        ```
    """

    def __init__(
        self,
        retriever: Retrievers | None,
        *,
        llm: ChatModel | None = None,
        policy: Any = None,
        verifier: Any = None,
        strategy: str = "tree",
        checking: Checking = "auto",
        budget: Budget | None = None,
        instructions: str = "",
        answer_style: AnswerStyle = "full",
        min_confidence: float | None = None,
        calibration: str | Path | None = None,
        on_unverified: OnUnverified = "mark",
        notices: Mapping[str, str] | None = None,
        seed: int = 0,
        citations: bool = True,
        prompts: Mapping[str, str] | None = None,
        reranker: str | Path | None = None,
    ) -> None:
        check_choice("strategy", strategy, tuple(STRATEGIES))
        check_choice("checking", checking, get_args(Checking))
        check_choice("answer_style", answer_style, get_args(AnswerStyle))
        check_choice("on_unverified", on_unverified, get_args(OnUnverified))
        if llm is not None and not isinstance(llm, ChatModel):
            raise InputError(f"llm must be a chat model, such as OpenAIChat, not {type(llm).__name__}")
        if budget is not None and not isinstance(budget, Budget):
            raise InputError(f"budget must be a Budget, not {type(budget).__name__}")
        if min_confidence is not None and not (isinstance(min_confidence, int | float) and 0 <= min_confidence <= 1):
            raise InputError(f"min_confidence must be from 0 to 1, not {min_confidence!r}")
        if not isinstance(seed, int) or seed < 0:
            raise InputError(f"seed must be a whole number from 0 up, not {seed!r}")
        if not isinstance(instructions, str):
            raise InputError(f"instructions must be a string, not {type(instructions).__name__}")
        if not isinstance(citations, bool):
            raise InputError(f"citations must be True or False, not {citations!r}")
        if not isinstance(calibration, str | Path | None):
            raise InputError(f"calibration must be a file's path, not {type(calibration).__name__}")
        prompts, notices = _checked_prompts(prompts), checked_notices(notices)
        self._retriever = None if retriever is None else as_retriever(retriever)
        self._in_batch = self._forgives = False

        budget, search = budget or Budget(), STRATEGIES[strategy]
        writer = make_policy(
            policy,
            llm,
            plain=strategy == "one_shot",
            style=answer_style,
            instructions=instructions,
            prompt=prompts.get("policy"),
            reranker=reranker,
        )
        if verifier is None and llm is None:
            verifier = verifier_with(policy)
        judge = make_verifier(verifier, llm, checking, prompts.get("verifier"), paths=True) if search.judged else None
        if min_confidence and judge is None:
            raise InputError(f"min_confidence would defer every answer: {strategy} uses no verifier")
        settings = Settings(budget.depth, checking, overlap=writer.remote, seed=seed)
        self._config = EngineConfig(
            search,
            writer,
            judge,
            settings,
            budget,
            strips_markers=citations and bool(writer.prompt_hash),
            reconsiders=on_unverified != "answer",
        )
        if unused := prompts.keys() - self.prompts.keys():
            raise InputError(f"the {min(unused)} prompt would have no effect: no chat model has that role")
        answer_style = answer_style if writer.prompt_hash or writer.quotes else "short"
        self._cites = citations and answer_style == "full"

        fitted = judge.calibration if judge else None
        if calibration is not None:
            fitted = Calibration.load(Path(calibration))
            if judge is None or fitted.verifier != judge.name:
                used = f"the verifier is {judge.name}" if judge else f"{strategy} uses none"
                raise InputError(f"{calibration} was fitted for the verifier {fitted.verifier}, but {used}")
            min_confidence = fitted.min_confidence if min_confidence is None else min_confidence
        self._abstention = AbstentionRule(fitted, min_confidence, on_unverified, notices, judged=judge is not None)
        self._run = {
            "version": __version__,
            "models": {"policy": writer.name, "verifier": judge.name if judge else None},
            "prompts": {"policy": writer.prompt_hash, "verifier": judge.prompt_hash if judge else None},
            "settings": {
                "strategy": strategy,
                "checking": checking,
                "answer_style": answer_style,
                "budget": asdict(budget),
                "min_confidence": min_confidence,
                "on_unverified": on_unverified,
                "seed": seed,
                **({"reranker": str(reranker)} if reranker else {}),
                **({"notices": dict(notices)} if notices else {}),
            },
            "calibrated": fitted is not None,
        }

    @property
    def run(self) -> dict[str, Any]:
        """A copy of the version, models, prompt hashes and settings that each result records in `Result.run`."""
        return deepcopy(self._run)

    @property
    def prompts(self) -> dict[str, str]:
        """The system prompt of each role that a chat model plays, under the keys `policy` and `verifier`."""
        roles = {"policy": self._config.policy, "verifier": self._config.verifier}
        return {name: role.prompt for name, role in roles.items() if role and role.prompt}

    def ask(
        self,
        question: str,
        *,
        history: Sequence[Message] = (),
        retriever: Retrievers | None = None,
        context: Any = None,
    ) -> Result:
        """Answer one question.

        An exception from one of your own functions is raised as it is. If any of them is async, use `aask`.

        Args:
            question: The question, of at most 8,000 characters.
            history: The conversation before it, oldest first, as `(role, text)` pairs. A role is `system`, `user` or
                `assistant`; `human` and `ai` are understood too.
            retriever: A retriever for this call alone, such as one with a tenant's filter.
            context: Any value. It is passed to each of your functions (retriever, policy or verifier) that has a
                parameter named `context`.

        Returns:
            The result. `text` is what to show a reader, and `status` says whether the answer was verified. Finding no
            answer is a status, not an error.

        Raises:
            InputError: If the question or the history is malformed, there is no retriever, or one of your functions
                returns the wrong type.
            ModelError: If a model refuses the call, as for a wrong key or model name.
            UnreachableError: If the policy's server stayed down and there is no answer.
        """
        *_, result = self.stream(question, history=history, retriever=retriever, context=context)
        assert isinstance(result, Result)
        return result

    async def aask(
        self,
        question: str,
        *,
        history: Sequence[Message] = (),
        retriever: Retrievers | None = None,
        context: Any = None,
    ) -> Result:
        """Answer one question, as `ask` does, without blocking the event loop. Your functions may be async.

        Args:
            question: The question, of at most 8,000 characters.
            history: The conversation before it, oldest first, as `(role, text)` pairs. A role is `system`, `user` or
                `assistant`; `human` and `ai` are understood too.
            retriever: A retriever for this call alone, such as one with a tenant's filter.
            context: Any value. It is passed to each of your functions (retriever, policy or verifier) that has a
                parameter named `context`.

        Returns:
            The result. `text` is what to show a reader, and `status` says whether the answer was verified.

        Raises:
            InputError: If the question or the history is malformed, there is no retriever, or one of your functions
                returns the wrong type.
            ModelError: If a model refuses the call, as for a wrong key or model name.
            UnreachableError: If the policy's server stayed down and there is no answer.
        """
        *_, result = [
            item async for item in self.astream(question, history=history, retriever=retriever, context=context)
        ]
        assert isinstance(result, Result)
        return result

    def stream(
        self,
        question: str,
        *,
        history: Sequence[Message] = (),
        retriever: Retrievers | None = None,
        context: Any = None,
    ) -> Generator[Step | Result, None, None]:
        """Answer one question, and yield its steps as they are judged.

        Rejected steps are yielded too, so never show a step's `answer` as the answer. Closing the generator stops the
        calls.

        Args:
            question: The question, of at most 8,000 characters.
            history: The conversation before it, oldest first, as `(role, text)` pairs. A role is `system`, `user` or
                `assistant`; `human` and `ai` are understood too.
            retriever: A retriever for this call alone, such as one with a tenant's filter.
            context: Any value. It is passed to each of your functions (retriever, policy or verifier) that has a
                parameter named `context`.

        Yields:
            Each `Step` once it has its verdict or will get none, and last the `Result`.

        Raises:
            InputError: If the question or the history is malformed, there is no retriever, or one of your functions
                returns the wrong type.
            ModelError: If a model refuses the call, as for a wrong key or model name.
            UnreachableError: If the policy's server stayed down and there is no answer.

        Example:
            ```python
            for item in engine.stream(question):
                print(item.text if isinstance(item, Result) else (item.search, item.label))
            ```
        """
        run, job = self._begin(question, history, retriever, context)
        # A job that is not alone has its calls on threads, where one that hangs can be left behind.
        with closing(drive([job], CONCURRENCY if self._in_batch else 1)) as progress:
            for _ in progress:
                yield from run.new_steps()
        yield self._outcome(question, job)

    async def astream(
        self,
        question: str,
        *,
        history: Sequence[Message] = (),
        retriever: Retrievers | None = None,
        context: Any = None,
    ) -> AsyncGenerator[Step | Result, None]:
        """Yield a question's steps and its result, as `stream` does, without blocking the event loop.

        Args:
            question: The question, of at most 8,000 characters.
            history: The conversation before it, oldest first, as `(role, text)` pairs. A role is `system`, `user` or
                `assistant`; `human` and `ai` are understood too.
            retriever: A retriever for this call alone, such as one with a tenant's filter.
            context: Any value. It is passed to each of your functions (retriever, policy or verifier) that has a
                parameter named `context`.

        Yields:
            Each `Step` once it has its verdict or will get none, rejected ones too, and last the `Result`.

        Raises:
            InputError: If the question or the history is malformed, there is no retriever, or one of your functions
                returns the wrong type.
            ModelError: If a model refuses the call, as for a wrong key or model name.
            UnreachableError: If the policy's server stayed down and there is no answer.
        """
        run, job = self._begin(question, history, retriever, context)
        async with aclosing(adrive(job)) as progress:
            async for _ in progress:
                for step in run.new_steps():
                    yield step
        yield self._outcome(question, job)

    def stream_answer(
        self,
        question: str,
        *,
        history: Sequence[Message] = (),
        retriever: Retrievers | None = None,
        context: Any = None,
    ) -> Generator[StreamEvent, None, None]:
        """Answer one question, and yield the reader's text sentence by sentence, while a chat model writes it.

        A sentence comes once the verifier has accepted every step before the answer, and the answer up to there. If
        the final text does not continue what was shown, the notice `withdrawn` comes before it. With a chat model as
        the verifier, a strategy other than `"tree"`, `min_confidence` or `on_unverified="defer"`, the text comes as one
        piece at the end. Closing the generator stops the calls.

        Args:
            question: The question, of at most 8,000 characters.
            history: The conversation before it, oldest first, as `(role, text)` pairs. A role is `system`, `user` or
                `assistant`; `human` and `ai` are understood too.
            retriever: A retriever for this call alone, such as one with a tenant's filter.
            context: Any value. It is passed to each of your functions (retriever, policy or verifier) that has a
                parameter named `context`.

        Yields:
            An `AnswerDelta` for each piece of the reader's text, and last the `Result`, whose `text` is those pieces
            joined. Between them come each `Step`, and a `DraftDelta` for the model's tokens. Neither is for the reader.

        Raises:
            InputError: If the question or the history is malformed, there is no retriever, or one of your functions
                returns the wrong type.
            ModelError: If a model refuses the call, as for a wrong key or model name.
            UnreachableError: If the policy's server stayed down and there is no answer.

        Example:
            ```python
            for event in engine.stream_answer(question):
                if isinstance(event, AnswerDelta):
                    print(event.text, end="", flush=True)
            ```
        """
        live = AnswerStream(self._config, self._abstention, cites=self._cites)
        run, job = self._begin(question, history, retriever, context, live)
        with closing(live), closing(drive([job])) as progress:
            for _ in progress:
                yield from live.new_deltas()
                yield from run.new_steps()
        yield from live.ending(job)

    async def astream_answer(
        self,
        question: str,
        *,
        history: Sequence[Message] = (),
        retriever: Retrievers | None = None,
        context: Any = None,
    ) -> AsyncGenerator[StreamEvent, None]:
        """Yield the reader's text sentence by sentence, as `stream_answer` does, without blocking the event loop.

        Args:
            question: The question, of at most 8,000 characters.
            history: The conversation before it, oldest first, as `(role, text)` pairs. A role is `system`, `user` or
                `assistant`; `human` and `ai` are understood too.
            retriever: A retriever for this call alone, such as one with a tenant's filter.
            context: Any value. It is passed to each of your functions (retriever, policy or verifier) that has a
                parameter named `context`.

        Yields:
            Each `Step`, `DraftDelta` and `AnswerDelta`, and last the `Result`. Show only the `AnswerDelta`s.

        Raises:
            InputError: If the question or the history is malformed, there is no retriever, or one of your functions
                returns the wrong type.
            ModelError: If a model refuses the call, as for a wrong key or model name.
            UnreachableError: If the policy's server stayed down and there is no answer.
        """
        live = AnswerStream(self._config, self._abstention, cites=self._cites)
        run, job = self._begin(question, history, retriever, context, live)
        with closing(live):
            async with aclosing(adrive(job)) as progress:
                async for _ in progress:
                    for delta in live.new_deltas():
                        yield delta
                    for step in run.new_steps():
                        yield step
        for last in live.ending(job):
            yield last

    def ask_many(self, questions: Questions, *, concurrency: int = CONCURRENCY, context: Any = None) -> list[Result]:
        """Answer many questions at once. Local models run them in shared batches.

        Each question has its own budget. One that fails gets the status `error`, with the cause in `warnings`, and the
        rest go on.

        Args:
            questions: The questions, each a string or a tuple of the question and its `history`. An iterator is read
                only as fast as they are answered.
            concurrency: How many questions are in flight at once.
            context: Any value. It is passed to each of your functions that has a parameter named `context`.

        Returns:
            One result for each question, in order.

        Raises:
            InputError: If `questions` is a single string, a history is malformed, `concurrency` is under 1, or the
                engine has no retriever.
            ModelError: If a model refuses every call, as for a wrong key or model name.
        """
        results = dict(self.as_completed(questions, concurrency=concurrency, context=context))
        return [results[number] for number in sorted(results)]

    def as_completed(
        self, questions: Questions, *, concurrency: int = CONCURRENCY, context: Any = None
    ) -> Generator[tuple[int, Result], None, None]:
        """Answer many questions, as `ask_many` does, and yield each result as soon as it is ready.

        Args:
            questions: The questions, each a string or a tuple of the question and its `history`. An iterator is read
                only as fast as they are answered.
            concurrency: How many questions are in flight at once.
            context: Any value. It is passed to each of your functions that has a parameter named `context`.

        Yields:
            A question's position in `questions`, from 0, and its result.

        Raises:
            InputError: If `questions` is a single string, a history is malformed, `concurrency` is under 1, or the
                engine has no retriever.
            ModelError: If a model refuses every call, as for a wrong key or model name.
        """
        if isinstance(questions, str) or concurrency < 1:
            raise InputError("a batch needs a list of questions, and a concurrency of at least 1")
        asked: dict[Job, tuple[int, str]] = {}

        def jobs() -> Iterable[Job]:
            for number, item in enumerate(questions):
                question, history = item if isinstance(item, tuple) and len(item) == 2 else (item, ())
                job = self._begin(question, history, None, context)[1]
                asked[job] = number, question
                yield job

        with closing(drive(jobs(), concurrency)) as progress:
            for job in (job for job in progress if job.done):
                number, question = asked.pop(job)
                yield number, self._row(question, job)

    def _begin(
        self, question: str, history: Sequence[Message], retriever: Any, context: Any, live: AnswerStream | None = None
    ) -> tuple[QuestionRun, Job]:
        service = self._retriever if retriever is None else as_retriever(retriever)
        if service is None:
            raise InputError("this engine was built with no retriever, so each call must be given one")
        sources = service.described if isinstance(service, Sources) else ()
        start = Trajectory(question, history=_turns(history), sources=sources)
        run = QuestionRun(live.config if live else self._config, start, service, live.propose if live else None)

        def task() -> Task[Result]:
            check_question(question)
            result = yield from run.answer()
            if self._cites and not self._is_bare_value(run.root.start, result):
                verifier = self._config.verifier
                by_verdict = verifier is not None and verifier.gives_evidence
                result = add_citations(result, by_verdict=by_verdict, shown=live.shown if live else None)
            return replace(self._abstention.apply(result), run=self._stamp())

        return run, Job(task(), run.meter, context)

    def _is_bare_value(self, start: Trajectory, result: Result) -> bool:
        """Return whether the CPU policy gave a value. It takes no marker, however many words it has."""
        if not self._config.policy.quotes or result.answer is None:
            return False
        return not is_quotation(replace(start, steps=result.steps))

    def _outcome(self, question: str, job: Job) -> Result:
        if not self._in_batch or (job.error and not self._forgives):
            result: Result = job.outcome()
            return result
        return self._row(question, job)

    def _row(self, question: str, job: Job) -> Result:
        """Return a finished job's result for a batch, in which one question's failure must not end the others."""
        if job.error is None:
            result: Result = job.result
            # Running out of time with nothing to show says nothing about the corpus, so the question should be retried.
            hung = result.stop_reason == "seconds" and not result.steps
            return replace(result, status="error", notice=self._abstention.notice("error")) if hung else result
        if isinstance(job.error, ModelError) and not isinstance(job.error, PromptError):
            raise job.error  # a wrong key or name would fail every question alike
        return Result(
            str(question),
            "error",
            stop_reason="error",
            warnings=(describe(job.error),),
            cost=job.meter.cost,
            run=self._stamp(),
            notice=self._abstention.notice("error"),
        )

    def _stamp(self) -> dict[str, Any]:
        return {"time": datetime.now(UTC).isoformat(timespec="seconds"), **self.run}


def for_batches(engine: ProStep, *, raises: bool) -> ProStep:
    """Return a copy of an engine for a caller that runs its own batch, one `ask` for each question.

    A question that hangs gets the status `error`. So does one that fails, unless `raises` is set.
    """
    member = copy(engine)
    member._in_batch, member._forgives = True, not raises
    return member


def _checked_prompts(prompts: Any) -> Mapping[str, str]:
    if not isinstance(prompts, Mapping | None):
        raise InputError(f"prompts must be a dict from a role to its system prompt, not {type(prompts).__name__}")
    for role, text in (prompts or {}).items():
        check_choice("a key of prompts", role, ("policy", "verifier"))
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"the {role} prompt must be a string with text in it, not {text!r:.60}")
    return prompts or {}


def check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    """Raise `InputError` unless the setting `name` has one of the allowed values."""
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def check_question(question: Any) -> None:
    """Raise `InputError` unless the question is a string with text in it, and within the length limit."""
    if not isinstance(question, str):
        raise InputError(f"the question must be a string, not {type(question).__name__}")
    if not question.strip():
        raise InputError("the question is empty")
    if len(question) > MAX_QUESTION:
        raise InputError(f"the question has {len(question)} characters, and the limit is {MAX_QUESTION}")


def _turns(history: Any) -> tuple[Message, ...]:
    turns = tuple(history or ())
    if not all(isinstance(turn, tuple | list) and [type(part) for part in turn] == [str, str] for turn in turns):
        raise InputError("history must be a list of (role, text) pairs")
    return tuple((_ROLES.get(role.lower(), role.lower()), text) for role, text in turns)
