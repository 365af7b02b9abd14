"""What `dpo` and `rl` optimise, for each held-out item. The trainers print only a mean, which has no interval."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import httpx2
import numpy as np
import torch

from prostep import Corpus, Trajectory
from prostep.engine.factory import find_policy, make_verifier
from prostep.models.chat.base import MAX_TOKENS
from prostep.models.local.loading import load_causal, load_tokenizer
from prostep.policies.causal import SAMPLING, TextForm
from prostep_training.data.preference_pairs import Objective, Pair
from prostep_training.trainers.causal import tokenized
from prostep_training.trainers.rewards import StepReward


def preferences(policy: Path, pairs: Sequence[Pair]) -> list[float]:
    """Return β times each chosen step's lead in log-probability. Less the reference's, it is DPO's margin."""
    adapter = find_policy(policy)
    model, tokenizer = load_causal(adapter.base, adapter.lora), load_tokenizer(adapter.base)

    @torch.inference_mode()
    def log_probability(example: tuple[str, str]) -> float:
        (row,) = tokenized(tokenizer, [example])
        ids, count = torch.tensor([row["input_ids"]]), sum(row["completion_mask"])
        logits = model(ids[:, :-1], logits_to_keep=count).logits
        return -torch.nn.functional.cross_entropy(logits[0], ids[0, -count:], reduction="sum").item()

    sides = [((pair.prompt, pair.chosen), (pair.prompt, pair.rejected)) for pair in pairs]
    found = {example: log_probability(example) for example in {example for both in sides for example in both}}
    return [Objective.beta * (found[chosen] - found[rejected]) for chosen, rejected in sides]


def rewards(policy: Path, url: str, states: Sequence[Trajectory], corpus: Corpus, samples: int) -> list[float]:
    """Return the mean reward of the steps that a served policy draws after each state, as `rl` would judge them."""
    form = TextForm.of(find_policy(policy))

    def draw(state: Trajectory) -> list[Any]:
        body = {"prompt": form.prompt(state), "n_predict": MAX_TOKENS, "return_tokens": True, "min_p": 0, **SAMPLING}
        replies = (httpx2.post(f"{url}/completion", json=body | {"seed": n}, timeout=600) for n in range(samples))
        return [reply.raise_for_status().json() for reply in replies]

    with ThreadPoolExecutor(8) as pool:
        drawn = [reply for replies in pool.map(draw, states) for reply in replies]
    texts, ids = ([reply[key] for reply in drawn] for key in ("content", "tokens"))
    places = np.arange(len(states)).repeat(samples).tolist()
    found = StepReward(states, make_verifier("cpu"), corpus).reward(texts, ids, places)
    return np.nanmean(np.array(found, float).reshape(-1, samples), axis=1).tolist()
