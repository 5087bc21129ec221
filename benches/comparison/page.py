"""Tables in Markdown, and their places in the manual."""

import re

from .results import Cell, Results, Section, Table


def figure(value: float | None) -> str:
    if value is None:
        return "failed"
    return f"{value:,.0f}" if value >= 20 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def text_of(cell: Cell) -> str:
    text = figure(cell.ours)
    if cell.peer:
        text += f" / {figure(cell.theirs)}"
    if cell.ratio:
        text += f" = {cell.ratio:.2f}" if cell.ratio >= 0.1 else f" = {cell.ratio:.3f}"
    return f"**{text}**" if cell.misses else text


def markdown_of_table(table: Table) -> str:
    texts = {(cell.row, cell.column): text_of(cell) for cell in table.cells}
    rows, columns = (list(dict.fromkeys(key[axis] for key in texts)) for axis in (0, 1))
    lines = [[table.heading, *columns], ["---"] * (1 + len(columns))]
    lines += [[row, *(texts.get((row, column), "") for column in columns)] for row in rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def markdown(section: Section) -> str:
    return "\n".join([*map(markdown_of_table, section.tables), f"Measured on {section.machine}.\n"])


def rewrite(page: str, results: Results) -> str:
    """Replaces what lies between each section's markers."""
    for name, section in results.items():
        start, end = f"<!-- compare.py {name} -->", "<!-- end -->"
        between = re.compile(f"{re.escape(start)}(?:(?!<!--).)*{end}", re.DOTALL)
        page, count = between.subn(lambda _: f"{start}\n{markdown(section)}{end}", page)
        if count != 1:
            raise ValueError(f"the page must have `{start}` once, and then `{end}`")
    return page
