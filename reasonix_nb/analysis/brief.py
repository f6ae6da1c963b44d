"""The findings that `refactor` hands to the model: those that it can fix and change no result."""

from collections.abc import Iterator, Sequence

from reasonix_nb.analysis.duplicates import find_duplicates
from reasonix_nb.analysis.imports import unused_imports
from reasonix_nb.analysis.missing import missing_names
from reasonix_nb.analysis.syntax import python_of
from reasonix_nb.analysis.trace import Trace
from reasonix_nb.notebook.cells import Cell


def refactor_brief(cells: Sequence[Cell]) -> list[str]:
    """A line for each finding. Cells go by their ids, which are all that the model knows."""
    return [
        f"{cells[index].id}: {message}"
        for index, _, message in sorted(set(_findings(cells)))
        if _is_checked(cells[index])
    ]


def _findings(cells: Sequence[Cell]) -> Iterator[tuple[int, int, str]]:
    trace = Trace(cells)
    for use in missing_names(trace, None):
        # The run stops here, and the cure is to move code. Any other missing name needs a guess.
        if use.defined_in and use.name in trace.cell_traces[use.cell].certainly_missing:
            definer = cells[use.defined_in]
            if _is_checked(definer):
                yield use.cell, use.line, f"`{use.name}` is not defined until {definer.id}."
    sources = [python_of(cell) if _is_checked(cell) else "" for cell in cells]
    for copy in find_duplicates(sources):
        yield copy.cell, copy.line, copy.message(cells[copy.first_cell].id)
    for unused in unused_imports(cells):
        if unused.has_no_effect:
            yield unused.cell, unused.line, unused.message


def _is_checked(cell: Cell) -> bool:
    """A skipped cell's edit cannot be verified, and an expected error is itself a result."""
    return not (cell.is_prompt or cell.is_skipped or cell.may_fail)
