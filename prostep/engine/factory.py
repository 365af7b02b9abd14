"""From what a user gives as `llm`, `policy` and `verifier` to the objects that do those jobs."""

from pathlib import Path
from typing import Any

from prostep.errors import InputError
from prostep.evidence.reader import Reader
from prostep.models.adapters import Adapter, find_adapter
from prostep.models.chat.base import ChatModel
from prostep.models.chat.openai_completions import OpenAIText, ServedPolicy
from prostep.models.local import registry
from prostep.policies import causal, planner_moves
from prostep.policies.base import FunctionPolicy, StepWriter
from prostep.policies.chat import PromptedPolicy, WordedPolicy
from prostep.policies.one_shot import DirectPolicy
from prostep.policies.planner import PlannedPolicy
from prostep.schema.options import AnswerStyle, Density
from prostep.verifiers import chat
from prostep.verifiers.base import FunctionVerifier, StepJudge
from prostep.verifiers.checks import build
from prostep.verifiers.checks.verifier import TrainedVerifier
from prostep.verifiers.ensemble import Ensemble, EnsembleVerifier


def make_policy(
    policy: Any, llm: ChatModel | None, *, plain: bool, style: AnswerStyle, instructions: str, prompt: str | None = None
) -> StepWriter:
    """`plain` asks for the baseline, which uses no adapter."""
    if policy is None and llm is not None:
        policy, llm = llm, None
    if isinstance(policy, ChatModel) and llm is None:
        return PromptedPolicy(policy, style, instructions, prompt)
    if instructions and llm is None:
        raise InputError("instructions need an llm: without one, answers are short quotes from the passages")
    writer: StepWriter
    if policy is None or isinstance(policy, str | Path):
        writer = _in_process(find_policy(policy or "cpu"), plain=plain)
    elif isinstance(policy, ServedPolicy):
        form = causal.TextForm.of(find_adapter(policy.adapter, "policy", causal.STEP_FORMAT))
        writer = causal.CausalPolicy(OpenAIText(policy), form, remote=True)
    elif isinstance(policy, ChatModel):
        writer = PromptedPolicy(policy, "short", prompt=prompt)
    elif callable(policy):
        writer = FunctionPolicy(policy)
    else:
        raise InputError(f"policy must be a chat model, a function, 'cpu' or an adapter, not {type(policy).__name__}")
    return WordedPolicy(writer, PromptedPolicy(llm, style, instructions, prompt)) if llm else writer


def find_policy(name: str | Path) -> Adapter:
    return find_adapter(name, "policy", planner_moves.STEP_FORMAT, causal.STEP_FORMAT)


def _in_process(adapter: Adapter, *, plain: bool) -> StepWriter:
    if adapter.is_causal:
        return causal.CausalPolicy(registry.causal(adapter), causal.TextForm.of(adapter), remote=False)
    base = registry.t5(base=adapter.base)
    return DirectPolicy(base) if plain else PlannedPolicy(registry.t5(adapter), Reader(base, registry.ranker()))


def make_verifier(
    verifier: Any, llm: ChatModel | None = None, density: Density = "every", prompt: str | None = None
) -> StepJudge:
    if verifier is None:
        verifier = llm or "cpu"
    if isinstance(verifier, list | tuple):
        verifier = Ensemble(verifier)
    if isinstance(verifier, Ensemble):
        return EnsembleVerifier(verifier, [make_verifier(member, llm, density, prompt) for member in verifier.members])
    if isinstance(verifier, ChatModel):
        return chat.PromptedVerifier(verifier, density, prompt)
    if isinstance(verifier, str) and verifier.lower().startswith(("http://", "https://")):
        from prostep.verifiers.remote import RemoteVerifier  # slow to import

        return RemoteVerifier(verifier, density)
    if isinstance(verifier, str | Path):
        adapter = find_adapter(verifier, "verifier", build.STEP_FORMAT, chat.STEP_FORMAT)
        if adapter.is_causal:
            return chat.PromptedVerifier(registry.causal(adapter), density, prompt)
        return TrainedVerifier(
            adapter, registry.t5(adapter), Reader(registry.t5(base=adapter.base), registry.ranker()), density
        )
    if callable(verifier):
        return FunctionVerifier(verifier)
    raise InputError(
        "verifier must be a chat model, a function, 'cpu', an adapter, a URL or an Ensemble, "
        f"not {type(verifier).__name__}"
    )
