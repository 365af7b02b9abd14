"""Run benchmarks and write their tables into docs/benchmarks.md, list them, or check that no table is stale."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks import model_cache
from benchmarks.catalog import BENCHMARKS, Benchmark
from benchmarks.harness import page, paths, versions
from prostep.errors import InputError, ProStepError

PROGRAM = "python -m benchmarks"


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    parser = argparse.ArgumentParser(PROGRAM, description=__doc__, add_help=False, allow_abbrev=False)
    parser.add_argument("names", nargs="*", metavar="list | check | NAME")
    parser.add_argument("--data", type=Path, help="the folder of public data that docs/benchmarks.md describes")
    parser.add_argument("--no-write", action="store_true", help="only print the tables")
    parser.add_argument("--mark", action="store_true", help="with check: say under each stale table that it is")
    parser.add_argument("-h", "--help", action="store_true", help="show this, or the named benchmarks' own options")
    shared, flags = parser.parse_known_args(argv)
    names = shared.names or ["list"]
    try:
        if names not in (["list"], ["check"]):
            for benchmark, options in _plan(names, shared, flags):
                _run(benchmark, options)
        elif shared.help:
            parser.print_help()
        elif flags:
            raise InputError(f"{names[0]} takes no {flags[0]}")
        elif names == ["list"]:
            _list()
        else:
            return _check(mark=shared.mark)
    except (ProStepError, OSError) as error:
        print(f"{PROGRAM}: error: {error}", file=sys.stderr)
        return 1
    return 0


def _list() -> None:
    blocks = page.read(paths.PAGE)
    stale = {block.benchmark for block in blocks if block.marked().note}
    unmeasured = {block.benchmark for block in blocks if block.table == page.UNMEASURED}
    for name, benchmark in BENCHMARKS.items():
        state = "unmeasured" if name in unmeasured else "stale" if name in stale else ""
        print(f"{name:13} {benchmark.subject:9} {state:11} {benchmark.summary}")


def _check(*, mark: bool) -> int:
    if mark:
        page.mark(paths.PAGE)
    faults = list(_faults(page.read(paths.PAGE)))
    for fault in faults:
        print(fault, file=sys.stderr)
    return int(bool(faults))


def _faults(blocks: Sequence[page.Block]) -> Iterator[str]:
    for block in blocks:
        if block.benchmark not in BENCHMARKS:
            yield f"{block.name} is the table of no benchmark"
        elif block.table != page.UNMEASURED and (
            missing := set(BENCHMARKS[block.benchmark].depends) - block.versions.keys()
        ):
            yield f"the marker of {block.name} does not say which {min(missing)} it was measured with"
        elif block != block.marked():
            yield f"{block.name} is out of date: measure it again, or run `{PROGRAM} check --mark`"


def _plan(
    names: Sequence[str], shared: argparse.Namespace, flags: Sequence[str]
) -> list[tuple[Benchmark, argparse.Namespace]]:
    """Return each benchmark with its options. All are read first, so that a slip is not found hours later."""
    plan, unused = [], list(flags)
    for name in names:
        if (benchmark := BENCHMARKS.get(name)) is None:
            raise InputError(f"there is no benchmark {name!r}; see `{PROGRAM} list`")
        if benchmark.timed and len(names) > 1:
            raise InputError(f"{name} is timed, so it must run alone")
        module = benchmark.load()
        parser = argparse.ArgumentParser(f"{PROGRAM} {name}", description=module.__doc__, allow_abbrev=False)
        module.add_options(parser)
        if shared.help:
            parser.print_help()
            continue
        if benchmark.needs_data and not shared.data:
            raise InputError(f"{name} needs --data")
        options, left = parser.parse_known_args(flags, argparse.Namespace(data=shared.data, no_write=shared.no_write))
        plan.append((benchmark, options))
        unused = [flag for flag in unused if flag in left]
    if unused and plan:
        raise InputError(f"no benchmark that is named takes {unused[0]}")
    return plan


def _run(benchmark: Benchmark, options: argparse.Namespace) -> None:
    large = ["cpu-large"] if "large" in getattr(options, "verifiers", ()) else []
    measured_with = versions.current([*benchmark.depends, *large])
    writes = not options.no_write and not getattr(options, "seen", False)
    if not benchmark.timed:
        model_cache.install(paths.RUNS / "model_cache.sqlite")
    for table in benchmark.load().run(options):
        name = f"{benchmark.name}/{table.name}" if table.name else benchmark.name
        print(f"{name}\n\n{table}\n", flush=True)
        if writes and table.name:
            page.write(paths.PAGE, page.Block(name, measured_with, str(table)))


if __name__ == "__main__":
    sys.exit(main())
