"""LlamaIndex's default async methods run sync code on the event loop, so it matters whether a part has its own."""

from inspect import getattr_static


def inherits(part: object, base: type, method: str) -> bool:
    """Whether `part` has that method as `base` wrote it."""
    # Instrumentation wraps a method anew at each ordinary lookup, so two of those are never the same object.
    return getattr_static(part, method) is getattr_static(base, method)
