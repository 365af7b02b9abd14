"""Multi-hop RAG that judges every step and backs out of the bad ones."""

from prostep.engine.engine import ProStep
from prostep.errors import InputError, MissingExtraError, ModelError, ProStepError, UnreachableError
from prostep.models.chat.openai_chat import OpenAIChat
from prostep.models.chat.openai_completions import ServedPolicy
from prostep.results.result import Result
from prostep.retrieval.corpus import Corpus
from prostep.retrieval.sources import Source
from prostep.schema.budget import Budget, Cost
from prostep.schema.options import Policy, Retriever, Verifier
from prostep.schema.steps import Evidence, Passage, Step, Trajectory, Verdict
from prostep.verifiers.ensemble import Ensemble
from prostep.version import __version__

__all__ = [
    "Budget",
    "Corpus",
    "Cost",
    "Ensemble",
    "Evidence",
    "InputError",
    "MissingExtraError",
    "ModelError",
    "OpenAIChat",
    "Passage",
    "Policy",
    "ProStep",
    "ProStepError",
    "Result",
    "Retriever",
    "ServedPolicy",
    "Source",
    "Step",
    "Trajectory",
    "UnreachableError",
    "Verdict",
    "Verifier",
    "__version__",
]
