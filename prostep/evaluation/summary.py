"""Compare an evaluation's runs with each other and with a baseline, and store the figures."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from prostep.errors import InputError
from prostep.evaluation.metrics import METRICS, EvalRun, Metric, estimates
from prostep.stats.intervals import Estimate
from prostep.storage.rows import Row, read_rows
from prostep.storage.validation import Number, validated
from prostep.version import __version__

FORMAT = 1


@dataclass(frozen=True)
class Column:
    """A run's figures, or their differences from those of the run named `minus`."""

    run: str
    figures: dict[str, Estimate]
    minus: str = ""

    @property
    def title(self) -> str:
        return f"{self.run} − {self.minus}" if self.minus else self.run


class Summary:
    """The figures of an evaluation's runs, with their paired differences.

    Each later run is compared with the first. Each is also compared with the baseline's run of its name, or else with
    the baseline's first.
    """

    def __init__(self, kind: str, runs: Sequence[EvalRun], baseline: Sequence[EvalRun] = ()) -> None:
        self.kind, self.runs, self._figures = kind, runs, METRICS[kind]
        self.own = [Column(run.name, estimates(self._figures, run)) for run in runs]
        self._paired = [Column(run.name, estimates(self._figures, run, runs[0]), runs[0].name) for run in runs[1:]]
        self._against = [
            Column(run.name, estimates(self._figures, run, _counterpart(run, baseline)), "baseline")
            for run in (runs if baseline else ())
        ]

    @property
    def passed(self) -> bool:
        """Whether no run is worse than the baseline beyond noise."""
        return not any(map(self._worse, self._against))

    def gate(self) -> list[tuple[bool, str]]:
        """Return, for each run, whether it passed and a sentence that says so."""
        found = []
        for column in self._against:
            worse = "; ".join(f"{item.title}: {item.text(column.figures[item.name])}" for item in self._worse(column))
            verdict = f"is worse than the baseline. {worse}" if worse else "is not worse than the baseline beyond noise"
            found.append((not worse, f"{column.run} {verdict}."))
        return found

    def table(self) -> list[list[str]]:
        """Return a header, and a row for each figure that some run has."""
        columns = [*self.own, *self._paired, *self._against]
        rows = [[item.title, *(item.text(c.figures.get(item.name)) for c in columns)] for item in self._figures]
        size = f"{len(self.runs[0].items):,} {'questions' if self.kind == 'answers' else 'steps'}"
        return [[size, *(column.title for column in columns)], *(row for row in rows if any(row[1:]))]

    def to_dict(self) -> dict[str, Any]:
        """Return the content of `summary.json`. It keeps each item's measures, so that a later run can pair them."""
        return {
            "format": FORMAT,
            "version": __version__,
            "kind": self.kind,
            "count": len(self.runs[0].items),
            "runs": [
                {"name": run.name, **run.about, "figures": asdict(column)["figures"], "items": _stored(run)}
                for run, column in zip(self.runs, self.own, strict=True)
            ],
            "differences": [asdict(column) for column in self._paired],
            "gate": [asdict(c) | {"worse": [figure.name for figure in self._worse(c)]} for c in self._against],
        }

    def _worse(self, column: Column) -> list[Metric]:
        return [
            item for item in self._figures if item.name in column.figures and item.is_worse(column.figures[item.name])
        ]


def read_summary(path: Path) -> tuple[str, list[EvalRun]]:
    """Return a saved summary's kind and its runs."""
    row = next(read_rows(path), Row({}, str(path)))
    row.check_format(FORMAT)
    if row.get("kind") not in list(METRICS) or not row.get("runs"):
        raise InputError(f"{path} is not a summary that `prostep eval` wrote")
    return row.text("kind"), [_run(item) for item in row.rows("runs")]


def read_baseline(path: Path, kind: str, keys: Sequence[str], aliases: Sequence[str] = ()) -> list[EvalRun]:
    """Return a baseline's runs. Each must have measured every item, since a gate on a part would prove nothing.

    `aliases` has a second key for each item, which is tried where a run lacks the first.
    """
    found, runs = read_summary(path)
    if found != kind:
        raise InputError(f"the baseline {path} is of {found}, and this evaluation is of {kind}")
    runs = [_aliased(run, dict(zip(keys, aliases, strict=False))) for run in runs]
    if missing := max(len(set(keys) - set(run.keys)) for run in runs):
        raise InputError(
            f"the baseline {path} lacks {missing} of these {len(keys)} items, or had other gold for them; "
            "make it again from this file"
        )
    return runs


def _aliased(run: EvalRun, aliases: Mapping[str, str]) -> EvalRun:
    items = dict(zip(run.keys, run.items, strict=True))
    items = {key: items[alias] for key, alias in aliases.items() if alias in items} | items
    return replace(run, keys=list(items), items=list(items.values()))


def _counterpart(run: EvalRun, baseline: Sequence[EvalRun]) -> EvalRun:
    """Return the baseline's run to compare with, cut down to this run's items and in their order."""
    other = next((other for other in baseline if other.name == run.name), baseline[0])
    items = dict(zip(other.keys, other.items, strict=True))
    return replace(other, keys=run.keys, items=[items[key] for key in run.keys])


def _stored(run: EvalRun) -> list[dict[str, Any]]:
    return [
        {"key": key, **{name: value for name, value in item.items() if value is not None}}
        for key, item in zip(run.keys, run.items, strict=True)
    ]


def _run(row: Row) -> EvalRun:
    keys, items = [], []
    for item in row.rows("items"):
        keys.append(item.text("key", required=True))
        items.append(validated(dict[str, Number], {k: v for k, v in item.fields.items() if k != "key"}, item.place))
    return EvalRun(row.text("name"), keys, items)
