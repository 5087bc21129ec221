"""The sections about large kernels. They are printed, and the manual quotes them by hand."""

from statistics import geometric_mean

from .results import Cell, Table
from .runner import Entrant, Runner, Tally

GRIDS = ["empty", *(f"saxpy size={1 << log}" for log in (12, 16, 24))]
GRIDS += ["stencil2d", "reduce", "matmul", "histogram", "histogram_local"]


def pocl_variants(workload: str) -> list[Entrant]:
    variants = ["variant=loopvec"]
    if workload in ("saxpy", "stencil2d"):
        variants += [f"variant=loopvec local={items}" for items in (256, 2048)]
    if workload in ("reduce", "matmul"):
        variants += [f"variant={method} unroll=1" for method in ("loopvec", "cbs")]
    if workload in ("reduce", "matmul", "histogram_local"):
        variants.append("variant=cbs")
    return [Entrant("pocl", words) for words in variants]


def grid(runner: Runner) -> list[Table]:
    table, columns = Table("ns for a launch"), ["PoCL", "rayon, inside", "rayon, outside"]
    rayon = [[Entrant("rayon-grid", f"variant={side}")] for side in ("inside", "outside")]
    for threads in runner.threads:
        for words in GRIDS:
            pocl = pocl_variants(words.split()[0])
            ours, bests = runner.race(f"{words} threads={threads}", Entrant("grids"), pocl, *rayon)
            table.cells += [Cell(f"{words}, {threads} threads", it, ours, *best) for it, best in zip(columns, bests)]
    for column in columns:
        ratios = [cell.ratio for cell in table.cells if cell.column == column and cell.ratio]
        table.cells.append(Cell("geometric mean", column, geometric_mean(ratios) if ratios else None))
    return [table]


def plates(runner: Runner, rows: dict[str, str]) -> list[Table]:
    figures = Tally()
    for row, words in [*rows.items()] * runner.rounds:
        for line in runner.run("heat_peers", [*words.split(), *runner.repeats.split()]):
            figures.add(row, line[0], line[4])
    cells = [Cell(row, "Best peer", figures.best(row, "atmi.*")[0], *figures.best(row, "(?!atmi).*")) for row in rows]
    return [Table("ns for a step", "", cells)]


def heat(runner: Runner) -> list[Table]:
    rows = {
        f"{size} x {size}, {threads} threads": f"cpu size={size} steps={steps} threads={threads}"
        for threads in runner.threads
        for size, steps in [(256, 2000), (4096, 40)]
    }
    return plates(runner, rows)


def heat_gpu(runner: Runner) -> list[Table]:
    return plates(runner, {"8192 x 8192": f"gpu size=8192 steps=50 threads={max(runner.threads)}"})
