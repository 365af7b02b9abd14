"""prostep for LlamaIndex.

`ProStepQueryEngine` and `ProStepChatEngine` answer multi-hop questions from your retriever, and judge every step.
`StepVerifierPostprocessor` and `StepVerifierEvaluator` put the verifier to work in any other engine.
"""

from prostep.errors import needs_extra

with needs_extra("llama-index"):
    from llama_index_prostep.chat_engine import ProStepChatEngine
    from llama_index_prostep.evaluator import StepVerifierEvaluator
    from llama_index_prostep.postprocessor import StepVerifierPostprocessor
    from llama_index_prostep.query_engine import ProStepQueryEngine, StepEvent
    from llama_index_prostep.streaming import DraftEvent

__all__ = [
    "DraftEvent",
    "ProStepChatEngine",
    "ProStepQueryEngine",
    "StepEvent",
    "StepVerifierEvaluator",
    "StepVerifierPostprocessor",
]
