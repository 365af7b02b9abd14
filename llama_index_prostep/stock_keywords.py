"""The keywords of LlamaIndex's own engines. One with no meaning here is refused, with what to use in its place."""

from collections.abc import Mapping
from typing import Any

from llama_index.core.prompts import BasePromptTemplate

from llama_index_prostep.checks import check
from prostep import InputError

_STAND_INS = {"context_str": "(the documents)", "query_str": "(the question)"}
_TEMPLATE_LEAD = "Word the final answer as this template asks, and keep to the form of a step:"

_ONE_PROMPT = "the passages go to the LLM in one prompt, whose size Budget(prompt_tokens=...) sets"
_ADVICE = {
    "give it to index.as_retriever(...), and pass that retriever": (
        "filters doc_ids node_ids vector_store_query_mode vector_store_kwargs alpha sparse_top_k "
        "hybrid_top_k embed_model retriever_mode"
    ),
    "set the persona and style with instructions=, or replace the system prompt with prompts={'policy': ...}": (
        "refine_template summary_template simple_template chat_summary_template "
        "chat_content_qa_template chat_content_refine_template context_template context_refine_template "
        "context_prompt context_refine_prompt prefix_messages"
    ),
    "the policy writes the answer, so set llm= or policy=": "response_synthesizer",
    "give output_cls= alone, whose value is built from the judged answer": "program_factory",
    _ONE_PROMPT: "prompt_helper chat_prompt_helper",
    "every answer is judged, and on_unverified= says what becomes of one that fails": "structured_answer_filtering",
    "only a node's text is read, so use index.as_query_engine() for images": "multimodal",
    "leave it out, as ProStepChatEngine reads each message with the conversation": (
        "chat_mode condense_prompt skip_condense"
    ),
}
_REFUSED_KEYWORDS = {name: advice for advice, names in _ADVICE.items() for name in names.split()}

_ACCEPTED_MODES = ("compact", "simple_summarize")
_REFUSED_MODES = {
    **dict.fromkeys(("refine", "tree_summarize"), f"leave it out, as {_ONE_PROMPT}"),
    **dict.fromkeys(("no_text", "context_only"), "engine.retrieve(question) gives the nodes with no answer"),
    **dict.fromkeys(("accumulate", "compact_accumulate"), "use index.as_query_engine() for an answer from each node"),
    "generation": "use llm.complete(question) for an answer with no documents",
}


def without_stock_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keywords that are for the core. A stock one that is None or False asks for nothing, and is dropped.

    Raises:
        InputError: If a stock keyword has any other value.
    """
    for name, value in keywords.items():
        if name in _REFUSED_KEYWORDS and value is not None and value is not False:
            raise InputError(f"{name} is not supported: {_REFUSED_KEYWORDS[name]}")
    return {name: value for name, value in keywords.items() if name not in _REFUSED_KEYWORDS}


def check_response_mode(mode: Any) -> None:
    """Raise `InputError` unless a response mode asks for what prostep does: one answer, from one prompt."""
    name = getattr(mode, "value", mode)
    if name is not None and name not in _ACCEPTED_MODES:
        advice = _REFUSED_MODES.get(str(name), f"use {' or '.join(_ACCEPTED_MODES)}")
        raise InputError(f"response_mode={name!r} is not supported: {advice}")


def with_template(instructions: Any, template: Any) -> str:
    """Return the instructions with a `text_qa_template`'s wording after them.

    The template is not the prompt, since every step is written from the searches before it, and in a fixed form.

    Raises:
        InputError: If the template needs anything but the question and the passages.
    """
    check("instructions", instructions, str, "a string")
    check("text_qa_template", template, BasePromptTemplate, "a PromptTemplate")
    if template.function_mappings:
        raise InputError("text_qa_template is read once, so it cannot have function_mappings; use partial_format")
    renamed = template.template_var_mappings or {}
    filled = {renamed.get(name, name) for name in (*_STAND_INS, *template.kwargs)}
    if unfilled := [name for name in template.template_vars if name.isidentifier() and name not in filled]:
        raise InputError(f"text_qa_template has the variable {{{unfilled[0]}}}, and nothing fills it")
    return f"{instructions}\n\n{_TEMPLATE_LEAD}\n{template.format(None, **_STAND_INS)}".strip()
