"""Errors that name a wrong argument."""

from typing import Any

from prostep import InputError


def check(name: str, value: Any, kind: Any, wanted: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"{name} must be {wanted}, not {type(value).__name__}")


def check_each(name: str, values: Any, kind: Any, wanted: str) -> None:
    """For an optional list."""
    check(name, values, list | tuple | None, "a list")
    for value in values or ():
        check(f"each of {name}", value, kind, wanted)
