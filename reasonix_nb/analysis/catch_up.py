"""What a kernel has to run so that cells come out as they would in one run from the top."""

from collections.abc import Collection, Sequence

from msgspec import structs

from reasonix_nb.analysis.dataflow import cells_to_refresh, defined_names, undefined_names
from reasonix_nb.notebook.cells import Cell


def catch_up(history: Sequence[Cell], cells: Sequence[Cell], asked: Collection[str]) -> list[Cell]:
    """`history` is what the kernel has run, in order; whatever failed has no id there."""
    latest: dict[str, tuple[int, str]] = {}
    changed_at: dict[str, int] = {}
    for index, cell in enumerate(history):
        if latest.get(cell.id, (0, None))[1] != cell.source:
            changed_at[cell.id] = index
        latest[cell.id] = index, cell.source
    # Dataflow cannot see through files, so no run counts that predates an edit to a cell above.
    trusted, newest_edit = set(), 0
    for cell in cells:
        ran_at, source = latest.get(cell.id, (0, None))
        if source != cell.source or ran_at < newest_edit:
            break
        newest_edit = max(newest_edit, changed_at[cell.id])
        trusted.add(cell.id)
    trusted.difference_update(asked)
    known = [cell if cell.id in trusted else structs.replace(cell, id="") for cell in history]
    return cells_to_refresh(known, cells)


def would_use_leftovers(
    history: Sequence[Cell], cells: Sequence[Cell], due: Sequence[Cell]
) -> bool:
    """Whether one of `due` reads a name that the kernel holds but a run from the top would not."""
    undefined = undefined_names(cells)
    return not defined_names(history).isdisjoint(name for c in due for name in undefined[c.id])
