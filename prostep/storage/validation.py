"""Validate stored data with pydantic, and report its first fault in one line."""

from collections.abc import Hashable
from functools import cache
from typing import Annotated, Any, TypeVar, cast

from pydantic import BeforeValidator, Field, StrictFloat, TypeAdapter, ValidationError

from prostep.errors import InputError, ProStepError

T = TypeVar("T")

Number = Annotated[StrictFloat, BeforeValidator(lambda value: int(value) if isinstance(value, bool) else value)]
"""A JSON number, or true or false, which a person may write for a score. Text such as "1" is refused."""
Probability = Annotated[Number, Field(ge=0, le=1)]


def validated(kind: type[T], data: Any, place: str, error: type[ProStepError] = InputError) -> T:
    """Return `data` as a `kind`, without the fields that `kind` does not know.

    Raises:
        InputError: Or `error`, if a field is missing or wrong. The message names `place`, the field and the cause.
    """
    try:
        value: T = _adapter(cast(Hashable, kind)).validate_python(data, from_attributes=True)
    except ValidationError as invalid:
        fault = invalid.errors()[0]
        cause = "is missing" if fault["type"] == "missing" else f"is {fault['input']!r:.60}. {fault['msg']}"
        raise error(f"{place}: '{'.'.join(map(str, fault['loc']))}' {cause}") from invalid
    return value


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    """Return a type's validator. It is built at first use, so that importing prostep does not pay for it."""
    return TypeAdapter(kind)
