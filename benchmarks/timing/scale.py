"""How time and memory grow with the corpus, a workbook and the number of questions, with a scripted model."""

import argparse
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from openpyxl import Workbook

from benchmarks.harness.report import Table
from benchmarks.timing.processes import PROSTEP, Use, measure
from benchmarks.timing.scripted import FIRST_FACT, FIRST_HOP, scripted_server
from prostep.storage.writing import write_rows

SMALL, LARGE, FEW, MANY = 20_000, 200_000, 200, 2000
SHORT_SHEET, LONG_SHEET = 10_000, 100_000
WORDS = 80


def write_corpus(path: Path, count: int) -> Path:
    """Write passages of made-up words, as unevenly frequent as real ones, and one that answers the question."""
    ranks = np.random.default_rng(0).zipf(1.2, (count - 1, WORDS)) % 500_000
    texts = (" ".join(f"w{rank}" for rank in row) for row in ranks.tolist())
    write_rows(path, ({"text": text} for text in (FIRST_FACT, *texts)))
    return path


def write_workbook(path: Path, count: int) -> Path:
    """Write a catalogue with no text column, in which one row answers the question."""
    book = Workbook(write_only=True)
    sheet = book.create_sheet("Stock")
    sheet.append(["SKU", "Name", "Price", "Notes"])
    for number in range(count):
        sheet.append(
            [f"A-{number}", f"w{number % 977} pump", number / 4, f"Shelf {number % 89}" if number else FIRST_FACT]
        )
    book.save(path)
    return path


def row(name: str, small: Use, large: Use) -> list[str]:
    seconds = f"{small.seconds:.1f} → {large.seconds:.1f} (× {large.seconds / small.seconds:.1f})"
    return [name, seconds, f"{small.megabytes} → {large.megabytes} (× {large.megabytes / small.megabytes:.1f})"]


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add none: the sizes are fixed."""


def run(options: argparse.Namespace) -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as name, scripted_server() as (url, _):
        folder = Path(name)

        def ask(corpus: Path, *arguments: object) -> Use:
            model = "--model", "scripted", "--base-url", url
            return measure(PROSTEP, "ask", *arguments, "--corpus", corpus, *model, PROSTEP_CACHE=str(folder / "cache"))

        def ask_many(corpus: Path, count: int) -> Use:
            write_rows(
                questions := folder / f"q{count}.jsonl", ({"question": f"{FIRST_HOP} w{n}"} for n in range(count))
            )
            return ask(corpus, "--questions", questions, "--out", folder / f"out{count}.jsonl")

        # In a process of their own: a child's peak memory starts at its parent's.
        with ProcessPoolExecutor(1) as pool:
            corpora = [pool.submit(write_corpus, folder / f"c{n}.jsonl", n).result() for n in (SMALL, LARGE)]
            books = [pool.submit(write_workbook, folder / f"b{n}.xlsx", n).result() for n in (SHORT_SHEET, LONG_SHEET)]
        rows = [
            row(f"{SMALL:,} → {LARGE:,} passages, {stage}", *(ask(corpus, FIRST_HOP) for corpus in corpora))
            for stage in ("indexed", "reopened")
        ]
        rows.append(
            row(f"{SHORT_SHEET:,} → {LONG_SHEET:,} rows of a workbook", *(ask(book, FIRST_HOP) for book in books))
        )
        rows.append(row(f"{FEW:,} → {MANY:,} questions", *(ask_many(corpora[1], count) for count in (FEW, MANY))))
    yield Table("growth", ["`prostep ask`", "seconds", "peak MB"], rows)
