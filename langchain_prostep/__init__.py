"""prostep for LangChain."""

from prostep.errors import needs_extra

with needs_extra("langchain"):
    from langchain_prostep.runnable import ProStepRunnable

__all__ = ["ProStepRunnable"]
