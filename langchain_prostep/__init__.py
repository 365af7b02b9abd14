"""prostep for LangChain.

`ProStepRunnable` answers multi-hop questions from your retriever and judges every step, and `ProStepTool` gives that to
an agent. `StepVerifierCompressor`, `StepVerifierRunnable` and `StepVerifierMiddleware` put the verifier to work on your
own retriever or agent.
"""

from typing import TYPE_CHECKING, Any

from prostep.errors import needs_extra

with needs_extra("langchain"):
    from langchain_prostep.compressor import StepVerifierCompressor
    from langchain_prostep.judge import StepVerifierRunnable
    from langchain_prostep.runnable import ProStepRunnable
    from langchain_prostep.structured import StructuredOutputError
    from langchain_prostep.tool import ProStepTool

if TYPE_CHECKING:
    from langchain_prostep.middleware import StepVerifierMiddleware

__all__ = [
    "ProStepRunnable",
    "ProStepTool",
    "StepVerifierCompressor",
    "StepVerifierMiddleware",
    "StepVerifierRunnable",
    "StructuredOutputError",
]


def __getattr__(name: str) -> Any:
    """Import the middleware on first use. It alone needs `langchain` and LangGraph, and not just `langchain-core`."""
    if name != "StepVerifierMiddleware":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needs_extra("langchain"):
        from langchain_prostep.middleware import StepVerifierMiddleware
    return StepVerifierMiddleware
