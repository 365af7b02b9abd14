"""Multi-hop RAG that judges every step and backs out of the bad ones.

Start with `ProStep`, which answers a question and returns a `Result`. `Corpus` searches a folder of documents, and
`OpenAIChat` connects to any OpenAI-compatible server. The packages `llama_index_prostep` and `langchain_prostep` wrap
the same engine for those frameworks.

The names that are exported here are the public API. Submodules are internal.
"""

from prostep.engine.engine import ProStep
from prostep.errors import InputError, MissingExtraError, ModelError, ProStepError, UnreachableError
from prostep.models.chat.openai_chat import OpenAIChat
from prostep.models.chat.openai_completions import ServedPolicy
from prostep.results.result import Result
from prostep.results.structured import StructuredAnswer
from prostep.retrieval.corpus import Corpus
from prostep.retrieval.sources import Source
from prostep.schema.budget import Budget, Cost
from prostep.schema.deltas import AnswerDelta, DraftDelta
from prostep.schema.options import Policy, Retriever, Verifier
from prostep.schema.steps import Evidence, Passage, Step, Trajectory, Verdict
from prostep.verifiers.ensemble import Ensemble
from prostep.version import __version__

__all__ = [
    "AnswerDelta",
    "Budget",
    "Corpus",
    "Cost",
    "DraftDelta",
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
    "StructuredAnswer",
    "Trajectory",
    "UnreachableError",
    "Verdict",
    "Verifier",
    "__version__",
]
