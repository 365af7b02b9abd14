"""Compute the points of the report's plots. The template draws them, in the page's light or dark colours."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prostep.evaluation.metrics import EvalRun
from prostep.evaluation.summary import Column, Summary

Point = tuple[float, float]


@dataclass(frozen=True)
class Axis:
    """An axis from zero to a round number at or above `most`, drawn from the pixel `start` to `end`."""

    title: str
    most: float
    start: int
    end: int

    @property
    def _marks(self) -> list[float]:
        rough = (self.most or 1) / 5
        step = min(size for n in (1, 2, 5, 10) if (size := n * 10.0 ** math.floor(math.log10(rough))) >= rough)
        return [n * step for n in range(math.ceil(5 * rough / step - 1e-9) + 1)]

    @property
    def ticks(self) -> list[tuple[str, float]]:
        return [(f"{value:,g}", self.at(value)) for value in self._marks]

    def at(self, value: float) -> float:
        """Return the pixel at which a value is drawn."""
        return round(self.start + (self.end - self.start) * value / self._marks[-1], 1)


@dataclass(frozen=True)
class Series:
    """What is drawn for one run: a dot, and some lines."""

    name: str
    dot: Point
    lines: Sequence[Sequence[Point]]


class Plot:
    """Some series, on axes that are scaled to hold them."""

    def __init__(self, title: str, x: str, y: str, series: Sequence[Series]) -> None:
        self.title, self.series = title, series
        points = [point for item in series for line in item.lines for point in line]
        self.x = Axis(x, max(point[0] for point in points), 52, 440)
        self.y = Axis(y, max(point[1] for point in points), 228, 10)


def plots(summary: Summary) -> list[Plot]:
    """Return the risk-coverage plot of an evaluation and, if it has an F1, the plot of quality against cost."""
    title = "Risk against coverage"
    if summary.kind == "steps":
        curves = [_risk(run, run.column("score"), 1 - run.column("good")) for run in summary.runs]
        return [Plot(title, "steps accepted, highest score first, %", "bad, % of those", curves)]
    curves = [_risk(run, run.column("confidence"), run.column("wrong")) for run in summary.runs]
    priced = all("money" in column.figures for column in summary.own)
    cost, unit, scale = ("money", "money for 1,000 questions", 1000) if priced else ("tokens", "tokens a question", 1)
    crosses = [_cross(column, cost, scale) for column in summary.own if "f1" in column.figures]
    risk = Plot(title, "questions answered, most confident first, %", "wrong, % of those", curves)
    return [risk, Plot("Quality against cost", unit, "F1", crosses)] if crosses else [risk]


def risk_coverage(confidence: Sequence[float], wrong: Sequence[float], count: int) -> list[Point]:
    """Return, for each threshold, the percentage of `count` that it keeps and the percentage of those that is wrong."""
    order = np.argsort(confidence)[::-1]
    errors, ranked = np.cumsum(np.array(wrong)[order]), np.array(confidence)[order]
    ends = np.flatnonzero(np.diff(ranked, append=-1))  # a threshold cannot part equal confidences
    return [(100 * (end + 1) / count, 100 * errors[end] / (end + 1)) for end in ends.tolist()]


def _risk(run: EvalRun, confidence: np.ndarray, wrong: np.ndarray) -> Series:
    known = ~np.isnan(wrong)
    line = risk_coverage(np.nan_to_num(confidence[known]).tolist(), wrong[known].tolist(), len(wrong)) or [(0.0, 0.0)]
    return Series(run.name, line[-1], [line])


def _cross(column: Column, cost: str, scale: float) -> Series:
    across, up = column.figures[cost], column.figures["f1"]
    x, y = scale * across.value, 100 * up.value
    bars = [(scale * across.low, y), (scale * across.high, y)], [(x, 100 * up.low), (x, 100 * up.high)]
    return Series(column.run, (x, y), bars)
