"""prostep for LangChain."""

from typing import TYPE_CHECKING, Any

from prostep.errors import needs_extra

with needs_extra("langchain"):
    from langchain_prostep.compressor import StepVerifierCompressor
    from langchain_prostep.judge import StepVerifierRunnable
    from langchain_prostep.runnable import ProStepRunnable
    from langchain_prostep.tool import ProStepTool

if TYPE_CHECKING:
    from langchain_prostep.middleware import StepVerifierMiddleware

__all__ = ["ProStepRunnable", "ProStepTool", "StepVerifierCompressor", "StepVerifierMiddleware", "StepVerifierRunnable"]


def __getattr__(name: str) -> Any:
    """The middleware alone needs `langchain` and LangGraph; the rest runs on `langchain-core`."""
    if name != "StepVerifierMiddleware":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needs_extra("langchain"):
        from langchain_prostep.middleware import StepVerifierMiddleware
    return StepVerifierMiddleware
