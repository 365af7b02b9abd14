"""The list of benchmarks.

Each is a module with `add_options(parser)` and `run(options)`, which yields its tables. It is imported only to be run,
since some need a framework or torch.
"""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

POLICY, VERIFIER, BOTH = ("policy",), ("verifier",), ("policy", "verifier")


@dataclass(frozen=True)
class Benchmark:
    """Where a benchmark is, and what its figures depend on."""

    subject: str
    name: str
    summary: str
    depends: tuple[str, ...] = ()
    """The bundled parts whose change makes its tables stale."""
    needs_data: bool = False

    @property
    def timed(self) -> bool:
        return self.subject == "timing"

    def load(self) -> ModuleType:
        return import_module(f"benchmarks.{self.subject}.{self.name}")


BENCHMARKS = {
    benchmark.name: benchmark
    for benchmark in (
        Benchmark("answers", "quality", "F1, verified answers and what is shown, on multi-hop sets", BOTH, True),
        Benchmark("answers", "five_sets", "EM and F1, with two sets that trained no adapter", BOTH, True),
        Benchmark("answers", "strategies", "F1 against tokens, by strategy and checking", BOTH, True),
        Benchmark("answers", "unanswerable", "what is verified when a gold passage is missing", BOTH, True),
        Benchmark("answers", "manual", "covered and uncovered questions about Debian's manuals", BOTH),
        Benchmark("answers", "notes", "questions about a made-up firm's notes", BOTH),
        Benchmark("answers", "documents", "support pages and a TV's manual, beside quoting a passage", BOTH, True),
        Benchmark("answers", "guides", "an HTML and a PDF manual, also on LlamaIndex's chunks", BOTH),
        Benchmark("answers", "declining", "when a chat model declines, and at what cost"),
        Benchmark("answers", "stock", "a chat model in prostep, and in each framework's own way", (), True),
        Benchmark("answers", "small_model", "a small chat model on a local server, and the bundled verifier", VERIFIER),
        Benchmark("answers", "retrieval", "BM25, dense and hybrid retrieval", BOTH, True),
        Benchmark("answers", "runtimes", "what int8 costs in F1", BOTH, True),
        Benchmark("verdicts", "traps", "documents that seem to answer a question, end to end", BOTH, True),
        Benchmark("verdicts", "contrast", "real answers against baits", VERIFIER),
        Benchmark("verdicts", "claims", "single sentences that people labelled", VERIFIER, True),
        Benchmark("verdicts", "verifier", "other agents' steps", VERIFIER, True),
        Benchmark("verdicts", "near_misses", "good steps with one thing changed", BOTH, True),
        Benchmark("verdicts", "planted", "whether a chat model finds a wrong fact in a path, and at what cost"),
        Benchmark("verdicts", "screening", "which retrieved passages are kept", VERIFIER, True),
        Benchmark("tuning", "policies", "policies side by side", POLICY, True),
        Benchmark("tuning", "quick", "before and after the quick recipe, on two manuals and on support pages", BOTH),
        Benchmark("tuning", "causal", "dpo and rl on a small causal model", VERIFIER),
        Benchmark("tuning", "fronts", "whether each front end uses a causal adapter"),
        Benchmark("timing", "speed", "the CPU profile beside a plain script, and checks a second", BOTH, True),
        Benchmark("timing", "latency", "calls, tokens and waiting with a chat model"),
        Benchmark("timing", "streaming", "how soon the first sentence of a long answer arrives"),
        Benchmark("timing", "adapters", "the time that each framework adds", BOTH),
        Benchmark("timing", "page", "the results page in a browser"),
        Benchmark("timing", "scale", "ten times the passages, the rows of a workbook and the questions"),
        Benchmark("timing", "service", "prostep serve under load", VERIFIER, True),
        Benchmark("timing", "workers", "a second Ray worker"),
        Benchmark("timing", "parsers", "whether any parser takes more than linear time"),
    )
}
