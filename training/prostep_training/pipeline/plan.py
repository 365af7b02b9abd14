"""Turn a recipe file and the flags of `run` into the list of commands that they stand for."""

import argparse
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from prostep.errors import InputError
from prostep.models.adapters import BASE
from prostep.storage.rows import Row
from prostep.storage.text_files import read_text

FORMAT = 1
RECIPES = Path(__file__).parent / "recipes"
NAMES = ("quick", "cpu", "gpu", "paper")

_SETTINGS = ("format", "base", "policy", "test_questions")
_SEARCH = ("retrieval", "embedder", "passages")
"""Settings that hold for every stage that searches the corpus."""
_TABLES = ("questions", "sft", "sample", "label", "verifier", "pairs", "dpo", "rl", "ask")
"""Each holds one command's flags. `verifier` and `rl` run only if the recipe has their table."""
_RUNS_OWN = ("corpus", "retriever", "questions", "out", "trees", "policy", "verifier", "model", "base-url", "seed")
"""No table sets these, so that `--dry-run` can tell from `run`'s flags where text goes."""


def read_recipe(name: str) -> dict[str, Any]:
    """Return a bundled recipe or a TOML file's. An unknown key is refused, since it is most likely a typo."""
    path = RECIPES / f"{name}.toml" if name in NAMES else Path(name)
    if not path.is_file():
        raise InputError(f"the recipe must be {', '.join(NAMES)} or a TOML file, not {name!r}")
    try:
        recipe = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from error
    Row(recipe, str(path)).check_format(FORMAT)
    for key, value in recipe.items():
        if key not in (_TABLES if isinstance(value, dict) else _SETTINGS + _SEARCH):
            known = f"the settings {', '.join(_SETTINGS + _SEARCH)}, and the tables {', '.join(_TABLES)}"
            raise InputError(f"{path}: {key!r} is unknown; a recipe has {known}")
        if value == "":
            raise InputError(f"{path}: {key} is empty")
        for name in value if isinstance(value, dict) else ():
            if name.replace("_", "-") in _RUNS_OWN + _SEARCH or (key, name) in (("ask", "limit"), ("sft", "base")):
                raise InputError(f"{path}: [{key}] cannot set {name}; the recipe's settings or the flags of `run` do")
    if not isinstance(count := recipe.setdefault("test_questions", 100), int) or count < 1:
        raise InputError(f"{path}: test_questions must be a whole number from 1 up, not {count!r}")
    return recipe


@dataclass(frozen=True)
class Stage:
    """One command of a run, and the file or folder that it writes."""

    command: str
    arguments: tuple[str, ...]
    out: Path
    grows: bool
    """Its output is written line by line. Any other appears whole, so it is done if it exists."""

    @property
    def words(self) -> list[str]:
        """The command line, without the program's name."""
        return [self.command, *self.arguments, f"--out={self.out}"]


@dataclass(frozen=True)
class Plan:
    """The stages of one run, and where their files go."""

    recipe: dict[str, Any]
    flags: argparse.Namespace

    def file(self, name: str) -> Path:
        """Return the absolute path of a name in the run's folder."""
        return Path(self.flags.out, name).absolute()

    @property
    def given_policy(self) -> str | None:
        """The policy to go on from, or None if a new one is trained on a base."""
        return None if self.flags.base else self.flags.policy or self.recipe.get("policy")

    @property
    def start(self) -> str | Path:
        """The policy to beat. A bare base takes no valid step, so there it is the warmed-up one."""
        return self.given_policy or self.file("sft")

    @property
    def end(self) -> Path:
        """The folder of the last policy that is trained."""
        return self.file("rl" if "rl" in self.recipe else "dpo")

    @property
    def writes_questions(self) -> bool:
        """Whether questions are written. A warm-up needs their hops, even where the user has questions."""
        return not (self.flags.questions and self.given_policy)

    @property
    def trains_verifier(self) -> bool:
        """Whether the recipe trains a verifier, and no flag names one to use instead."""
        return "verifier" in self.recipe and not self.flags.verifier

    @cached_property
    def stages(self) -> list[Stage]:
        return list(self._stages())

    def _stages(self) -> Iterator[Stage]:
        flags, file, stage = self.flags, self.file, self._stage
        own, corpus = {"retriever": flags.retriever}, {"corpus": file("corpus.jsonl")}
        search = own if flags.retriever else corpus | {name: self.recipe.get(name) for name in _SEARCH}
        teacher = (
            {"model": flags.model, "base-url": flags.base_url, "timeout": int(flags.timeout)} if flags.model else {}
        )
        verifier = {"verifier": file("verifier") if self.trains_verifier else flags.verifier}
        policy, seed, train = self.start, {"seed": flags.seed}, file("train.jsonl")

        if self.writes_questions:
            yield stage("questions", None, "written.jsonl", corpus | own | teacher | seed)
            base = flags.base or self.recipe.get("base", BASE)
            kept = {"policy": self.given_policy, "room": None, "system-prompt": None}  # it has its own text form
            start = kept if self.given_policy else {"base": base}
            yield stage("sft", file("demonstrations.jsonl"), "sft", start | search | seed)
            policy = file("sft")
        if self.trains_verifier or "rl" in self.recipe:
            yield stage("sample", train, "samples.jsonl", {"policy": policy} | search | seed, grows=True)
        if self.trains_verifier:
            yield stage("label", file("samples.jsonl"), "labels.jsonl", teacher, grows=bool(teacher))
            yield stage("verifier", file("labels.jsonl"), "verifier", seed)
        yield stage("pairs", train, "pairs.jsonl", {"policy": policy} | verifier | search | seed)
        yield stage("dpo", file("pairs.jsonl"), "dpo", {"policy": policy} | seed)
        if "rl" in self.recipe:
            yield stage("rl", file("samples.jsonl"), "rl", {"policy": file("dpo")} | verifier | search | seed)
        for name, policy in (("before", self.start), ("after", self.end)):
            asked = {"questions": file("test.jsonl"), "policy": policy} | verifier | search | seed
            # Only the planner is trained, and an extract would bypass it.
            yield stage("ask", None, f"{name}.jsonl", asked | {"answer-style": "short"}, grows=True)

    def _stage(self, command: str, source: Path | None, out: str, own: dict[str, Any], grows: bool = False) -> Stage:
        flags = {name.replace("_", "-"): value for name, value in self.recipe.get(command, {}).items()} | own
        words = [f"--{name}={value}" for name, value in flags.items() if value is not None]
        return Stage(command, (*([str(source)] if source else []), *words), self.file(out), grows)
