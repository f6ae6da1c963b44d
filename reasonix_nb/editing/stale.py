"""Which cells our edits have made stale, worked out from dataflow and from what has run since."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from reasonix_nb.hosts.protocols import Kernel
from reasonix_nb.notebook.cells import Cell, runnable

if TYPE_CHECKING:
    from reasonix_nb.analysis.dataflow import Signature

Ids = Mapping[str, str]
"""By handle, the id that the document and the kernel know a cell by."""


class Outdated:
    """The cells that an edit has given other code or inputs than they last ran with."""

    def __init__(self) -> None:
        self._ran_with: dict[str, Signature | None] = {}

    def __bool__(self) -> bool:
        return bool(self._ran_with)

    def edited(self, before: Sequence[Cell], after: Sequence[Cell], files: Iterable[str]) -> None:
        from reasonix_nb.analysis.dataflow import signatures

        old = signatures(_without_importers(before, files))
        for handle, signature in signatures(after).items():
            # An edit that is taken back before anything ran leaves nothing stale.
            if self._ran_with.setdefault(handle, old.get(handle)) == signature:
                del self._ran_with[handle]

    def ran(self, handle: str) -> None:
        self._ran_with.pop(handle, None)

    def among(self, cells: Sequence[Cell]) -> list[Cell]:
        if not self._ran_with:
            return []
        from reasonix_nb.analysis.dataflow import signatures

        now = signatures(cells)
        return [c for c in runnable(cells) if self._ran_with.get(c.id, now[c.id]) != now[c.id]]


class KernelState:
    """What one kernel has run, compared with the notebook. It lasts as long as the kernel."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._ran: list[Cell] = []
        """The notebook before the oldest edit that left a stale cell, then each run since."""
        self._reset()

    @property
    def is_tracking(self) -> bool:
        if self._identity != self._kernel.identity:
            self._reset()
        return bool(self._outdated)

    def edited(
        self,
        before: Sequence[Cell],
        after: Sequence[Cell],
        files: Iterable[str],
        ids: Ids,
        *,
        is_undo: bool,
    ) -> None:
        if not (self.is_tracking and self._stale(before, ids)):
            self._reset()
            self._ran = list(before)
        self._ran = _without_importers(self._ran, files)
        self._outdated.edited(before, after, files)
        # A cell that never ran is not out of date, so it counts only if we wrote it.
        was = {cell.id: cell for cell in before}
        for cell in self._outdated.among(after):
            old = was.get(cell.id)
            is_written = not old or old.source != cell.source
            if (is_written and not is_undo) or (old and self._has_run(old, ids)):
                self._counted.add(cell.id)

    def due(self, cells: Sequence[Cell], ids: Ids) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The cells to run, with those that they need, and the variables that are out of date."""
        from reasonix_nb.analysis.dataflow import cells_to_refresh, stale_variables

        stale = self._stale(cells, ids)
        if not stale or not (names := self._kernel.inspect("names").split()):
            return (), ()
        due = tuple(cell.id for cell in cells_to_refresh(self._ran, cells, stale))
        return due, tuple(name for name in stale_variables(self._ran, cells) if name in names)

    def _reset(self) -> None:
        self._identity = self._kernel.identity
        self._outdated = Outdated()
        self._counted: set[str] = set()
        self._ran = []
        self._runs_seen = len(self._kernel.history)

    def _stale(self, cells: Sequence[Cell], ids: Ids) -> set[str]:
        self._take_in_runs(cells, ids)
        outdated = self._outdated.among(cells)
        return {c.id for c in outdated if c.id in self._counted or self._has_run(c, ids)}

    def _take_in_runs(self, cells: Sequence[Cell], ids: Ids) -> None:
        from reasonix_nb.analysis.dataflow import upstream

        history = self._kernel.history
        runs, self._runs_seen = history[self._runs_seen :], len(history)
        if not runs:
            return
        by_id = {ids[cell.id]: cell for cell in cells}
        by_source = {cell.source.strip(): cell for cell in cells}
        reads_from, outdated = upstream(cells), {c.id for c in self._outdated.among(cells)}
        for run in runs:
            cell = by_id.get(run.id) or by_source.get(run.source.strip())
            if not run.id or not cell or cell.source.strip() != run.source.strip():
                continue
            if run.error and not cell.may_fail:
                continue
            self._ran.append(cell)
            # A cell that ran before those that it reads from is still stale.
            if outdated.isdisjoint(reads_from[cell.id]):
                outdated.discard(cell.id)
                self._outdated.ran(cell.id)

    def _has_run(self, cell: Cell, ids: Ids) -> bool:
        return self._kernel.has_run(structs.replace(cell, id=ids[cell.id]))


def _without_importers(cells: Sequence[Cell], files: Iterable[str]) -> list[Cell]:
    """A cell that imports an edited module counts as new, and so whatever uses it as stale."""
    if not (stems := [re.escape(Path(path).stem) for path in files if path.endswith(".py")]):
        return list(cells)
    imports = re.compile(rf"(?m)^\s*(?:from|import)\b.*\b(?:{'|'.join(stems)})\b")
    return [cell for cell in cells if not imports.search(cell.code)]
