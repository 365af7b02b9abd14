"""Split a structured value into its fields, each as a question and an answer that any verifier can judge."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from enum import Enum
from functools import reduce
from typing import Any

from pydantic import BaseModel, RootModel

from prostep.evidence.answer_kinds import with_kind
from prostep.evidence.follow_ups import leans_on_history, standalone
from prostep.schema.output import FieldPath
from prostep.schema.steps import Step, Trajectory
from prostep.text.sentences import excerpt

_GIVEN_FIELDS = 4
"""How many earlier fields a question names, to say which thing it asks about."""
_GIVEN_CHARACTERS = 80
_OUTLINE_DEPTH = 3
_TURN_CHARACTERS = 300


@dataclass(frozen=True)
class FieldValue:
    """One string, number, date, choice or truth value inside a structured value."""

    path: FieldPath
    label: str
    """The field in words, such as "the name of one of the firms"."""
    text: str
    is_yes_no: bool = False

    def bears_on(self, other: "FieldValue") -> bool:
        """Return whether the other field is in every list item that this one is in."""
        inside = max((n for n, key in enumerate(self.path, 1) if isinstance(key, int)), default=0)
        return self.path[:inside] == other.path[:inside]


@dataclass(frozen=True)
class _Schema:
    """The alternatives that a JSON schema allows at one place."""

    root: Mapping[str, Any]
    nodes: Sequence[Any]

    def get(self, keyword: str) -> list[Any]:
        """Return a keyword's values, with references and unions followed."""
        found: list[Any] = []
        pending, seen = list(self.nodes), set[int]()
        while pending:
            if isinstance(node := pending.pop(0), Mapping) and id(node) not in seen:
                seen.add(id(node))
                found += [node[keyword]] if keyword in node else []
                pending += [part for union in ("anyOf", "oneOf", "allOf") for part in node.get(union, ())]
                if "$ref" in node:
                    pending.append(reduce(_member, node["$ref"].split("/")[1:], self.root))
        return found

    def declares(self, name: str) -> bool:
        return any(name in properties for properties in self.get("properties"))

    def field(self, name: str) -> "_Schema":
        declared = [properties[name] for properties in self.get("properties") if name in properties]
        return replace(self, nodes=declared or self.get("additionalProperties"))

    def item(self, position: int) -> "_Schema":
        fixed = [items[position] for items in self.get("prefixItems") if position < len(items)]
        return replace(self, nodes=fixed or self.get("items"))

    def titled(self, name: str) -> str:
        """Return a field's name in words, with its description."""
        words = " ".join(name.replace("_", " ").split())
        return next((f"{words} ({' '.join(text.split())})" for text in self.get("description")), words)


def outline(json_schema: Mapping[str, Any]) -> list[str]:
    """Return a schema's fields as the lines of a nested list."""

    def lines(schema: _Schema, depth: int) -> Iterator[str]:
        holder = replace(schema, nodes=[*schema.nodes, *schema.get("items")])
        names = dict.fromkeys(name for properties in holder.get("properties") for name in properties)
        for name in names if depth < _OUTLINE_DEPTH else ():
            yield f"{'  ' * depth}- {holder.field(name).titled(name)}"
            yield from lines(holder.field(name), depth + 1)

    return list(lines(_Schema(json_schema, [json_schema]), 0))


def fields_in(value: Any, json_schema: Mapping[str, Any]) -> list[FieldValue]:
    """Return every field that states something. None, a blank string and an empty list do not.

    The value is read as the application gets it, so defaults count, and so do fields that a dump would leave out.
    """
    return list(_walk(value, _Schema(json_schema, [json_schema]), (), ""))


def as_answer(field: FieldValue, earlier: Sequence[FieldValue], path: Trajectory) -> Trajectory:
    """Return the path with a field in its answer's place, and that field's question in place of its own."""
    searches = standalone(path.before)
    asked = replace(searches, question=question_for(field, earlier, searches.question))
    if leans_on_history(asked):
        # A check verifier would judge such a question as its last search, which does not say what the field is.
        turns = (f"{role}: {excerpt(text, path.question, _TURN_CHARACTERS)}" for role, text in asked.history[-2:])
        asked = replace(asked, question=f"{asked.question} (Asked after: {' '.join(turns)})", history=())
    return with_kind(asked.then(Step(answer=field.text)))


def question_for(field: FieldValue, earlier: Sequence[FieldValue], question: str) -> str:
    """Return the question that a field answers.

    It names the fields before it, since a name and a year may each stand in the passages and not belong together.
    """
    related = [other for other in earlier if other.bears_on(field) and len(other.text) <= _GIVEN_CHARACTERS]
    nearest = sorted(related, key=lambda other: -_shared(other.path, field.path))[:_GIVEN_FIELDS]
    given = " and ".join(f"{other.label} is {json.dumps(other.text, ensure_ascii=False)}" for other in nearest)
    asked = f"Is {field.label} true" if field.is_yes_no else f"What is {field.label}"
    return f"{asked}{f', where {given}' if given else ''}? Give only that detail of the answer to: {question}"


def _walk(value: Any, schema: _Schema, path: FieldPath, label: str) -> Iterator[FieldValue]:
    owner = f" of {label}" if label else ""
    if isinstance(value, BaseModel):  # its own class settles which member of a union it is
        own = value.model_json_schema(by_alias=False)
        members = value.root if isinstance(value, RootModel) else dict(iter(value))
        declared = {"properties": dict.fromkeys(type(value).model_fields, True)}  # the JSON schema may skip some
        yield from _walk(members, _Schema(own, [own, declared]), path, label)
    elif is_dataclass(value):
        yield from _walk({item.name: getattr(value, item.name) for item in fields(value)}, schema, path, label)
    elif isinstance(value, Mapping):
        for key, member in value.items():
            inner = schema.field(name := _text(key))
            found = list(_walk(member, inner, (*path, name), f"the {inner.titled(name)}{owner}"))
            # An undeclared key is the model's word too. One with nothing under it is in no other field's label.
            yield from found if found or schema.declares(name) else [FieldValue((*path, name), f"one{owner}", name)]
    elif isinstance(value, Collection) and not isinstance(value, str | bytes | Enum):
        is_tuple = bool(schema.get("prefixItems"))
        for position, member in enumerate(value):
            which = f"part {position + 1}" if is_tuple else "one"
            yield from _walk(member, schema.item(position), (*path, position), f"{which}{owner}")
    elif value is not None and (text := _text(value)).strip():
        yield FieldValue(path, label, text, isinstance(value, bool))


def _text(value: Any) -> str:
    """Return a value as a passage would put it."""
    if isinstance(value, Enum):
        return value.value if isinstance(value.value, str) else value.name
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _shared(path: FieldPath, other: FieldPath) -> int:
    """Return the number of keys with which both paths begin."""
    return next((n for n, (key, its) in enumerate(zip(path, other, strict=False)) if key != its), len(path))


def _member(node: Any, key: str) -> Any:
    return node.get(key) if isinstance(node, Mapping) else None
