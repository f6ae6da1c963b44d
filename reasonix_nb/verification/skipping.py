"""A check runs no Reasonix line, so it cannot run the cells that need what such a line binds."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from reasonix_nb.analysis.dataflow import upstream
from reasonix_nb.notebook.cells import Cell

_ASSIGNED = re.compile(r"^[ \t]*([\w.]+)[ \t]*=[ \t]*%reasonix\b", re.MULTILINE)
_STORED_TO = re.compile(r"%reasonix(?: +\w+)?(?: +--[\w-]+)* +--to[= ]+(\w+)")


def skip_dependents(cells: Sequence[Cell]) -> list[Cell]:
    """The cells, with the `skip-execution` tag on those that depend on a Reasonix line."""
    skipped = dependents(cells)
    return [_tagged(cell) if n in skipped else cell for n, cell in enumerate(cells)]


def dependents(cells: Sequence[Cell]) -> list[int]:
    """The positions, from 0, of the cells that read such a name, directly or through others."""
    bindings = {n: code for n, cell in enumerate(cells) if (code := _bindings(cell))}
    if not bindings:
        return []
    traced: list[Cell] = []
    missing: set[str] = set()
    for n, cell in enumerate(cells):
        own = Cell(str(n), "code", "" if cell.is_skipped else cell.code)
        if n in bindings:
            # The names are missing for the rest of their own cell as well as for later ones.
            above, below = (Cell(f"{side} {n}", "code", bindings[n]) for side in ("above", "below"))
            traced += above, own, below
            missing |= {above.id, below.id}
        else:
            traced.append(own)
    sources = upstream(traced)
    for cell in traced:
        if sources[cell.id] & missing:
            missing.add(cell.id)
    return [n for n in range(len(cells)) if str(n) in missing]


def _bindings(cell: Cell) -> str:
    """Python that binds what the cell's Reasonix lines bind."""
    if cell.kind != "code" or cell.is_skipped or cell.code == cell.source:
        return ""
    text = cell.source.lstrip()
    if text.startswith("%%reasonix"):
        text = text.partition("\n")[0]
    return "".join(
        f"{name} = None\n" for name in _ASSIGNED.findall(text) + _STORED_TO.findall(text)
    )


def _tagged(cell: Cell) -> Cell:
    return replace(cell, extra={"metadata": {"tags": [*cell.tags, "skip-execution"]}})
