"""Name the versions of what a figure depends on, without loading a model."""

from collections.abc import Callable, Iterable

from benchmarks.harness import paths
from prostep.engine.factory import find_policy
from prostep.models.adapters import find_adapter
from prostep.storage.cache import digest, file_digest
from prostep.verifiers.checks import loading
from prostep.verifiers.checks.manifest import STEP_FORMATS, migrated


def _verifier() -> str:
    """The manifest holds the weights of the signals, the thresholds and the calibration, so it counts too."""
    adapter = find_adapter("cpu", "verifier", *STEP_FORMATS)
    return f"{adapter.version}/{digest(migrated(adapter.manifest))[:8]}"


PARTS: dict[str, Callable[[], str]] = {
    "policy": lambda: find_policy("cpu").version,
    "verifier": _verifier,
    "cpu-large": lambda: file_digest(loading.LARGE_MANIFEST),
}


def current(parts: Iterable[str]) -> dict[str, str]:
    """Return the present version of each of these bundled parts."""
    return {part: PARTS[part]() for part in parts}


def code() -> str:
    """Return a hash of the product's source, which keys stored results so that no changed rule reuses them."""
    packages = paths.ROOT / "prostep", paths.ROOT / "training" / "prostep_training"
    return digest([file_digest(file) for package in packages for file in sorted(package.rglob("*.py"))])
