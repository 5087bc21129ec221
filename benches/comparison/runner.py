"""Starting the programs, and picking the best of each peer's variants."""

import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

Fields = list[str]
# A time, and the name of what gave it.
Best = tuple[float | None, str]


@dataclass(frozen=True)
class Entrant:
    """A program with the words that choose one of its variants."""

    program: str
    words: str = ""
    tbbmalloc: bool = False
    pinned: bool = False

    def __str__(self) -> str:
        aids = ["+tbbmalloc"] * self.tbbmalloc + ["+pinned"] * self.pinned
        return " ".join([self.program, *self.words.split(), *aids])


@dataclass
class Runner:
    ours: Path
    peers: Path | None
    threads: list[int]
    rounds: int
    repeats: str
    timeout: float
    verbose: bool
    problems: list[str] = field(default_factory=list)
    # Where StarPU keeps what it measures of the machine.
    scratch: TemporaryDirectory[str] = field(default_factory=TemporaryDirectory)

    def find(self, name: str) -> Path:
        """One of atmi's programs, or a file in the folder of peers or a folder of that."""
        found = [self.ours / name]
        if self.peers:
            found += [self.peers / name, *sorted(self.peers.glob(f"*/{name}"))]
        for path in found:
            if path.is_file():
                return path.resolve()
        where = f" or {self.peers}" if self.peers else "; give the peers' folder with --peers"
        raise FileNotFoundError(f"`{name}` is not in {self.ours}{where}")

    def run(self, program: str | Path, words: list[str], **variables: str) -> list[Fields]:
        """The program's result lines. A failure is noted, and costs only its own figures."""
        command = [str(program if isinstance(program, Path) else self.find(program)), *words]
        try:
            done = subprocess.run(
                command, env={**os.environ, **variables}, capture_output=True, timeout=self.timeout
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            self.problems.append(str(error))
            return []
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip()[-300:]
            self.problems.append(f"{' '.join(command)} gave {done.returncode}: {cause}")
            return []
        if self.verbose:
            print(done.stdout.decode(), end="", flush=True)
        return [line.split("\t") for line in done.stdout.decode().splitlines() if "\t" in line]

    def run_on_cpu(self, entrant: Entrant, words: str) -> list[Fields]:
        variables = {"ATMI_DEVICES": "cpu", "OMP_WAIT_POLICY": "active"}
        variables |= {"STARPU_SILENT": "1", "STARPU_WORKERS_NOBIND": "1", "OPENBLAS_NUM_THREADS": "1"}
        variables |= {"STARPU_HOME": self.scratch.name, "HWLOC_PLUGINS_PATH": self.scratch.name}
        if entrant.tbbmalloc:
            # LD_PRELOAD cannot name a path with a space.
            library = self.find("lib/libtbbmalloc_proxy.so.2")
            variables |= {"LD_PRELOAD": library.name, "LD_LIBRARY_PATH": str(library.parent)}
        workload, *rest = words.split()
        given = {word.split("=")[0]: word for word in [*self.repeats.split(), *rest, *entrant.words.split()]}
        program = self.find(entrant.program)
        if entrant.pinned:
            variables["PINNED_PROGRAM"], program = str(program), Path(__file__).resolve().with_name("pin.py")
        if workload == "metg":
            return self.run("graphs", [workload, f"program={program}", *given.values()], **variables)
        return self.run(program, [workload, *given.values()], **variables)

    def race(self, words: str, ours: Entrant, *fields: list[Entrant]) -> tuple[float | None, list[Best]]:
        """atmi's time for a workload, and the best time of each field of entrants.

        Every entrant runs once, and each field's winner also without each of its aids. The winners
        and atmi then run in turn for the remaining rounds.
        """
        times: dict[Entrant, list[float]] = defaultdict(list)
        checksums = set()

        def measure(entrant: Entrant) -> float:
            for line in self.run_on_cpu(entrant, words):
                times[entrant].append(float(line[4]))
                checksums.add(line[5])
            return median(times[entrant] or [float("inf")])

        measure(ours)
        winners = []
        for entrants in fields:
            winner = min(entrants, key=measure)
            for aid in ("pinned", "tbbmalloc"):
                other = replace(winner, **{aid: False})
                if other != winner and measure(other) < median(times[winner] or [float("inf")]):
                    winner = other
            winners.append(winner)
        for _ in range(1, self.rounds):
            # A peer that is twenty times slower gains nothing from more rounds, and takes the longest.
            bound = 20 * median(times[ours] or [float("inf")])
            for entrant in [ours, *(it for it in winners if times[it] and min(times[it]) < bound)]:
                measure(entrant)
        if len(checksums) > 1:
            self.problems.append(f"{words}: the checksums differ")
            times.clear()
        result = {entrant: median(figures) for entrant, figures in times.items() if figures}
        return result.get(ours), [(result.get(winner), str(winner)) for winner in winners]


class Tally:
    """The figures of programs that each print many rows, by case and name."""

    def __init__(self) -> None:
        self.figures: dict[tuple[str, str], list[float]] = defaultdict(list)

    def add(self, case: str, name: str, figure: str) -> None:
        self.figures[case, name].append(float(figure))

    def best(self, case: str, pattern: str) -> Best:
        """The lowest median among the names that match."""
        matches: Callable[[str], object] = re.compile(pattern).fullmatch
        found = [(median(it), name) for (of, name), it in self.figures.items() if of == case and matches(name)]
        return min(found) if found else (None, pattern)


def describe_machine(with_gpu: bool) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    parts = [f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else 'an unknown processor'}"]
    if with_gpu:
        query = ["nvidia-smi", "--id=0", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        name, _, driver = subprocess.check_output(query, text=True).strip().rpartition(", ")
        parts.append(f"{name} (driver {driver})")
    return " and ".join(parts)
