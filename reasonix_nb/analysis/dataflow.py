"""What cells define and use, and what an edit leaves out of date."""

from collections import defaultdict
from collections.abc import Container, Sequence
from functools import lru_cache
from heapq import heappop, heappush
from typing import NamedTuple

from reasonix_nb.analysis.steps import steps_of
from reasonix_nb.analysis.syntax import python_of
from reasonix_nb.analysis.trace import PREDEFINED, UNDEFINED, CellTrace, Origin, Trace
from reasonix_nb.notebook.cells import Cell, runnable


class Flow(NamedTuple):
    defines: tuple[str, ...]
    uses: tuple[str, ...]
    """What it takes from other cells, in its functions' bodies too."""
    mutates: tuple[str, ...]


def flow(cell: Cell) -> Flow:
    """One cell by itself, so a call such as `np.sort(x)` counts unless the cell imports `np`."""
    steps = steps_of(python_of(cell)) or ()
    defines: dict[str, int] = {}
    uses: set[str] = set()
    mutates: set[str] = set()
    for step in steps:
        uses |= (
            step.now.reads.keys() | (step.now.optional_reads & step.mentioned)
        ) - defines.keys()
        mutates |= (step.now.mutates | step.now.assigns_into) - defines.keys()
        defines |= step.now.binds
    uses |= {name for step in steps for name in step.later.reads} - defines.keys()
    groups = defines, sorted(uses - PREDEFINED), sorted(mutates & uses)
    return Flow(*(tuple(filter(str.isidentifier, names)) for names in groups))


class Signature(NamedTuple):
    """All that decides what a cell gives in a run from the top."""

    code: str
    inputs: dict[str, int]


def signatures(cells: Sequence[Cell]) -> dict[str, Signature]:
    return {traced.cell.id: _signature(traced) for traced in _trace(cells).cell_traces}


def upstream(cells: Sequence[Cell]) -> dict[str, set[str]]:
    """For each cell, the other cells that it reads from."""
    return {
        traced.cell.id: {
            cells[w].id for _, w in traced.reads.values() if w is not None and w != index
        }
        for index, traced in enumerate(_trace(cells).cell_traces)
    }


def defined_names(cells: Sequence[Cell]) -> set[str]:
    return {name for name, origin in _trace(cells).final.items() if origin.version is not None}


def undefined_names(cells: Sequence[Cell]) -> dict[str, set[str]]:
    """For each cell, the names that it reads and no cell above it defines."""
    return {traced.cell.id: set(traced.missing) for traced in _trace(cells).cell_traces}


def stale_after(before: Sequence[Cell], after: Sequence[Cell]) -> list[Cell]:
    """The unchanged cells of `after` that now get other inputs. Cells are matched by id."""
    old, new = signatures(before), signatures(after)
    return runnable(
        cell
        for cell in after
        if cell.id in old and old[cell.id].code == cell.code and old[cell.id] != new[cell.id]
    )


def stale_variables(before: Sequence[Cell], after: Sequence[Cell]) -> list[str]:
    """The variables of a kernel that ran `before` which `after` makes otherwise, or not at all."""
    wanted = _trace(after).final
    return sorted(
        name
        for name, (version, _) in _trace(before).final.items()
        if name.isidentifier() and version not in (None, wanted.get(name, UNDEFINED).version)
    )


def cells_to_refresh(
    before: Sequence[Cell], after: Sequence[Cell], only: Container[str] | None = None
) -> list[Cell]:
    """What to run, in order, so that a kernel which ran `before` matches `after`.

    With `only`, it is just those cells, with what they need and what they would overwrite.
    """
    old, new, earlier = _trace(before), _trace(after), signatures(before)
    plan = _Plan(old, new)
    for index, traced in enumerate(new.cell_traces):
        differs = earlier.get(traced.cell.id) != _signature(traced)
        if differs if only is None else traced.cell.id in only:
            plan.waiting.append(index)
    for name, origin in new.final.items():
        is_held = old.final.get(name, UNDEFINED).version == origin.version
        if name.isidentifier() and (only is None or is_held):
            plan.need(name, origin, len(new.cell_traces))
    return runnable(after[index] for index in plan.complete())


def _trace(cells: Sequence[Cell]) -> Trace:
    return _trace_sources(tuple((c.id, c.kind, "" if c.is_skipped else c.source) for c in cells))


@lru_cache(maxsize=3)
def _trace_sources(cells: tuple[tuple[str, str, str], ...]) -> Trace:
    """One edit asks about the same two notebooks several times, and the next begins with one."""
    return Trace(Cell(*fields) for fields in cells)


def _signature(traced: CellTrace) -> Signature:
    inputs = {name: version for name, (version, _) in traced.reads.items() if version is not None}
    return Signature(traced.cell.code, inputs)


class _Plan:
    """Grows a set of cells until each finds, when its turn comes, the values that it needs."""

    def __init__(self, old: Trace, new: Trace) -> None:
        self.waiting: list[int] = []
        self._cell_traces = new.cell_traces
        self._held = {name: origin.version for name, origin in old.final.items()}
        self._overwritten_at: dict[str, int] = {}
        self._relying: dict[str, list[tuple[int, int]]] = defaultdict(list)
        """For each name, a heap of the readers that count on what the kernel holds, last first."""

    def need(self, name: str, origin: Origin, reader: int) -> None:
        if origin.writer is None:
            return
        is_held = self._held.get(name) == origin.version
        if is_held and self._overwritten_at.get(name, reader) >= reader:
            heappush(self._relying[name], (-reader, origin.writer))
        else:
            self.waiting.append(origin.writer)

    def complete(self) -> list[int]:
        chosen: set[int] = set()
        while self.waiting:
            if (index := self.waiting.pop()) in chosen:
                continue
            chosen.add(index)
            for name, origin in self._cell_traces[index].reads.items():
                self.need(name, origin, index)
            for name, version in self._cell_traces[index].writes.items():
                if version != self._held.get(name):
                    self._overwrite(name, index)
        return sorted(chosen)

    def _overwrite(self, name: str, index: int) -> None:
        self._overwritten_at[name] = min(index, self._overwritten_at.get(name, index))
        readers = self._relying[name]
        while readers and -readers[0][0] > index:
            self.waiting.append(heappop(readers)[1])
