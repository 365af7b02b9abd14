"""How the page copes with many results, in headless Chromium. The results that it is given are repeated."""

import argparse
import shutil
import tempfile
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from benchmarks.harness.report import Table, spread
from prostep.cli.common import positive
from prostep.formats.results import read_results
from prostep.reports.page import write_page
from prostep.results.html import Entry

WATCH = """window.longest = 0;
new PerformanceObserver((list) => (longest = Math.max(longest, ...list.getEntries().map((task) => task.duration))))
  .observe({ type: "longtask", buffered: true });"""
SEARCH = """async () => {
  const start = performance.now();
  document.forms[0].words.value = "born";
  document.forms[0].dispatchEvent(new Event("input"));
  await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
  return performance.now() - start;
}"""


def visit(browser: Browser, path: Path) -> tuple[float, float, float]:
    """Return the seconds until a result shows, of the longest pause, and of the first search, which is slowest."""
    with browser.new_page(offline=True) as tab:
        tab.add_init_script(WATCH)
        start = time.perf_counter()
        tab.goto(path.as_uri())
        tab.wait_for_selector(".result")
        return time.perf_counter() - start, tab.evaluate("longest") / 1000, tab.evaluate(SEARCH) / 1000


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--results", type=Path, required=True, help="from `prostep ask`")
    parser.add_argument("--count", type=positive, default=5000, help="results on the page (%(default)s)")


def run(options: argparse.Namespace) -> Iterator[Table]:
    entries = [Entry(result) for result in islice(cycle(read_results(options.results)), options.count)]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path, start = Path(folder) / "page.html", time.perf_counter()
        write_page(path, "results", entries)
        made = f"{len(entries):,}", f"{time.perf_counter() - start:.1f}", round(path.stat().st_size / 10**6)
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        times = zip(*[visit(browser, path) for _ in range(5)], strict=True)
    header = ["results", "writing, s", "MB", "opening, s", "longest pause, s", "first search, s"]
    yield Table("times", header, [[*made, *map(spread, times)]])
