"""Lint's rules for names that a fresh run would not find."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from reasonix_nb.analysis import platforms
from reasonix_nb.analysis.steps import ANYTHING, steps_of
from reasonix_nb.analysis.syntax import AUTOMAGIC, WORD, python_of
from reasonix_nb.analysis.trace import CellTrace, Trace

_IPYTHON_NAMES = re.compile(r"_{1,3}|_i{1,3}|_i?\d+|_[iod]h|_exit_code|__class__|__builtin__")
_MAY_DEFINE_ANYTHING = re.compile(r"\bimport +\*|%(?:run|pylab)\b")


class Missing(NamedTuple):
    """The first use of a name that is not defined by then. Cells are indices."""

    cell: int
    line: int
    name: str
    rule: str
    problem: str
    defined_in: int | None = None
    """The cell below that defines it."""


def missing_names(trace: Trace, variables: Collection[str] | None) -> Iterator[Missing]:
    """`variables` are the names in the live kernel, if there is one."""
    writers = defaultdict(list)
    for index, traced in enumerate(trace.cell_traces):
        for name, version in traced.writes.items():
            if version is not None:
                writers[name].append(index)
    cells = [traced.cell for traced in trace.cell_traces]
    exempt = platforms.provided_names(cells, trace.final)
    for index, traced in enumerate(trace.cell_traces):
        code = python_of(traced.cell)
        if (steps := steps_of(code)) is None:
            # The cell may define these names, so report only its syntax error.
            if _MAY_DEFINE_ANYTHING.search(code):
                return
            exempt.update(WORD.findall(code))
        exempt.update(name for step in steps or () for name in step.may_define)
        if (automagic := AUTOMAGIC.match(code)) and automagic[1] in traced.missing:
            if automagic[1] in ("run", "pylab"):
                return
            continue
        for name, line in (traced.maybe_missing | traced.missing).items():
            if name in exempt or _IPYTHON_NAMES.fullmatch(name):
                continue
            if _may_be_defined_in_time(traced, name) and (writers[name] or writers[ANYTHING]):
                continue
            exempt.add(name)
            below = writers[name][bisect_left(writers[name], index) :]
            cause = _cause(traced, index, name, below, variables, bool(writers[ANYTHING]))
            yield Missing(index, line, name, *cause)


def _may_be_defined_in_time(traced: CellTrace, name: str) -> bool:
    """Whether the use may wait for a later call, or for a later turn of a loop."""
    if name in traced.certainly_missing:
        return False
    steps = steps_of(python_of(traced.cell)) or ()
    return not any(name in step.now.reads and name not in step.now.binds for step in steps)


def _cause(
    traced: CellTrace,
    index: int,
    name: str,
    writers_below: Sequence[int],
    variables: Collection[str] | None,
    may_come_later: bool,
) -> tuple[str, str, int | None]:
    # Databricks and Colab save a count of 0, which says nothing of a run.
    has_run = traced.cell.count and not traced.cell.error and name in traced.certainly_missing
    if name in traced.reads:
        deleter = (traced.reads[name].writer or 0) + 1
        return "undefined-name", f"is used after cell {deleter} deletes it", None
    if later := next((at for at in writers_below if at > index), None):
        return "use-before-definition", f"is not defined until cell {later + 1}", later
    if name in (variables or ()):
        return "leftover-state", "is in the kernel, but no cell above defines it", None
    if writers_below:
        return "use-before-definition", "is used before this cell defines it", None
    above = " above" if may_come_later else ""
    if variables is None and has_run:
        return "leftover-state", f"is defined by no cell{above}, yet this one once ran", None
    return "undefined-name", f"is not defined by any cell{above}", None
