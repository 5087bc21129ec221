"""What was measured, and the file that keeps it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass
class Cell:
    """A time of atmi's beside another. A time is None if its program failed."""

    row: str
    column: str
    ours: float | None
    theirs: float | None = None
    # The program and variant that gave `theirs`. It is empty if there is nothing to compare with.
    peer: str = ""
    # The highest ratio that meets the goal.
    goal: float | None = None

    @property
    def ratio(self) -> float | None:
        return self.ours / self.theirs if self.ours and self.theirs else None

    @property
    def misses(self) -> bool:
        return self.goal is not None and (self.ratio is None or round(self.ratio, 2) > self.goal)


@dataclass
class Table:
    # The heading of its first column.
    heading: str
    # Its label in the chart, in which `{row}` gives each row a line. Empty leaves it out.
    label: str = ""
    cells: list[Cell] = field(default_factory=list)


@dataclass
class Section:
    """The tables of one run on one machine."""

    machine: str
    tables: list[Table]


Results = dict[str, Section]


def load(path: Path) -> Results:
    try:
        return {
            name: Section(
                section["machine"],
                [
                    Table(table["heading"], table["label"], [Cell(**cell) for cell in table["cells"]])
                    for table in section["tables"]
                ],
            )
            for name, section in json.loads(path.read_text(encoding="utf-8-sig")).items()
        }
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is not a file of results: {error!r}") from error


def update(path: Path, new: Results) -> Results:
    """Replaces those sections of the file, keeps the others, and gives them all."""
    results = {**(load(path) if path.exists() else {}), **new}
    lines = (f"{json.dumps(name)}: {json.dumps(asdict(section))}" for name, section in results.items())
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    path.write_text(text.replace('{"row"', '\n  {"row"'), encoding="utf-8")
    return results
