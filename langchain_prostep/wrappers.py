"""Reach the chat model inside what `bind`, `with_retry`, `with_fallbacks` and `configurable_fields` return."""

from collections.abc import Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable, RunnableParallel, RunnableSequence, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.configurable import DynamicRunnable


def unwrapped(runnable: Runnable[Any, Any]) -> list[Runnable[Any, Any]]:
    """Return the Runnables inside the wrappers that may answer a call, the first choice first."""
    if isinstance(runnable, RunnableBindingBase):
        return unwrapped(runnable.bound)
    if isinstance(runnable, DynamicRunnable):
        return unwrapped(runnable.default)
    if isinstance(runnable, RunnableWithFallbacks):
        return [inner for choice in runnable.runnables for inner in unwrapped(choice)]
    return [runnable]


def has_structured_output(runnable: Runnable[Any, Any]) -> bool:
    """Return whether a Runnable is what `with_structured_output` returns: a marked model, and then a parser."""
    if not isinstance(runnable, RunnableSequence) or runnable.middle:
        return False
    first = runnable.first
    model = first.steps__.get("raw") if isinstance(first, RunnableParallel) else first  # with `include_raw`
    return isinstance(model, RunnableBindingBase) and "ls_structured_output_format" in model.kwargs


def with_options(runnable: Runnable[Any, Any], options: Mapping[str, Any]) -> Runnable[Any, Any]:
    """Return a copy of a model with those options set that it has a field for.

    Fields are the one thing that providers declare: a call's keywords go to their clients unchecked. A model with
    fallbacks is left as it is, since one that refused an option would be passed over on every call, unnoticed.
    """
    if isinstance(runnable, RunnableBindingBase):
        return runnable.model_copy(update={"bound": with_options(runnable.bound, options)})
    if not isinstance(runnable, BaseChatModel):
        return runnable
    update = {
        name: options[option]
        for name, field in type(runnable).model_fields.items()
        for option in (field.alias or name, name)
        if option in options
    }
    if not update:
        return runnable
    # Under `astream_events` a model streams by itself, which would put out drafts that nobody has judged.
    if not getattr(runnable, "streaming", False):
        update.setdefault("disable_streaming", True)
    return runnable.model_copy(update=update)
