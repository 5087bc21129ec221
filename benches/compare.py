#!/usr/bin/env python3
"""Runs atmi's benchmarks and other runtimes' in turn, and rewrites docs/performance.md.

README.md says which programs the folder of peers holds.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

from comparison import builds, cpu, gpu, kernels, page, results
from comparison.results import Results, Section
from comparison.runner import Runner, describe_machine

HERE = Path(__file__).resolve().parent
ALL = {"cpu": cpu.flat, "grains": cpu.grains, "metg": cpu.metg, "replay": cpu.replay, "fib": cpu.fib}
ALL |= {"gpu": gpu.both, "wide": cpu.wide}
IN_THE_PAGE = {**ALL, "builds": builds.builds}
SECTIONS = {**IN_THE_PAGE, "grid": kernels.grid, "heat": kernels.heat, "heat_gpu": kernels.heat_gpu}


def parse_options() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)}; default: {', '.join(ALL)}")
    add("--peers", type=Path, help="folder of the other runtimes' programs")
    add("--bin", type=Path, default=HERE.parent / "target/release", help="folder of atmi's benchmarks")
    add("--save", type=Path, metavar="FILE", help="add the results to this file, and leave the page alone")
    add("--load", type=Path, metavar="FILE", help="measure nothing, and rewrite the page from this file")
    add("--threads", type=int, nargs="+", default=sorted({2, *(n for n in (4, 16) if n <= cores)}))
    add("--rounds", type=int, default=3, help="times that atmi and the best peer are started")
    add("--reps", type=int, default=3, help="least repeats within a program")
    add("--ms", type=int, default=50, help="least time of those repeats")
    add("--timeout", type=float, default=60, help="seconds for one program")
    add("--verbose", action="store_true", help="also print every result line")
    options = parser.parse_args()
    for name in options.sections:
        if name not in SECTIONS:
            parser.error(f"`{name}` is not one of {', '.join(SECTIONS)}")
    if options.load and options.save:
        parser.error("--load measures nothing, so there is nothing to --save")
    if options.rounds < 1 or min(options.threads) < 2:
        parser.error("--rounds must be at least 1, and --threads at least 2")
    return options


def measure(options: argparse.Namespace) -> tuple[Results, list[str]]:
    """Prints and saves each section as it ends. Gives them all, and what went wrong."""
    repeats = f"reps={options.reps} ms={options.ms}"
    runner = Runner(
        options.bin, options.peers, options.threads, options.rounds, repeats, options.timeout, options.verbose
    )
    measured: Results = {}
    for name in options.sections or ALL:
        start = time.monotonic()
        try:
            measured[name] = Section(describe_machine(name.endswith("gpu")), SECTIONS[name](runner))
        except (OSError, subprocess.CalledProcessError) as error:
            runner.problems.append(f"the section {name} was left out: {error}")
            continue
        print(f"{name}, in {time.monotonic() - start:.0f} s\n\n{page.markdown(measured[name])}", flush=True)
        if options.save:
            results.update(options.save, {name: measured[name]})
    return measured, runner.problems


def publish(new: Results) -> None:
    """Puts sections into the page, its chart and the results behind them, and keeps the others."""
    new = {name: section for name, section in new.items() if name in IN_THE_PAGE}
    if not new:
        return
    path = HERE.parent / "docs/performance.md"
    path.write_text(page.rewrite(path.read_text(encoding="utf-8"), new), encoding="utf-8")
    kept = results.update(HERE / "results.json", new)
    if any(table.label for section in new.values() for table in section.tables):
        from comparison import chart

        chart.draw({name: kept[name] for name in ALL if name in kept}, path.with_suffix(".svg"))


def main() -> int:
    options = parse_options()
    problems: list[str] = []
    try:
        if options.load:
            saved = results.load(options.load)
            problems = [f"{options.load} has no section {name}" for name in options.sections if name not in saved]
            publish({name: saved[name] for name in options.sections or saved if name in saved})
        else:
            measured, problems = measure(options)
            if not options.save:
                publish(measured)
    except ImportError as error:
        problems.append(f"the chart needs matplotlib ({error}); install it and --load {HERE / 'results.json'}")
    except (OSError, ValueError) as error:
        problems.append(str(error))
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
