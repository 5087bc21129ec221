"""The sections about tasks on an NVIDIA GPU. Each program runs once, and repeats by itself."""

from .results import Cell, Table
from .runner import Runner, Tally

GRAPHS = ["chain", "independent", "stencil", "random"]
# Each row's label, its grain, atmi's variant, the peers' names, and its goal.
ROWS = [
    ("First run / CUDASTF's streams (goal 0.5; chain 0.59)", 0, "once", "stf-stream", 0.5),
    ("Time loop / CUDASTF's cached graphs (goal 0.5)", 0, "loop", "stf-graph.*-cached", 0.5),
    ("Time loop / one stream (goal 0.33)", 0, "loop", "one-stream-.*", 0.33),
    ("Replay / a hand-built CUDA graph (goal 1.05)", 0, "replay", "graph-replay", 1.05),
    ("20 µs kernels / the best hand-written streams (goal 1.05)", 20, "once", r"streams-\d+", 1.05),
]
ROUND_TRIPS = [
    ("Launch and wait / plain CUDA (goal 1.1)", "launch-wait", "stream-sync", 1.1),
    ("CPU and GPU in turn, mapped / CUDASTF (goal 0.5)", "ping-pong/mapped", "stf-.*", 0.5),
    ("CPU and GPU in turn, copied / CUDASTF (goal 0.5)", "ping-pong/copied", "stf-.*", 0.5),
]


def tally(runner: Runner, commands: list[tuple[int, str]]) -> Tally:
    figures = Tally()
    for grain, command in commands:
        program, *words = command.split()
        for case, name, _, figure, *_ in runner.run(program, words, GRAIN=str(grain)):
            figures.add(case, name, figure)
    return figures


def graphs(runner: Runner) -> list[Table]:
    ours = "gpu_graphs graphs grain={} variant={}".format
    at_zero = [ours(0, "once"), "tasks_stf stream", ours(0, "loop"), "tasks_stf graph", "tasks_stf graph-tokens"]
    at_zero += ["tasks one", ours(0, "replay"), "tasks graph"]
    figures = tally(runner, [*((0, it) for it in at_zero), (20, ours(20, "once")), (20, "tasks multi")])
    table = Table("Work / peer", "GPU: {row}")
    for row, grain, variant, peers, goal in ROWS:
        for graph in GRAPHS:
            case, aim = f"{graph}/{grain}us", 0.59 if (graph, peers) == ("chain", "stf-stream") else goal
            time, _ = figures.best(case, f"atmi-{variant}")
            table.cells.append(Cell(row, graph, time, *figures.best(case, peers), aim))
    return [table]


def round_trips(runner: Runner) -> list[Table]:
    figures = tally(runner, [(0, "gpu_graphs latency"), (0, "latency")] * min(runner.rounds, 2))
    cells = [
        Cell(row, "A round", figures.best(case, "atmi")[0], *figures.best(case, peers), goal)
        for row, case, peers, goal in ROUND_TRIPS
    ]
    return [Table("Work / peer", "GPU: {row}", cells)]


def both(runner: Runner) -> list[Table]:
    return graphs(runner) + round_trips(runner)
