"""Record a job's CPU time and energy. Questions share batches, so both are reported per token."""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prostep.storage.rows import read_rows
from prostep.storage.writing import write_rows

FORMAT = 1
_MEASURES = ("cpu_seconds", "kwh")


@contextmanager
def recording(ledger: Path, results: Path) -> Iterator[None]:
    """Add what the block uses to the ledger, with the tokens of the results that it adds."""
    before, tracker = set(map(hash, _lines(results))), _tracker()
    start = time.process_time()
    try:
        yield
    finally:
        used = {"cpu_seconds": time.process_time() - start}
        if tracker and tracker.stop() is not None:
            used["kwh"] = tracker.final_emissions_data.energy_consumed
    added = [json.loads(line) for line in _lines(results) if hash(line) not in before]
    if tokens := sum(row["cost"]["input_tokens"] + row["cost"]["output_tokens"] for row in added):
        entry = {"format": FORMAT, "job": added[0]["job"]["settings"], "tokens": tokens, **used}
        write_rows(ledger, [*_entries(ledger), entry])


def rates(ledger: Path, results: Path) -> dict[str, float]:
    """Return the CPU seconds and kWh per token, over the job's finished runs. A killed run counts for neither side."""
    job, found = json.loads(next(_lines(results)))["job"]["settings"], {}
    for name in _MEASURES:
        if entries := [entry for entry in _entries(ledger) if entry["job"] == job and name in entry]:
            found[name] = sum(entry[name] for entry in entries) / sum(entry["tokens"] for entry in entries)
    return found


def _lines(path: Path) -> Iterator[bytes]:
    if path.is_file():
        with path.open("rb") as file:
            yield from file


def _entries(ledger: Path) -> Iterator[dict[str, Any]]:
    for row in read_rows(ledger) if ledger.exists() else ():
        row.check_format(FORMAT)
        if not row.fields.keys() >= {"job", "tokens", "cpu_seconds"}:
            raise row.error("not a line that `prostep eval` wrote; choose another --out")
        yield row.fields


def _tracker() -> Any:
    """Return a started CodeCarbon tracker, or None if it is not installed. No user setting can put it online."""
    try:
        from codecarbon import OfflineEmissionsTracker
    except ImportError:
        return None
    logging.getLogger("codecarbon").disabled = True  # it logs before it reads its own `log_level`
    tracker = OfflineEmissionsTracker(
        force_carbon_intensity_g_co2e_kwh=0,  # only the energy is wanted, and that needs no country
        output_methods=[],
        emissions_endpoint="",
        electricitymaps_api_token="",
        use_national_grid_eso_api=False,
        tracking_mode="process",
        allow_multiple_runs=True,
    )
    tracker.start()
    return tracker
