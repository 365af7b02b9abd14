"""The parts of `with_structured_output`: the kinds of schema that LangChain takes, and the forms of its output."""

from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for
from langchain_core.exceptions import OutputParserException
from langchain_core.utils.function_calling import convert_to_json_schema
from langchain_core.utils.json_schema import dereference_refs
from referencing import Registry
from typing_extensions import get_type_hints, is_typeddict

from prostep import InputError, ProStepError
from prostep.schema.output import Fault, FieldPath, InvalidValue, OutputSchema

VALUE_KEY = "parsed"


class StructuredOutputError(ProStepError, OutputParserException):
    """A chain from `with_structured_output` has no value to give. It is also an `OutputParserException`.

    Args:
        message: Why there is no value.
        output: What the plain chain returns, which is kept as `output`. Its `answer` is the text to show a reader, and
            `output["prostep"]["structured"]["unsupported"]` names the fields that were not accepted.
    """

    def __init__(self, message: str, output: dict[str, Any] | None = None) -> None:
        super().__init__(ValueError(message))  # to a string, LangChain would add a link about parsing
        self.output = output or {}


def output_schema(schema: Any) -> OutputSchema:
    """Return a pydantic class, a `TypedDict`, a JSON schema or a tool's schema as the core's."""
    if not isinstance(schema, dict) and not is_typeddict(schema):
        return OutputSchema.of_model(schema, "a schema that is not a dict or a TypedDict")
    try:
        json_schema = schema if isinstance(schema, dict) and "properties" in schema else convert_to_json_schema(schema)
        kind = validator_for(json_schema, default=Draft202012Validator)
        kind.check_schema(json_schema)
        dereference_refs(json_schema)  # raises for a reference that leads nowhere, or out of the schema
    except (KeyError, ValueError, SchemaError) as error:
        raise InputError(f"the schema cannot be used: {str(error).splitlines()[0]}") from error
    if not json_schema.get("properties"):
        raise InputError("the schema must be that of an object with named properties")
    validator = kind(json_schema, registry=Registry())  # the default one would fetch URLs

    def parse(data: dict[str, Any]) -> dict[str, Any]:
        faults = [fault for error in validator.iter_errors(data) for fault in _faults(error)]
        if is_typeddict(schema):  # LangChain's schema of one does not say which keys take None
            faults = [fault for fault in faults if not (fault.is_null and _takes_none(schema, fault.path))]
        if faults:
            raise InvalidValue(faults)
        return data

    return OutputSchema(json_schema, parse)


def with_raw(output: dict[str, Any]) -> dict[str, Any]:
    """Return a chain's output in the form that `include_raw=True` asks for."""
    raw = {key: item for key, item in output.items() if key != VALUE_KEY}
    reason = raw["prostep"]["structured"]["reason"]
    error = StructuredOutputError(f"there is no structured answer: {reason}", raw) if reason else None
    return {"raw": raw, "parsed": output[VALUE_KEY], "parsing_error": error}


def value_only(output: dict[str, Any]) -> Any:
    """Return the value in a chain's output, or raise `StructuredOutputError`."""
    parts = with_raw(output)
    if parts["parsing_error"]:
        raise parts["parsing_error"]
    return parts["parsed"]


def _faults(error: Any) -> Iterator[Fault]:
    """Yield the rules that were broken. The error's own message quotes the value, which nothing has judged."""
    path = tuple(error.absolute_path)
    if error.validator == "required":
        missing = (key for key in error.validator_value if key not in error.instance)
        yield from (Fault((*path, key), "it is required", is_null=False) for key in missing)
    else:
        yield Fault(path, f"it must meet {error.validator}={error.validator_value!r}", error.instance is None)


def _takes_none(hint: Any, path: FieldPath) -> bool:
    """Return whether a type allows None at a place inside it."""
    members = get_args(hint)
    if get_origin(hint) in (Union, UnionType):
        return any(_takes_none(member, path) for member in members)
    if not path:
        return hint in (NoneType, Any)
    if is_typeddict(hint):
        return _takes_none(get_type_hints(hint).get(str(path[0])), path[1:])
    return bool(members) and _takes_none(members[-1], path[1:])  # a list's items, or a dict's values
