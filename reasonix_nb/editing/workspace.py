"""The notebook under a conversation's handles, and the one place where it is written."""

import os
import secrets
import time
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Literal

from msgspec import structs

from reasonix_nb.editing.stale import KernelState, Outdated
from reasonix_nb.errors import Conflict
from reasonix_nb.events import Diff, Listener, Stale
from reasonix_nb.hosts import project_files
from reasonix_nb.hosts.protocols import Host
from reasonix_nb.interrupts import uninterrupted
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.notebook.handles import digest, mark, recognise
from reasonix_nb.notebook.revision import Files, Revision, label
from reasonix_nb.store.conversation import Conversation
from reasonix_nb.store.records import OUTPUTS, Checkpointed, Numbered

Action = Literal["apply", "undo", "redo"]


class Workspace:
    """Lasts for one turn or command. Without the conversation's lock, it only reads."""

    def __init__(
        self,
        host: Host,
        conversation: Conversation,
        kernel_state: KernelState,
        emit: Listener,
        *,
        has_lock: bool = False,
        turn: int = 0,
    ) -> None:
        self.document, self.kernel = host
        self.conversation = conversation
        self.emit = emit
        self.turn = turn
        """The running turn; 0 in a command."""
        self.last_read: Sequence[Cell] = ()
        self.last_action: Action | None = None
        self.awaited: Collection[str] = ()
        """The handles of the draft's new cells, which the user may paste in."""
        self.outdated_outputs = Outdated()
        self._kernel_state = kernel_state
        self._has_lock = has_lock
        self._first_step = len(conversation.checkpoints)
        self._ids: dict[str, str] = {}

    @property
    def folder(self) -> Path:
        return self.document.path.parent if self.document.path else Path.cwd()

    @property
    def prompt_handle(self) -> str:
        asking = self.document.prompt_cell
        return next((handle for handle, cell_id in self._ids.items() if cell_id == asking), "")

    def cells(self) -> list[Cell]:
        """The notebook as it is now. Images and huge outputs may be left out."""
        return self._named(self.document.cells())

    def in_full(self, cells: Sequence[Cell], keys: Collection[str]) -> list[Cell]:
        """`cells`, with nothing left out of those that `keys` names."""
        chosen = [cell for cell in cells if cell.id in keys]
        whole = self.document.in_full([self.native(cell) for cell in chosen])
        found = {
            cell.id: structs.replace(full, id=cell.id, source=cell.source)
            for cell, full in zip(chosen, whole, strict=True)
        }
        return [found.get(cell.id, cell) for cell in cells]

    def native(self, cell: Cell) -> Cell:
        """The cell under the id that its document knows it by."""
        return structs.replace(cell, id=self._ids.get(cell.id) or self._id(cell.id))

    def labels(self, keys: Iterable[str], cells: Sequence[Cell]) -> tuple[str, ...]:
        names = {cell.id: label(cell, position) for position, cell in enumerate(cells, 1)}
        return tuple(
            names.get(key) or ("a cell (now deleted)" if key[0] == "c" else self._relative(key))
            for key in keys
        )

    def diffs(self, revision: Revision) -> tuple[Diff, ...]:
        return tuple(
            structs.replace(diff, label=self._relative(diff.label))
            for diff in revision.diffs(self.document.language)
        )

    def store(self, revision: Revision) -> str:
        return self.conversation.store(structs.replace(revision, folder=str(self.folder)))

    def fetch(self, name: str) -> Revision:
        """A stored revision. Its files follow the notebook to another folder."""
        return self.conversation.fetch(name, Revision).moved_to(self.folder)

    def edits_written(self) -> list[Checkpointed]:
        """The steps of this turn or command that changed a source or a file."""
        steps = self.conversation.checkpoints[self._first_step :]
        return [step for step in steps if step.has_edits]

    def stale(self) -> Stale | None:
        """Where our edits have left the kernel behind the notebook."""
        if not self._kernel_state.is_tracking:
            return None
        cells = self.cells()
        due, variables = self._kernel_state.due(cells, self._ids)
        return Stale(due, self.labels(due, cells), variables) if due else None

    def reserve(self, cells: Iterable[Cell]) -> None:
        """Give new cells their ids ahead of time, so that they are known whoever adds them."""
        if marks := {cell.id: (self._id(cell.id), digest(cell.source)) for cell in cells}:
            self.conversation.record(Numbered(marks))

    def write(
        self, before: Sequence[Cell], after: Sequence[Cell], files: Files, action: Action, turn: int
    ) -> None:
        """Make the notebook, just read as `before`, hold `after`, as a step of any `turn`."""
        ids = self._ids
        for path in map(Path, files):
            if not path.is_relative_to(self.folder):
                raise Conflict(f"The notebook has moved away from {path}, so nothing was written.")
        with uninterrupted():
            if turn:
                self.checkpoint(_with_reruns(before, after, files), action, turn)
            try:
                with project_files.written(files):
                    written = self.document.write([self.native(cell) for cell in after])
            except Exception:
                if turn:
                    self.conversation.record(Checkpointed("abandon", turn))
                raise
            now = self._named(written, [cell.id for cell in after])
            if files:
                self.kernel.forget_modules(list(files))
        self.last_action = action
        if self.document.language == "python":
            self.outdated_outputs.edited(before, now, files)
            self._kernel_state.edited(before, now, files, ids, is_undo=action == "undo")

    def save_outputs(self, before: Sequence[Cell], ran: Sequence[Cell]) -> None:
        """Store the outputs of the cells that `ran`, and keep those of `before` for undo."""
        new = {cell.id: cell for cell in ran}
        after = [_with_outputs_of(cell, new.get(cell.id, cell)) for cell in before]
        steps = self.conversation.checkpoints
        # A refresh belongs to the turn whose edits it runs.
        turn = self.turn or (steps[-1].turn if steps and steps[-1].action != "undo" else 0)
        with uninterrupted():
            if turn and self.document.writable and after != list(before):
                self.checkpoint(_with_reruns(before, after, {}), "apply", turn)
            self.document.keep_outputs([self.native(cell) for cell in ran])
        for cell in ran:
            self.outdated_outputs.ran(cell.id)

    def checkpoint(self, revision: Revision, action: Action, turn: int) -> None:
        """Record a step of `turn`. It comes before the write, so that a crash can be undone."""
        changes = Counter[str](diff.action for diff in revision.diffs())
        changes += {OUTPUTS: sum(old == new for old, new in revision.texts().values())}
        name = self.store(structs.replace(revision, new=without_outputs(revision.new)))
        self.conversation.record(Checkpointed(action, turn, name, time.time(), dict(changes)))

    def _relative(self, text: str) -> str:
        return text.replace(f"{self.folder}{os.sep}", "")

    def _id(self, handle: str) -> str:
        return self.conversation.marks.get(handle, ("", ""))[0] or secrets.token_hex(4)

    def _named(self, cells: Sequence[Cell], handles: Sequence[str] = ()) -> list[Cell]:
        known, order = self.conversation.marks, self.conversation.order
        self.last_read, marks = cells, [mark(cell) for cell in cells]
        for cell, (_, source_digest) in zip(cells, marks, strict=True):
            self.conversation.redactor.scan(cell.source, source_digest)
        handles = tuple(handles or recognise(marks, known, order, self.awaited))
        changed = {h: m for h, m in zip(handles, marks, strict=True) if known.get(h) != m}
        if self._has_lock and (changed or handles != order):
            self.conversation.record(Numbered(changed, None if handles == order else handles))
        self._ids = {handle: cell.id for handle, cell in zip(handles, cells, strict=True)}
        return [structs.replace(cell, id=h) for h, cell in zip(handles, cells, strict=True)]


def without_outputs(cells: dict[str, Cell]) -> dict[str, Cell]:
    return {key: structs.replace(cell, outputs=()) for key, cell in cells.items()}


def _with_reruns(before: Sequence[Cell], after: Sequence[Cell], files: Files) -> Revision:
    """The revision between them, with the cells whose outputs alone differ on both of its sides."""
    revision, now = Revision.between(before, after, files), {cell.id: cell for cell in after}
    rerun = {c.id: c for c in before if c.id not in revision.old and now[c.id] != c}
    return structs.replace(revision, old=revision.old | rerun, new=revision.new | rerun)


def _with_outputs_of(cell: Cell, ran: Cell) -> Cell:
    return structs.replace(cell, outputs=ran.outputs, count=ran.count)
