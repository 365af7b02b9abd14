"""Tell whether a part has its own async method, since LlamaIndex's defaults run sync code on the event loop."""

from inspect import getattr_static


def inherits(part: object, base: type, method: str) -> bool:
    """Return whether `part` has a method as `base` defines it, and does not override it."""
    # Instrumentation wraps a method anew at each ordinary lookup, so two of those are never the same object.
    return getattr_static(part, method) is getattr_static(base, method)
