"""From what a user gives as `llm`, `policy` and `verifier` to the objects that do those jobs."""

from pathlib import Path
from typing import Any

from prostep.adapters import find_adapter
from prostep.errors import InputError
from prostep.models import shelf
from prostep.models.chat import ChatModel
from prostep.policies import plan
from prostep.policies.base import FunctionPolicy, StepWriter
from prostep.policies.direct import DirectPolicy
from prostep.policies.planned import PlannedPolicy
from prostep.policies.prompted import AnswerStyle, PromptedPolicy, WordedPolicy
from prostep.reading import Reader
from prostep.search.requests import Density
from prostep.verifiers import checks, prompted
from prostep.verifiers.base import FunctionVerifier, StepJudge
from prostep.verifiers.ensemble import Ensemble, EnsembleVerifier
from prostep.verifiers.trained import TrainedVerifier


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
        adapter = find_adapter(policy or "cpu", "policy", plan.STEP_FORMAT)
        base = shelf.t5(base=adapter.base)
        writer = DirectPolicy(base) if plain else PlannedPolicy(shelf.t5(adapter), Reader(base, shelf.ranker()))
    elif isinstance(policy, ChatModel):
        writer = PromptedPolicy(policy, "short", prompt=prompt)
    elif callable(policy):
        writer = FunctionPolicy(policy)
    else:
        raise InputError(f"policy must be a chat model, a function, 'cpu' or an adapter, not {type(policy).__name__}")
    return WordedPolicy(writer, PromptedPolicy(llm, style, instructions, prompt)) if llm else writer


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
        return prompted.PromptedVerifier(verifier, density, prompt)
    if isinstance(verifier, str) and verifier.lower().startswith(("http://", "https://")):
        from prostep.serve.client import RemoteVerifier  # slow to import

        return RemoteVerifier(verifier, density)
    if isinstance(verifier, str | Path):
        adapter = find_adapter(verifier, "verifier", checks.STEP_FORMAT, prompted.STEP_FORMAT)
        if adapter.manifest["step_format"] == prompted.STEP_FORMAT:
            return prompted.PromptedVerifier(shelf.causal(adapter), density)
        return TrainedVerifier(adapter, shelf.t5(adapter), Reader(shelf.t5(base=adapter.base), shelf.ranker()), density)
    if callable(verifier):
        return FunctionVerifier(verifier)
    raise InputError(
        "verifier must be a chat model, a function, 'cpu', an adapter, a URL or an Ensemble, "
        f"not {type(verifier).__name__}"
    )
