"""Build the policy and the verifier from what a user gives as `llm`, `policy` and `verifier`."""

from pathlib import Path
from typing import Any

from prostep.errors import InputError
from prostep.evidence.reader import Reader
from prostep.models.adapters import Adapter, find_adapter, find_folder, is_cross_encoder
from prostep.models.chat.base import ChatModel
from prostep.models.chat.openai_completions import OpenAIText, ServedPolicy
from prostep.models.local import registry
from prostep.policies import causal, planner_moves
from prostep.policies.base import BasePolicy, FunctionPolicy
from prostep.policies.chat import ChatPolicy, RephrasingPolicy
from prostep.policies.one_shot import OneShotPolicy
from prostep.policies.planner import PlannerPolicy
from prostep.policies.quoting import QuotingPolicy
from prostep.schema.options import AnswerStyle, Checking
from prostep.verifiers import chat
from prostep.verifiers.base import BaseVerifier, FunctionVerifier
from prostep.verifiers.checks import loading
from prostep.verifiers.checks.manifest import STEP_FORMATS
from prostep.verifiers.ensemble import CascadeVerifier, Ensemble, EnsembleVerifier
from prostep.verifiers.paths import PathVerifier

_UNUSED_RERANKER = "reranker would have no effect: only the CPU policy's planned searches use one"


def make_policy(
    policy: Any,
    llm: ChatModel | None,
    *,
    plain: bool,
    style: AnswerStyle,
    instructions: str,
    prompt: str | None = None,
    reranker: str | Path | None = None,
) -> BasePolicy:
    """Return the policy for what a user gave. `plain` asks for the one-shot baseline, which uses no adapter."""
    if not isinstance(reranker, str | Path | None):
        raise InputError(f"reranker must be a cross-encoder's name or folder, not {type(reranker).__name__}")
    if reranker and (plain or not isinstance(policy, str | Path if llm else str | Path | None)):
        raise InputError(_UNUSED_RERANKER)
    if policy is None and llm is not None:
        policy, llm = llm, None
    if isinstance(policy, ChatModel) and llm is None:
        return ChatPolicy(policy, style, instructions, prompt)
    if instructions and llm is None:
        raise InputError("instructions need an llm: without one, answers are quoted from the passages")
    writer: BasePolicy
    if policy is None or isinstance(policy, str | Path):
        quotes = style == "full" and llm is None
        writer = _in_process(find_policy(policy or "cpu"), reranker, plain=plain, quotes=quotes)
        if isinstance(writer, PlannerPolicy) and writer.quotes:
            return QuotingPolicy(writer)
    elif isinstance(policy, ServedPolicy):
        form = causal.TextForm.of(find_adapter(policy.adapter, "policy", causal.STEP_FORMAT))
        writer = causal.CausalPolicy(OpenAIText(policy), form, remote=True)
    elif isinstance(policy, ChatModel):
        writer = ChatPolicy(policy, "short", prompt=prompt)
    elif callable(policy):
        writer = FunctionPolicy(policy)
    else:
        raise InputError(f"policy must be a chat model, a function, 'cpu' or an adapter, not {type(policy).__name__}")
    return RephrasingPolicy(writer, ChatPolicy(llm, style, instructions, prompt)) if llm else writer


def find_policy(name: str | Path) -> Adapter:
    """Return the policy adapter that `"cpu"`, a folder or `hf:OWNER/NAME` names."""
    return find_adapter(name, "policy", planner_moves.STEP_FORMAT, causal.STEP_FORMAT)


def _in_process(adapter: Adapter, reranker: str | Path | None, *, plain: bool, quotes: bool) -> BasePolicy:
    if adapter.is_causal:
        if reranker:
            raise InputError(_UNUSED_RERANKER)
        return causal.CausalPolicy(registry.causal(adapter), causal.TextForm.of(adapter), remote=False)
    if plain:
        return OneShotPolicy(registry.t5(base=adapter.base))
    return PlannerPolicy(registry.t5(adapter), reader_of(adapter, reranker), quotes=quotes)


def reader_of(policy: Adapter, reranker: str | Path | None = None) -> Reader:
    """Return the models with which a T5 policy chooses and reads a passage. `reranker` replaces its own."""
    model = registry.t5(policy.parts.get("reader"), policy.base)
    return Reader(model, registry.ranker(reranker or policy.parts.get("reranker")))


def verifier_with(policy: Any) -> Path | None:
    """Return the verifier that a policy's folder holds, if it has one. `prostep-train run` puts it there."""
    name = policy.adapter if isinstance(policy, ServedPolicy) else policy
    folder = find_folder(name, "policy") / "verifier" if isinstance(name, str | Path) else None
    return folder if folder and folder.is_dir() else None


def make_verifier(
    verifier: Any,
    llm: ChatModel | None = None,
    checking: Checking = "every",
    prompt: str | None = None,
    *,
    paths: bool = False,
) -> BaseVerifier:
    """Return the verifier for anything that `ProStep` takes as `verifier`. None means `llm`, or else `"cpu"`.

    `paths` says that the caller can wait for a path to end. A chat model then judges it in one call, if `checking` is
    `"path"`, or is `"auto"` with the built-in prompt: a user's own prompt was written for one step.
    """
    if verifier is None:
        verifier = llm or "cpu"
    if isinstance(verifier, BaseVerifier):
        return verifier
    if isinstance(verifier, list | tuple):
        verifier = Ensemble(verifier)
    if isinstance(verifier, Ensemble):
        members = [make_verifier(member, llm, checking, prompt, paths=paths) for member in verifier.members]
        return (CascadeVerifier if verifier.combine == "cascade" else EnsembleVerifier)(verifier, members)
    if isinstance(verifier, ChatModel):
        if paths and (checking == "path" or (checking == "auto" and prompt in (None, chat.SYSTEM))):
            return PathVerifier(verifier, prompt)
        return chat.ChatVerifier(verifier, checking, prompt)
    if isinstance(verifier, str) and verifier.lower().startswith(("http://", "https://")):
        from prostep.verifiers.remote import RemoteVerifier  # slow to import

        return RemoteVerifier(verifier, checking)
    if verifier == loading.LARGE:
        return loading.large(checking)
    if isinstance(verifier, str | Path):
        if is_cross_encoder(find_folder(verifier, "verifier")):
            return loading.from_cross_encoder(str(verifier).removeprefix("hf:"), checking)
        adapter = find_adapter(verifier, "verifier", *STEP_FORMATS, chat.STEP_FORMAT)
        if adapter.is_causal:
            return chat.ChatVerifier(registry.causal(adapter), checking, prompt or chat.ADAPTER_SYSTEM)
        return loading.from_adapter(adapter, checking)
    if callable(verifier):
        return FunctionVerifier(verifier)
    raise InputError(
        "verifier must be a chat model, a function, 'cpu', 'cpu-large', an adapter, a URL or an Ensemble, "
        f"not {type(verifier).__name__}"
    )
