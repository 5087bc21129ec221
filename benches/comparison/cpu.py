"""The sections about task graphs on the CPU."""

from dataclasses import replace
from math import isqrt

from .results import Cell, Table
from .runner import Entrant, Runner

GRAPHS = ["independent", "chain", "stencil", "wavefront", "random"]
ATMI = Entrant("graphs")
# Tasks for each thread at each grain, so that a run takes some 5 to 10 ms.
TASKS = {100: 16384, 1000: 4096, 10000: 512}


def entrants(*variants: str, tbbmalloc: bool = True) -> list[Entrant]:
    pairs = (variant.split("/") for variant in variants)
    return [Entrant(program, f"variant={name}", tbbmalloc, pinned=True) for program, name in pairs]


def handed_the_edges(graph: str) -> list[Entrant]:
    others = ["tbb/group", "rayon/spawn"] if graph == "independent" else ["tbb/flow", "tbb/order"]
    return entrants("taskflow/async", "taskflow/static", *others)


def inferring(threads: int) -> list[Entrant]:
    """They are slow enough to get one repeat. Without a window, libgomp's time is quadratic."""
    starpu = "starpu/lws" if threads <= 4 else "starpu/lws-1"
    variants = entrants("libomp/task", "libomp/window", "gomp/window", starpu)
    return [replace(it, words=f"{it.words} reps=1 ms=0") for it in variants]


def flat(runner: Runner) -> list[Table]:
    explicit = Table("Against Taskflow, oneTBB and rayon (goal 0.5)", "CPU graphs / Taskflow, oneTBB, rayon")
    inferred = Table("Against OpenMP and StarPU (goal 0.1)", "CPU graphs / OpenMP, StarPU")
    for graph in GRAPHS:
        for threads in runner.threads:
            fields = [handed_the_edges(graph)] + [inferring(threads)] * (graph != "independent")
            ours, bests = runner.race(f"{graph} threads={threads}", ATMI, *fields)
            for table, best, goal in zip([explicit, inferred], bests, [0.5, 0.1]):
                table.cells.append(Cell(graph, f"{threads} threads", ours, *best, goal))
    return [explicit, inferred]


def grains(runner: Runner) -> list[Table]:
    table = Table("Graph, grain (goal 1.05)", "CPU graphs, longer tasks / best peer")
    for grain, share in TASKS.items():
        for graph in GRAPHS:
            for threads in runner.threads:
                tasks = min(32768, share * (1 if graph == "chain" else threads))
                size = {"stencil": tasks // 64, "wavefront": isqrt(tasks)}.get(graph, tasks)
                words = f"{graph} size={size} grain={grain} threads={threads}"
                ours, [best] = runner.race(words, ATMI, handed_the_edges(graph))
                table.cells.append(Cell(f"{graph}, {grain}", f"{threads} threads", ours, *best, 1.05))
    return [table]


def metg(runner: Runner) -> list[Table]:
    table = Table("Goal 1, and 0.33 from 16 threads", "METG / best peer")
    for threads in runner.threads:
        ours, [best] = runner.race(f"metg threads={threads}", ATMI, handed_the_edges("stencil"))
        goal = 0.33 if threads >= 16 else 1.0
        table.cells.append(Cell("METG(50%), µs", f"{threads} threads", ours, *best, goal))
    return [table]


def fib(runner: Runner) -> list[Table]:
    table = Table("Against rayon's `join` (goal 1.05)", "Fork-join / rayon")
    rayon = entrants("rayon/join", tbbmalloc=False)
    for threads in runner.threads:
        ours, [best] = runner.race(f"fib size=30 threads={threads}", ATMI, rayon)
        table.cells.append(Cell("fib", f"{threads} threads", ours, *best, 1.05))
    return [table]


def replay(runner: Runner) -> list[Table]:
    table = Table("Against Taskflow's and oneTBB's replay (goal 0.67)", "CPU replay / Taskflow, oneTBB")
    for graph in GRAPHS:
        peers = entrants("taskflow/replay", *["tbb/replay"] * (graph != "independent"), tbbmalloc=False)
        for threads in runner.threads:
            ours, [best] = runner.race(f"{graph} threads={threads}", Entrant("graphs", "variant=replay"), peers)
            table.cells.append(Cell(graph, f"{threads} threads", ours, *best, 0.67))
    return [table]


def wide(runner: Runner) -> list[Table]:
    threads = max(runner.threads)
    lines = runner.run_on_cpu(Entrant("wide"), f"all threads={threads} ms=0")
    table = Table(f"Case, {threads} threads")
    for small, large in zip(lines[::2], lines[1::2]):
        row = f"`{large[1]}`, {int(large[3].removeprefix('size=')):,}"
        table.cells.append(Cell(row, "At that size / at a tenth", float(large[4]), float(small[4]), small[3]))
    return [table]
