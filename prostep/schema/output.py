"""The shape that an application wants its answers in."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, PydanticUserError, RootModel, ValidationError

from prostep.errors import InputError

FieldPath = tuple[str | int, ...]
"""The keys and list positions that lead to a field."""


def field_name(path: FieldPath) -> str:
    """Return a path as it is written in code, such as `firms[0].founder`."""
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).removeprefix(".")


@dataclass(frozen=True)
class Fault:
    """One way in which JSON does not fit a schema."""

    path: FieldPath
    message: str
    is_null: bool
    """Whether the field is null, and may not be."""


class InvalidValue(Exception):
    """JSON does not fit a schema."""

    def __init__(self, faults: Sequence[Fault]) -> None:
        super().__init__(f"{field_name(faults[0].path) or 'the object'}: {faults[0].message:.200}")
        self.faults = faults


@dataclass(frozen=True)
class OutputSchema:
    """A JSON schema to show a model, and the function that makes the application's value of what the model writes."""

    json_schema: Mapping[str, Any]
    parse: Callable[[dict[str, Any]], Any]
    """It raises `InvalidValue`."""

    @classmethod
    def of_model(cls, model: Any, keyword: str) -> Self:
        """Return the schema of a pydantic class, or raise an `InputError` that names the `keyword` which held it."""
        if not isinstance(model, type) or not issubclass(model, BaseModel):
            raise InputError(f"{keyword} must be a subclass of pydantic's BaseModel, not {model!r:.60}")
        if issubclass(model, RootModel) or not model.model_fields:
            raise InputError(f"{keyword} must have named fields, and {model.__name__} has none")
        try:
            json_schema = model.model_json_schema()
        except PydanticUserError as error:
            raise InputError(f"{keyword} has no JSON schema: {error.message.splitlines()[0]}") from error

        def parse(data: dict[str, Any]) -> BaseModel:
            try:
                return model.model_validate_json(json.dumps(data))  # a strict class reads dates only from JSON
            except ValidationError as invalid:
                raise InvalidValue([_fault(error, data) for error in invalid.errors()]) from None

        return cls(json_schema, parse)


def _fault(error: Mapping[str, Any], data: Any) -> Fault:
    """Return one of pydantic's errors. Its place also names each union's member, which is no key."""
    path: FieldPath = ()
    for key in error["loc"]:
        if (isinstance(data, dict) and key in data) or (isinstance(data, list) and key in range(len(data))):
            path, data = (*path, key), data[key]
    if error["type"] == "missing":
        path = (*path, error["loc"][-1])
    return Fault(path, error["msg"], error["input"] is None)
