"""Whether the verifier tells a text that gives an answer from a bait that only seems to."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from benchmarks.harness import paths, verifiers
from benchmarks.harness.questions import interleaved
from benchmarks.harness.report import Table, auroc, share, tally
from prostep import Step, Verdict
from training.scripts.contrast import Case, read_pairs

FORMS: dict[str, Callable[[Case], Step]] = {
    "answers": lambda case: Step(answer=case.answer),
    "claims": lambda case: Step(case.claim),
}
"""The step that follows the one search."""

Verdicts = tuple[Verdict, Verdict]
"""On the real case, and on its bait."""


def add_options(parser: argparse.ArgumentParser) -> None:
    verifiers.add_options(parser, "pairs", limit=200, base=200, large=100)


def run(options: argparse.Namespace) -> Iterator[Table]:
    everything = read_pairs(paths.CONTRAST)
    kinds = sorted({real.kind for real, _ in everything})
    pairs = interleaved([pair for pair in everything if pair[0].kind == kind] for kind in kinds)[: options.limit]
    by_kind: dict[str, dict[str, str]] = {f"`{kind}`": {} for kind in kinds}
    for form in FORMS:
        compared = verifiers.compare(options, pairs, partial(_judge, form))
        yield Table.of(form, "verifier", {label: _cells(form, found) for label, found in compared.items()})
        for kind in kinds:
            own = [both for both, pair in zip(compared[verifiers.DEFAULT], pairs, strict=True) if pair[0].kind == kind]
            by_kind[f"`{kind}`"] |= {
                f"real {form}": tally([real.label == "good" for real, _ in own]),
                f"baits, as {form}": tally([bait.label == "good" for _, bait in own]),
            }
    yield Table.of("kinds", "verified by the default", by_kind)


def _judge(form: str, verifier: str, pairs: Sequence[tuple[Case, Case]]) -> list[Verdicts]:
    verdicts = verifiers.judge(verifier, (case.then(FORMS[form](case)) for pair in pairs for case in pair))
    return list(zip(verdicts[::2], verdicts[1::2], strict=True))


def _cells(form: str, pairs: Sequence[Verdicts]) -> dict[str, str]:
    scores = [verifiers.score(verdict) for pair in pairs for verdict in pair]
    return {
        f"real {form} verified": share([real.label == "good" for real, _ in pairs]),
        "baits verified": share([bait.label == "good" for _, bait in pairs]),
        "AUROC": auroc(scores, [True, False] * len(pairs), groups=[number // 2 for number in range(len(scores))]),
    }
