"""The parts of `with_structured_output`: the kinds of schema that LangChain takes, and the forms of its output."""

from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for
from langchain_core.exceptions import OutputParserException
from langchain_core.utils.function_calling import convert_to_json_schema
from langchain_core.utils.json_schema import dereference_refs
from referencing import Registry
from typing_extensions import is_typeddict

from prostep import InputError, ProStepError
from prostep.schema.output import Fault, InvalidValue, OutputSchema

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
    any_may_be_null = is_typeddict(schema)  # LangChain's schema of one does not say which keys take None

    def parse(data: dict[str, Any]) -> dict[str, Any]:
        errors = validator.iter_errors(data)
        faults = [Fault(tuple(error.absolute_path), _fault(error), error.instance is None) for error in errors]
        if faults := [fault for fault in faults if not (fault.is_null and any_may_be_null)]:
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


def _fault(error: Any) -> str:
    """Return the rule that was broken. The error's own message quotes the value, which nothing has judged."""
    return f"it must meet {error.validator}={error.validator_value!r}"
