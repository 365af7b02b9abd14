"""Pass one request's retriever, such as a tenant's, in the config, which every LangChain wrapper hands on."""

from typing import Any

from langchain_core.runnables import RunnableConfig, ensure_config, patch_config

from prostep import InputError

RETRIEVER_KEY = "prostep_retriever"


def with_scope(config: RunnableConfig | None, key: str, retriever: Any) -> RunnableConfig | None:
    """Return the config with a call's `retriever=` in it, if there is one."""
    return config if retriever is None else patch_config(ensure_config(config), configurable={key: retriever})


def take_scope(config: RunnableConfig, key: str) -> tuple[Any, RunnableConfig]:
    """Return the request's retriever or None, and the config without it, so that no inner chain picks it up."""
    others = dict(config.get("configurable", {}))
    if key not in others:
        return None, config
    if (retriever := others.pop(key)) is None:
        raise InputError(f"the config's {key!r} is None; give a retriever, or leave the key out")
    return retriever, {**config, "configurable": others}
