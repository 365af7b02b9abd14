"""Check the types of arguments, with errors that name the wrong one."""

from typing import Any

from prostep import InputError


def check(name: str, value: Any, kind: Any, wanted: str) -> None:
    """Raise `InputError` unless the argument `name` is an instance of `kind`, which `wanted` puts in words."""
    if not isinstance(value, kind):
        raise InputError(f"{name} must be {wanted}, not {type(value).__name__}")


def check_each(name: str, values: Any, kind: Any, wanted: str) -> None:
    """Raise `InputError` unless the argument `name` is None, or a list of instances of `kind`."""
    check(name, values, list | tuple | None, "a list")
    for value in values or ():
        check(f"each of {name}", value, kind, wanted)
