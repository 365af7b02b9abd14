"""Every public class, method, field and keyword is documented where `help()` and an editor show it.

griffe reads the source without importing it, as the API reference does.
"""

import ast
import re
from pathlib import Path

import griffe
import pytest

ROOT = Path(__file__).parent.parent
PACKAGES = ("prostep", "llama_index_prostep", "langchain_prostep")
PASSES_KEYWORDS_TO = {
    "llama_index_prostep.ProStepQueryEngine": "prostep.ProStep",
    "llama_index_prostep.ProStepChatEngine": "llama_index_prostep.ProStepQueryEngine",
    "langchain_prostep.ProStepRunnable": "prostep.ProStep",
    "langchain_prostep.ProStepTool": "langchain_prostep.ProStepRunnable",
}

LOADER = griffe.GriffeLoader(search_paths=[ROOT], allow_inspection=False)
EXPORTS = [f"{name}.{export}" for name in PACKAGES for export in LOADER.load(name).exports if export[0] != "_"]


def find(path):
    return LOADER.modules_collection[path].final_target


def sections(item, *kinds):
    parsed = item.docstring.parse("google", warnings=False) if item.docstring else []
    return [section for section in parsed if section.kind.value in kinds]


def described(item):
    """The names under Args, Keyword Args and Attributes."""
    listed = sections(item, "parameters", "other parameters", "attributes")
    return {entry.name.lstrip("*") for section in listed for entry in section.value if entry.description}


def parameters(function):
    return {parameter.name for parameter in function.parameters} - {"self", "cls"}


def fields(cls):
    """Those of a dataclass or a pydantic model, with the ones that it inherits from our own classes."""
    members = (member for owner in (cls, *cls.mro()) for member in owner.attributes.values())
    return {m.name for m in members if m.name[0] != "_" and m.annotation and "property" not in m.labels}


def keywords(cls):
    return parameters(cls["__init__"]) if "__init__" in cls.members else fields(cls)


def all_keywords(path):
    return keywords(find(path)) | (all_keywords(PASSES_KEYWORDS_TO[path]) if path in PASSES_KEYWORDS_TO else set())


def inherits_docstring(cls, name):
    """`help()` shows a base class's docstring for an override that has none. Only our own base classes count."""
    return not cls[name].docstring and any(name in base.members and base[name].docstring for base in cls.mro())


def gaps(item):
    """Yield a sentence for each thing that a public object leaves undocumented."""
    if not item.docstring:
        yield f"{item.path} has no docstring"
    elif item.is_function:
        yield from (f"{item.path} does not describe {name}" for name in parameters(item) - described(item))
        yield from (f"{item.path} has no parameter {name}" for name in described(item) - parameters(item))
        if parameters(item) and str(item.returns) != "None" and not sections(item, "returns", "yields"):
            yield f"{item.path} does not say what it returns"
    elif item.is_class:
        yield from (f"{item.path} does not describe {name}" for name in keywords(item) - described(item))
        for name, member in item.members.items():
            is_method = not member.is_alias and (member.is_function or "property" in member.labels)
            if is_method and name[0] != "_" and not inherits_docstring(item, name):
                yield from gaps(member)


@pytest.mark.parametrize("path", EXPORTS)
def test_a_public_name_is_documented(path):
    assert sorted(gaps(find(path))) == []


@pytest.mark.parametrize("path", PASSES_KEYWORDS_TO)
def test_keywords_that_are_passed_on_are_documented(path):
    passed_on = all_keywords(path) - {"settings", "keywords"}
    assert passed_on <= described(find(path)) <= all_keywords(path) | fields(find(path))


def test_the_runnable_has_a_field_for_every_keyword_of_the_engine():
    assert keywords(find("prostep.ProStep")) <= fields(find("langchain_prostep.ProStepRunnable"))


@pytest.mark.parametrize("path", ["prostep.ProStep", *PASSES_KEYWORDS_TO])
def test_an_engine_has_an_example(path):
    (example,) = (section.value.contents for section in sections(find(path), "admonition"))
    code = ast.parse(re.fullmatch(r"```python\n(.*)```", example, re.DOTALL)[1])
    assert find(path).name in {node.id for node in ast.walk(code) if isinstance(node, ast.Name)}


def test_each_kind_of_gap_is_found():
    source = '''
        class Engine:
            """An engine."""

            def __init__(self, seed): ...

            @property
            def name(self): ...

            def ask(self, question) -> str:
                """Answer a question.

                Args:
                    query: The question.
                """
    '''
    with griffe.temporary_visited_module(source, module_name="m") as module:
        assert sorted(gaps(module["Engine"])) == [
            "m.Engine does not describe seed",
            "m.Engine.ask does not describe question",
            "m.Engine.ask does not say what it returns",
            "m.Engine.ask has no parameter query",
            "m.Engine.name has no docstring",
        ]
