"""A decoder-only model with an adapter, in this process, behind the same face as a chat server."""

from typing import Any

import torch

from prostep.adapters import Adapter
from prostep.models.chat import ChatModel, ChatReply, ChatRequest, Token
from prostep.models.loading import load_causal, load_tokenizer
from prostep.models.plain import placed
from prostep.steps import Message
from prostep.tasks import Usage


class PromptTooLong(Exception):
    status_code = 400


def rendered(tokenizer: Any, messages: list[Message] | tuple[Message, ...]) -> str:
    """A prompt's text, for training and for serving alike."""
    turns = [{"role": role, "content": text} for role, text in messages]
    text: str = tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False, enable_thinking=False)
    return text


class CausalChat(ChatModel):
    """Greedy, and one prompt at a time, so that no score depends on what else is in a batch."""

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(f"{adapter.base}+{adapter.version}", max_concurrency=1)
        self._tokenizer = load_tokenizer(adapter.base)
        self._model = placed(load_causal(adapter.base, adapter.folder))

    def estimate(self, request: ChatRequest) -> Usage:
        return Usage(input_tokens=len(self._ids(request)), output_tokens=request.options["max_tokens"])

    @torch.inference_mode()
    def call(self, request: ChatRequest, context: Any) -> ChatReply:
        ids, limit = self._ids(request), request.options["max_tokens"]
        if len(ids) + limit > self._model.config.max_position_embeddings:
            raise PromptTooLong("the prompt is too long for the model's context window")
        inputs = torch.tensor([ids], device=self._model.device)
        output = self._model.generate(
            inputs,
            attention_mask=torch.ones_like(inputs),
            max_new_tokens=limit,
            do_sample=False,
            return_dict_in_generate=True,
            output_logits=True,
        )
        written = output.sequences[0, len(ids) :].tolist()
        tokens = []
        for id, logits in zip(written, output.logits, strict=True):
            likeliest = logits[0].float().log_softmax(-1).topk(5)
            texts = [self._text([other]) for other in likeliest.indices.tolist()]
            tokens.append(Token(self._text([id]), dict(zip(texts, likeliest.values.tolist(), strict=True))))
        return ChatReply(
            self._text(written), len(written) == limit, tokens, input_tokens=len(ids), output_tokens=len(written)
        )

    def _ids(self, request: ChatRequest) -> list[int]:
        ids: list[int] = self._tokenizer(
            rendered(self._tokenizer, request.messages), add_special_tokens=False
        ).input_ids
        return ids

    def _text(self, ids: list[int]) -> str:
        return str(self._tokenizer.decode(ids, skip_special_tokens=True))
