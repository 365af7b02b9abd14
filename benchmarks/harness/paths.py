"""The places in a checkout that the benchmarks read and write."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "benchmarks.md"
RUNS = ROOT / "runs"
NOTES = ROOT / "benchmarks" / "notes"
MANUAL = ROOT / "benchmarks" / "manual"
GUIDES = ROOT / "benchmarks" / "guides"
TUNED_ON = ROOT / "benchmarks" / "tuned_on"
CONTRAST = ROOT / "benchmarks" / "contrast" / "pairs.jsonl"
EXAMPLE_NOTES = ROOT / "examples" / "notes"
ROLLOUT_LABELS = ROOT / "training" / "data" / "rollout_labels.jsonl"
