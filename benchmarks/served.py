"""Whether llama.cpp's server reads a causal policy's prompts as the tokens that it was trained on."""

import argparse
from pathlib import Path

import httpx2
from report import share, table

from prostep import Trajectory
from prostep.models.loading import load_tokenizer
from prostep.policies.causal import TextForm
from prostep.records import read_results
from prostep.roles import find_policy
from prostep_training.causal import tokenized

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy", help="the merged folder")
    parser.add_argument("results", type=Path, help="from `prostep ask`, for their steps")
    parser.add_argument("url", help="the server, without /v1")
    arguments, same = parser.parse_args(), []
    policy = find_policy(arguments.policy)
    form, tokenizer = TextForm.of(policy), load_tokenizer(policy.base)
    for result in read_results(arguments.results):
        for count in range(2, len(result.steps) + 1):
            example = form.example(Trajectory(result.question, result.steps[:count]))
            (row,) = tokenized(tokenizer, [example])
            reply = httpx2.post(f"{arguments.url}/tokenize", json={"content": example[0], "add_special": True})
            same.append(
                reply.raise_for_status().json()["tokens"] == row["input_ids"][: row["completion_mask"].index(1)]
            )
    table(["prompts with the same tokens"], [[share(same)]])
