"""prostep for LlamaIndex."""

from prostep.errors import needs_extra

with needs_extra("llama-index"):
    from llama_index_prostep.postprocessor import StepVerifierPostprocessor
    from llama_index_prostep.query_engine import ProStepQueryEngine

__all__ = ["ProStepQueryEngine", "StepVerifierPostprocessor"]
