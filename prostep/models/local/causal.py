"""A decoder-only model in this process, behind the same face as a server."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import torch

from prostep.errors import ModelError
from prostep.models.adapters import Adapter
from prostep.models.chat.base import ChatModel, ChatReply, ChatRequest, Token
from prostep.models.local.loading import load_causal, load_tokenizer, placed, window_of
from prostep.runtime.tasks import Usage
from prostep.schema.steps import Message

_QUESTION = "{the question}"


class PromptTooLong(Exception):
    status_code = 400


def rendered(tokenizer: Any, messages: Sequence[Message], *, thinking: bool = False) -> str:
    """A prompt's text, for training and for serving alike."""
    if not tokenizer.chat_template:
        raise ModelError(f"{tokenizer.name_or_path} has no chat template; choose an instruction-tuned base")
    turns = [{"role": role, "content": text} for role, text in messages]
    return str(
        tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False, enable_thinking=thinking)
    )


def around_question(tokenizer: Any, system: str) -> tuple[str, str]:
    """What a chat template puts before and after the user's turn. Steps never pass through it, as some drop thoughts.

    A start token that the tokenizer adds itself, as a server's will, is left out; so is an opened `<think>`.
    """
    text = rendered(tokenizer, [("system", system), ("user", _QUESTION)], thinking=True)
    if tokenizer("a").input_ids[0] == tokenizer.bos_token_id:
        text = text.removeprefix(tokenizer.bos_token)
    head, _, tail = text.rpartition(_QUESTION)
    return head, re.sub(r"<think>\s*\Z", "", tail)


class CausalChat(ChatModel):
    """One prompt at a time, so that no score depends on what else is in a batch."""

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter.name, max_concurrency=1)
        self._tokenizer = load_tokenizer(adapter.base)
        self._model = placed(load_causal(adapter.base, adapter.lora))
        self._window = window_of(adapter.base)

    def estimate(self, request: ChatRequest) -> Usage:
        return Usage(input_tokens=len(self._ids(request)), output_tokens=request.options["max_tokens"])

    @torch.inference_mode()
    def call(self, request: ChatRequest, context: Any) -> ChatReply:
        ids, options = self._ids(request), request.options
        if len(ids) + options["max_tokens"] > self._window:
            raise PromptTooLong("the prompt is too long for the model's context window")
        inputs = torch.tensor([ids], device=self._model.device)
        sampling = {name: options[name] for name in ("temperature", "top_p") if options.get("temperature")}
        with torch.random.fork_rng(enabled=bool(sampling)):  # the caller's own random numbers are left as they were
            if sampling:
                sampling["top_k"] = 0  # as in `rl`; transformers would keep only the likeliest 50 tokens
                torch.manual_seed(options["seed"])
            output = self._model.generate(
                inputs,
                attention_mask=torch.ones_like(inputs),
                max_new_tokens=options["max_tokens"],
                stopping_criteria=[self._stopping(len(ids), options.get("stop", ()))],
                do_sample=bool(sampling),
                return_dict_in_generate=True,
                output_logits=bool(options.get("logprobs")),
                **sampling,
            )
        written = output.sequences[0, len(ids) :].tolist()
        tokens = list(map(self._token, written, output.logits or ()))
        cut_off = len(written) == options["max_tokens"]
        return ChatReply(self._text(written), cut_off, tokens, input_tokens=len(ids), output_tokens=len(written))

    def _ids(self, request: ChatRequest) -> list[int]:
        return list(self._tokenizer(rendered(self._tokenizer, request.messages), add_special_tokens=False).input_ids)

    def _stopping(self, start: int, texts: Sequence[str]) -> Callable[..., bool]:
        """transformers' own `stop_strings` goes through the whole vocabulary on every call."""
        return lambda ids, *_, **__: any(text in self._text(ids[0, start:][-16:].tolist()) for text in texts)

    def _token(self, id: int, logits: torch.Tensor) -> Token:
        likeliest = logits[0].float().log_softmax(-1).topk(5)
        texts = [self._text([other]) for other in likeliest.indices.tolist()]
        return Token(self._text([id]), dict(zip(texts, likeliest.values.tolist(), strict=True)))

    def _text(self, ids: list[int]) -> str:
        return str(self._tokenizer.decode(ids, skip_special_tokens=True))


class CausalText(CausalChat):
    """It continues its messages, joined, and splits them into tokens as `/v1/completions` does."""

    def _ids(self, request: ChatRequest) -> list[int]:
        return list(self._tokenizer("".join(text for _, text in request.messages)).input_ids)
