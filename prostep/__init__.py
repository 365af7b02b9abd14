"""Multi-hop RAG that judges every step and backs out of the bad ones."""

from prostep.budget import Budget, Cost
from prostep.corpus.index import Corpus
from prostep.engine import ProStep
from prostep.errors import InputError, MissingExtraError, ModelError, ProStepError, UnreachableError
from prostep.functions import Policy, Retriever, Verifier
from prostep.models.openai_chat import OpenAIChat
from prostep.models.openai_text import ServedPolicy
from prostep.results import Result
from prostep.sources import Source
from prostep.steps import Evidence, Passage, Step, Trajectory, Verdict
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
