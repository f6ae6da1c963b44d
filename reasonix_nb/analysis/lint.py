"""Lint rules for code that would fail or differ in a fresh run, and for clutter."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from msgspec import Struct

from reasonix_nb.analysis.duplicates import find_duplicates
from reasonix_nb.analysis.steps import WORD, steps_of
from reasonix_nb.analysis.syntax import AUTOMAGIC, python_of, syntax_error
from reasonix_nb.analysis.trace import Trace
from reasonix_nb.notebook.cells import Cell, runnable

_IPYTHON_NAMES = re.compile(r"_{1,3}|_i{1,3}|_i?\d+|_[iod]h|_exit_code|__class__")
_IMPORTED_FOR_EFFECT = re.compile(
    r"__future__|sklearn\.experimental|mpl_toolkits\.mplot3d|"
    r"(?:janitor|swifter|hvplot|cufflinks|rioxarray|scienceplots|japanize_matplotlib|"
    r"koreanize_matplotlib|pandas_profiling|ydata_profiling|import_ipynb|hdf5plugin)$"
)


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
    writers = defaultdict(list)
    reported: set[str] = set()
    for index, traced in enumerate(trace.cell_traces):
        for name, version in traced.writes.items():
            if version is not None:
                writers[name].append(index)
    for index, traced in enumerate(trace.cell_traces):
        cell = traced.cell
        if steps_of(python_of(cell)) is None:
            # The cell may define these names, so report only its syntax error.
            reported.update(WORD.findall(cell.code))
        never_defined = {name: at for name, at in traced.maybe_missing.items() if not writers[name]}
        for name, line in (never_defined | traced.missing).items():
            if name in reported or _IPYTHON_NAMES.fullmatch(name):
                continue
            if not writers[name] and AUTOMAGIC.match(cell.code):
                continue
            reported.add(name)
            below = bisect_left(writers[name], index)
            ran_before = cell.count is not None and not cell.error
            if name in traced.reads:
                deleter = (traced.reads[name].writer or 0) + 1
                rule, problem = "undefined-name", f"is used after cell {deleter} deletes it"
            elif later := [at for at in writers[name][below : below + 2] if at > index]:
                rule, problem = "use-before-definition", f"is not defined until cell {later[0] + 1}"
            elif name in (variables or ()):
                rule, problem = "leftover-state", "is in the kernel, but no cell above defines it"
            elif below < len(writers[name]):
                rule, problem = "use-before-definition", "is used before this cell defines it"
            elif variables is None and ran_before:
                rule, problem = "leftover-state", "is defined by no cell, yet this one once ran"
            else:
                rule, problem = "undefined-name", "is not defined by any cell"
            yield index, line, rule, f"`{name}` {problem}."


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
    for duplicate in find_duplicates([python_of(cell) for cell in cells]):
        cell = (
            "this cell"
            if duplicate.first_cell == duplicate.cell
            else f"cell {duplicate.first_cell + 1}"
        )
        message = (
            f"Lines {duplicate.line}-{duplicate.last_line} have the same steps as {cell} "
            f"from line {duplicate.first_line}."
        )
        yield duplicate.cell, duplicate.line, "duplicate-code", message


def _unused_imports(cells: Sequence[Cell]) -> _Findings:
    used: set[str] = set()
    imported = []
    for index, cell in enumerate(cells):
        steps = steps_of(python_of(cell))
        if steps is None:
            used.update(WORD.findall(cell.code))
        for step in steps or ():
            used |= step.mentioned
            imported += [(index, step, name) for name in step.imports if name in step.now.binds]
    lines = {index: cells[index].source.split("\n") for index in {at for at, _, _ in imported}}
    for index, step, name in imported:
        line = step.now.binds[name]
        is_kept = name in used or _IMPORTED_FOR_EFFECT.match(step.imports[name])
        if not is_kept and "noqa" not in "".join(lines[index][line - 1 : line]):
            yield index, line, "unused-import", f"`{name}` is imported and never used."


def _randomness(trace: Trace) -> _Findings:
    for index, traced in enumerate(trace.cell_traces):
        if traced.unseeded:
            line, name = min(traced.unseeded)
            yield index, line, "unseeded-random", f"`{name}` has no seed, so each run differs."
