"""LangChain's wrappers that vary a chain by call, without the `with_structured_output` that they would forward.

They would call it on the chain inside. Its Runnable would then ignore what a call selects, such as a tenant's
retriever, and search with the default one.
"""

from typing import Any, NoReturn

from langchain_core.runnables.configurable import RunnableConfigurableAlternatives, RunnableConfigurableFields
from langchain_core.runnables.utils import Input, Output

from prostep import InputError


class _TextOnly:
    def with_structured_output(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise InputError(
            "with_structured_output would lose what configurable_fields or configurable_alternatives selects: "
            "call it on the ProStepRunnable itself, and give a request's retriever under its retriever_key"
        )


class ConfigurableFields(_TextOnly, RunnableConfigurableFields[Input, Output]):
    """What `ProStepRunnable.configurable_fields` returns."""


class ConfigurableAlternatives(_TextOnly, RunnableConfigurableAlternatives[Input, Output]):
    """What `ProStepRunnable.configurable_alternatives` returns."""
