"""The tool that looks without running anything."""

import re
from collections.abc import Sequence

from reasonix_nb.errors import ReasonixError
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.notebook.handles import digest, ranges, select
from reasonix_nb.notebook.outputs import as_text
from reasonix_nb.notebook.view import header
from reasonix_nb.tools.bench import Bench, Result

_CELLS = re.compile(r"all|(?:c\d+(?:-c?\d*)?[\s,]*)+")
_PAGED = re.compile(r"(.*?)[\s,]+page (\d+)", re.DOTALL)
_MOST_FOUND = 60
NO_KERNEL = "No kernel is running yet; run or python starts one."


def read(bench: Bench, what: str) -> Result:
    """Cells with outputs (c3 c5-c7), `markdown`, `find TEXT`, `variables`, or a variable's name \
(dtypes, missing counts, first rows)."""
    what = what.strip().strip("`")
    paged = _PAGED.fullmatch(what)
    what, page = (paged[1], int(paged[2])) if paged else (what, 0)
    if what == "markdown":
        cells = [cell for cell in bench.workspace.drafted() if cell.kind == "markdown"]
        return Result(_cells(bench, cells, page) or "There is no markdown.")
    if _CELLS.fullmatch(what):
        cells = [cell for cell in select(what, bench.workspace.drafted()) if not cell.is_own]
        return Result(_cells(bench, cells, page) or "That is one of the user's prompts to you.")
    if what.startswith("find "):
        return Result(bench.bounded(_find(bench.workspace.drafted(), what[5:].strip())))
    if what == "variables":
        return Result(bench.bounded(bench.kernel.inquire("listing") or NO_KERNEL))
    return Result(bench.bounded("\n".join(variable(bench, name) for name in what.split() or [""])))


def variable(bench: Bench, name: str) -> str:
    if summary := bench.kernel.inquire("describe", name.strip(",")):
        return summary
    if not name.strip(",").isidentifier():
        raise ReasonixError(f"`{name[:80]}` is not a cell or a name. Use python for expressions.")
    if bench.kernel.is_own and not bench.kernel.inquire("names"):
        raise ReasonixError(NO_KERNEL)
    raise ReasonixError(f"The kernel has no variable `{name}`.")


def _cells(bench: Bench, cells: Sequence[Cell], page: int) -> str:
    if page and len(cells) == 1:
        return _page(bench, cells[0], page)
    parts, room = [], bench.room
    for index, cell in enumerate(cells):
        if room <= 0:
            parts.append(f"[{ranges(each.id for each in cells[index:])} left out; read them next]")
            break
        parts.append(_cell(bench, cell, max(bench.room // len(cells), min(bench.room, 1500))))
        room -= len(parts[-1])
    return "\n".join(parts)


def _cell(bench: Bench, cell: Cell, output_room: int) -> str:
    view, hint = bench.view, f"; read `{cell.id} page 1`"
    output = as_text(cell.outputs)
    if view.is_shown(cell):
        lines = [f"{header(cell)} source as before"]
    elif len(cell.source) <= bench.room:
        lines = [view.show(cell)]
    else:
        view.note(cell, shown=False)
        lines = [header(cell), bench.bounded(cell.source, hint=hint)]
    if not output:
        return "\n".join(lines + ["No output."] * (cell.kind == "code"))
    if len(output) <= output_room and not view.is_news(f"{cell.id} output", digest(output)):
        return "\n".join([*lines, "Output as before."])
    return "\n".join([*lines, "Output:", bench.bounded(output, output_room, hint)])


def _page(bench: Bench, cell: Cell, page: int) -> str:
    text = bench.vault.mask(f"{cell.source}\nOutput:\n{as_text(cell.outputs)}")
    pages = -(-len(text) // bench.room)
    if page > pages:
        raise ReasonixError(f"{cell.id} has {pages} pages.")
    if not bench.view.is_current(cell):
        bench.view.note(cell, shown=False)
    part = text[(page - 1) * bench.room : page * bench.room]
    return f"[{cell.id} page {page} of {pages}]\n{part}"


def _find(cells: Sequence[Cell], text: str) -> str:
    text = text.casefold()
    found = [
        f"{cell.id}: {line.strip()}"
        for cell in cells
        if text in cell.source.casefold() and not cell.is_own
        for line in cell.source.split("\n")
        if text in line.casefold()
    ]
    more = [f"and {len(found) - _MOST_FOUND} more"] if len(found) > _MOST_FOUND else []
    return "\n".join(found[:_MOST_FOUND] + more) or "Not found."
