"""Turn a recipe file and the flags of `run` into the list of commands that they stand for."""

import argparse
import tomllib
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from prostep.errors import InputError
from prostep.evaluation.correctness import is_prose
from prostep.formats.questions import Question
from prostep.models.adapters import BASE
from prostep.storage.rows import Row
from prostep.storage.text_files import read_text
from prostep_training.data.corpus_misses import gives_misses
from prostep_training.data.feedback import Feedback
from prostep_training.data.lessons import plan_for
from prostep_training.data.splits import split_for_test

FORMAT = 1
RECIPES = Path(__file__).parent / "recipes"
NAMES = ("quick", "verifier", "cpu", "gpu", "paper")

_SETTINGS = ("format", "base", "policy", "trains", "test_questions")
_SEARCH = ("retrieval", "embedder", "passages")
"""Settings that hold for every stage that searches the corpus."""
_TABLES = ("questions", "sft", "sample", "label", "misses", "verifier", "calibrate", "pairs", "dpo", "rl", "ask")
"""Each holds one command's flags. `misses`, `verifier` and `rl` run only if the recipe has their table."""
_RUNS_OWN = ("corpus", "retriever", "questions", "out", "trees", "policy", "verifier", "model", "base-url", "seed")
"""No table sets these, so that `--dry-run` can tell from `run`'s flags where text goes."""
_TO_CALIBRATE, _TO_ADAPT = 40, 150
"""How many of a user's own questions must give near misses, for each of these."""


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
    if recipe.get("trains", "policy") not in ("policy", "verifier"):
        raise InputError(f"{path}: trains must be policy or verifier, not {recipe['trains']!r}")
    if "misses" not in recipe and ("calibrate" in recipe or recipe.get("trains") == "verifier"):
        raise InputError(f"{path}: a verifier is fitted to near misses, so the recipe needs a [misses] table")
    if "misses" in recipe and "base" in recipe.get("verifier", {}):
        raise InputError(f"{path}: with [misses], the verifier goes on from the bundled one, and cannot have a base")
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
    own: Sequence[Question] = ()
    """The user's own questions."""
    feedback: Feedback = field(default_factory=Feedback)
    plans_hops: bool = False
    """Whether the policy to go on from is a T5 planner."""
    inherited: Path | None = None
    """The verifier that came with that policy."""
    passage_ids: Set[str] = frozenset()
    """The corpus's."""

    def file(self, name: str) -> Path:
        """Return the absolute path of a name in the run's folder."""
        return Path(self.flags.out, name).absolute()

    @property
    def given_policy(self) -> str | None:
        """The policy to go on from, or None if a new one is trained on a base."""
        return None if self.flags.base else self.flags.policy or self.recipe.get("policy")

    @property
    def trains_policy(self) -> bool:
        return self.recipe.get("trains") != "verifier"

    @property
    def start(self) -> str | Path:
        """The policy to beat. A bare base takes no valid step, so there it is the warmed-up one."""
        return self.given_policy or (self.file("sft") if self.trains_policy else "cpu")

    @property
    def end(self) -> str | Path:
        """The last policy that is trained, or the one to beat if none is."""
        return self.file("rl" if "rl" in self.recipe else "dpo") if self.trains_policy else self.start

    @property
    def result(self) -> Path:
        """The folder that a run is for."""
        return self.file("policy" if self.trains_policy else "verifier")

    @property
    def writes_questions(self) -> bool:
        """Whether questions are written. A warm-up needs their hops, even where the user has questions."""
        return not self.flags.questions or (self.trains_policy and not self.given_policy)

    @cached_property
    def imitates(self) -> bool:
        """Whether `sft` runs. It needs written questions, or given ones that imply a plan."""
        if self.writes_questions or not self.trains_policy:
            return self.trains_policy
        implied = any(map(plan_for, self._own_training)) or any("hops" in row for row in self.feedback.questions)
        return self.plans_hops and "sft" in self.recipe and implied

    @property
    def trains_verifier(self) -> bool:
        """Whether the recipe trains a new verifier on sampled steps, and no flag names one to use instead."""
        return "verifier" in self.recipe and "misses" not in self.recipe and not self.flags.verifier

    @property
    def calibrates(self) -> bool:
        """Whether the bundled verifier is fitted to the corpus's near misses."""
        return "misses" in self.recipe and not self.flags.verifier and self._gives_misses(_TO_CALIBRATE)

    @property
    def adapts_to_misses(self) -> bool:
        """Whether its model trains on near misses first. Questions made by rule would only make it stricter."""
        is_natural = self._gives_misses(_TO_ADAPT) if self.own else bool(self.flags.model)
        return self.calibrates and "verifier" in self.recipe and is_natural

    @property
    def adapts(self) -> bool:
        """Whether its model trains at all, on near misses or on people's marks."""
        return self.adapts_to_misses or (self.calibrates and "verifier" in self.recipe and self.feedback.has_marks)

    @property
    def verifier(self) -> Path | None:
        """The verifier that the run makes, if it makes one."""
        return self.file("calibrated") if self.calibrates else self.file("verifier") if self.trains_verifier else None

    @cached_property
    def stages(self) -> list[Stage]:
        return list(self._stages())

    @cached_property
    def _own_training(self) -> list[Question]:
        return split_for_test(self.own, self.recipe["test_questions"])[0]

    def _gives_misses(self, count: int) -> bool:
        usable = (item for item in self._own_training if item.covered and gives_misses(item))
        return not self.own or sum(item.gold_ids[0] in self.passage_ids for item in usable) >= count

    @property
    def _search(self) -> dict[str, Any]:
        if self.flags.retriever:
            return {"retriever": self.flags.retriever}
        return {"corpus": self.file("corpus.jsonl")} | {name: self.recipe.get(name) for name in _SEARCH}

    @property
    def _teacher(self) -> dict[str, Any]:
        flags = self.flags
        return {"model": flags.model, "base-url": flags.base_url, "timeout": int(flags.timeout)} if flags.model else {}

    def _stages(self) -> Iterator[Stage]:
        flags, file, stage, search = self.flags, self.file, self._stage, self._search
        verifier = {"verifier": self.verifier or flags.verifier or self.inherited}
        policy, seed, train = self.start, {"seed": flags.seed}, file("train.jsonl")
        # Questions made by rule copy their passages' words, and so teach nothing about choosing or reading one.
        parts = {} if self.own or flags.model else {"parts": "planner"}

        if self.writes_questions:
            sources = {"corpus": file("corpus.jsonl"), "retriever": flags.retriever}
            yield stage("questions", [], "written.jsonl", sources | self._teacher | seed)
        if self.imitates:
            kept = {"policy": self.given_policy, "room": None, "system-prompt": None}  # it has its own text form
            start = kept if self.given_policy else {"base": flags.base or self.recipe.get("base", BASE)}
            yield stage("sft", [file("demonstrations.jsonl")], "sft", start | parts | search | seed)
            policy = file("sft")
        if self.trains_verifier or (self.trains_policy and "rl" in self.recipe):
            yield stage("sample", [train], "samples.jsonl", {"policy": policy} | search | seed, grows=True)
        yield from self._verifier_stages()
        if self.trains_policy:
            yield stage("pairs", [train], "pairs.jsonl", {"policy": policy} | parts | verifier | search | seed)
            yield stage("dpo", [file("pairs.jsonl")], "dpo", {"policy": policy} | seed)
        if self.trains_policy and "rl" in self.recipe:
            yield stage("rl", [file("samples.jsonl")], "rl", {"policy": file("dpo")} | verifier | search | seed)

        is_short = bool(self.own) and not any(is_prose(answer) for item in self.own for answer in item.answers)
        asked = {"questions": file("test.jsonl"), "answer-style": "short" if is_short else "full"} | search | seed
        before = {"verifier": self.inherited} if self.calibrates else verifier
        yield stage("ask", [], "before.jsonl", asked | {"policy": self.start} | before, grows=True)
        if self.calibrates and self.trains_policy:  # so that each of the two is kept on its own merits
            yield stage("ask", [], "between.jsonl", asked | {"policy": self.start} | verifier, grows=True)
        yield stage("ask", [], "after.jsonl", asked | {"policy": self.end} | verifier, grows=True)

    def _verifier_stages(self) -> Iterator[Stage]:
        file, stage, seed = self.file, self._stage, {"seed": self.flags.seed}
        marks = [file("marks.jsonl")] if self.feedback.labels else []
        if self.trains_verifier:
            yield stage("label", [file("samples.jsonl")], "labels.jsonl", self._teacher, grows=bool(self._teacher))
            yield stage("verifier", [file("labels.jsonl"), *marks], "verifier", seed)
        if self.adapts_to_misses:
            yield stage("misses", [file("to_adapt.jsonl")], "labels.jsonl", self._search | seed)
        if self.adapts:
            labels = [file("labels.jsonl")] if self.adapts_to_misses else []
            yield stage("verifier", [*labels, *marks], "adapted", {"verifier": self.inherited or "cpu"} | seed)
        if self.calibrates:
            yield stage("misses", [file("to_calibrate.jsonl")], "misses.jsonl", self._search | seed)
            start = {"verifier": file("adapted") if self.adapts else self.inherited}
            yield stage("calibrate", [file("misses.jsonl")], "calibrated", start)

    def _stage(self, command: str, sources: list[Path], out: str, own: dict[str, Any], grows: bool = False) -> Stage:
        flags = {name.replace("_", "-"): value for name, value in self.recipe.get(command, {}).items()} | own
        words = [f"--{name}={value}" for name, value in flags.items() if value is not None]
        return Stage(command, (*map(str, sources), *words), self.file(out), grows)
