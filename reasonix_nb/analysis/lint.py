"""Lint rules for code that would fail or differ in a fresh run, and for clutter."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from msgspec import Struct

from reasonix_nb.analysis.duplicates import find_duplicates
from reasonix_nb.analysis.imports import unused_imports
from reasonix_nb.analysis.missing import missing_names
from reasonix_nb.analysis.steps import steps_of
from reasonix_nb.analysis.syntax import python_of, syntax_error
from reasonix_nb.analysis.trace import Trace
from reasonix_nb.notebook.cells import Cell, runnable


class Finding(Struct, frozen=True):
    """One lint finding, located by cell and line."""

    cell: int
    """The cell's 1-based position among all cells. Messages number other cells the same way."""
    cell_id: str
    line: int
    rule: str
    message: str


_Findings = Iterator[tuple[int, int, str, str]]
"""A cell's index, a line, a rule and a message."""


def lint(cells: Sequence[Cell], variables: Collection[str] | None = None) -> list[Finding]:
    """`variables` are the names in the live kernel, if there is one."""
    trace = Trace(cells)
    found = {
        *_syntax(cells),
        *_missing_names(trace, variables),
        *_run_order(cells),
        *_stale_results(trace),
        *_duplicates(cells),
        *_unused_imports(cells),
        *_randomness(trace),
    }
    return [
        Finding(index + 1, cells[index].id, line, rule, message)
        for index, line, rule, message in sorted(found)
        if not cells[index].is_prompt
    ]


def _syntax(cells: Sequence[Cell]) -> _Findings:
    for index, cell in enumerate(cells):
        if steps_of(python_of(cell)) is None and (error := syntax_error(cell.code)):
            location, _, problem = error.partition(": ")
            yield index, int(location.removeprefix("line ")), "syntax-error", problem


def _missing_names(trace: Trace, variables: Collection[str] | None) -> _Findings:
    for use in missing_names(trace, variables):
        yield use.cell, use.line, use.rule, f"`{use.name}` {use.problem}."


def _run_order(cells: Sequence[Cell]) -> _Findings:
    counts = [(at, cell.count) for at, cell in enumerate(cells) if cell.count and runnable([cell])]
    inversions = [(above, below) for above, below in pairwise(counts) if below[1] < above[1]]
    if inversions:
        (above, later), (index, count) = inversions[0]
        more = f" The order breaks in {len(inversions)} places." if inversions[1:] else ""
        message = f"Ran as [{count}], before cell {above + 1} above it ran as [{later}].{more}"
        yield index, 1, "out-of-order", message


def _stale_results(trace: Trace) -> _Findings:
    """Cells whose execution counts show that they saw other values than a fresh run would give."""
    written = defaultdict(list)
    for index, traced in enumerate(trace.cell_traces):
        for name in traced.writes if traced.cell.count else ():
            written[name].append((traced.cell.count or 0, index))
    for runs in written.values():
        runs.sort()
    for index, traced in enumerate(trace.cell_traces):
        if not (count := traced.cell.count):
            continue
        for name, (_, writer) in sorted(traced.reads.items()):
            if writer is None or name in trace.imports or not name.isidentifier():
                continue
            writer_count = trace.cell_traces[writer].cell.count or 0
            if writer_count > count:
                message = (
                    f"Ran as [{count}], but cell {writer + 1} set `{name}` later, "
                    f"as [{writer_count}]."
                )
                yield index, 1, "stale-cell", message
                break
            at = bisect_left(written[name], (count, 0))
            last_count, last = written[name][at - 1] if at else (0, 0)
            if last > index and last_count > writer_count > 0:
                message = f"Ran with the `{name}` that cell {last + 1}, below it, had set."
                yield index, 1, "out-of-order", message
                break


def _duplicates(cells: Sequence[Cell]) -> _Findings:
    for copy in find_duplicates([python_of(cell) for cell in cells]):
        yield copy.cell, copy.line, "duplicate-code", copy.message(f"cell {copy.first_cell + 1}")


def _unused_imports(cells: Sequence[Cell]) -> _Findings:
    for unused in unused_imports(cells):
        yield unused.cell, unused.line, "unused-import", unused.message


def _randomness(trace: Trace) -> _Findings:
    for index, traced in enumerate(trace.cell_traces):
        if traced.unseeded:
            line, name = min(traced.unseeded)
            yield index, line, "unseeded-random", f"`{name}` has no seed, so each run differs."
