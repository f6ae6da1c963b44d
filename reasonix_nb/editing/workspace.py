"""The notebook under its handles, with the conversation's draft laid over it."""

import os
import secrets
import time
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Literal

from msgspec import structs

from reasonix_nb.errors import Conflict, ReasonixError
from reasonix_nb.events import Diff, Edited, Listener, Notice
from reasonix_nb.hosts import project_files
from reasonix_nb.hosts.protocols import Host
from reasonix_nb.interrupts import uninterrupted
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.notebook.handles import digest, mark, recognise
from reasonix_nb.notebook.revision import Files, Revision, label
from reasonix_nb.store.conversation import Conversation
from reasonix_nb.store.records import Checkpointed, Drafted, Numbered


class DraftConflict(Conflict):
    def __init__(self, keys: Sequence[str], labels: Sequence[str]) -> None:
        super().__init__(
            f"{', '.join(labels)} changed after the edit was drafted, so nothing was applied. "
            "Ask again to have it redone, or drop it with `%reasonix reject`."
        )
        self.keys = keys


class Workspace:
    def __init__(
        self, host: Host, conversation: Conversation, emit: Listener, *, verify: bool
    ) -> None:
        self.document, self._kernel = host
        self.conversation = conversation
        self.emit = emit
        self._first_checkpoint = len(conversation.checkpoints)
        self.last_read: Sequence[Cell] = ()
        self._ids: dict[str, str] = {}
        stored = conversation.draft.revision if conversation.draft else ""
        self._draft = conversation.fetch(stored, Revision) if stored else Revision()
        for cell in self._draft.new.values():
            conversation.redactor.scan(cell.source, digest(cell.source))
        # A draft that was to be verified stays so, or the next turn in `auto` would just apply it.
        self.must_verify = verify or bool(
            stored and conversation.draft and conversation.draft.verify
        )

    def cells(self) -> list[Cell]:
        """The notebook as it is now."""
        return self._named(self.document.cells())

    def applied(self) -> list[Checkpointed]:
        """The steps written since this workspace was opened: a turn's, or a command's."""
        return self.conversation.checkpoints[self._first_checkpoint :]

    @property
    def has_draft(self) -> bool:
        return bool(self._draft)

    def draft(self, cells: Sequence[Cell]) -> Revision:
        """What is still to be applied, leaving out what the user has since changed or copied in."""
        if not self._draft:
            return self._draft
        draft = self._draft.without(self.conflicts(self._draft, cells))
        files: Files = {
            path: (project_files.text_of(path), new) for path, (_, new) in draft.files.items()
        }
        return Revision.between(cells, draft.onto(cells), files)

    def whole_draft(self, cells: Sequence[Cell]) -> Revision:
        """The draft, provided that all of it can still be applied."""
        if keys := self.conflicts(self._draft, cells):
            raise DraftConflict(keys, self.labels(keys, cells))
        return self.draft(cells)

    def drafted(self, cells: Sequence[Cell] | None = None) -> list[Cell]:
        """The notebook as it would be with the draft applied."""
        cells = self.cells() if cells is None else cells
        draft = self.draft(cells)
        return draft.onto(cells) if draft else list(cells)

    def diffs(self, revision: Revision) -> tuple[Diff, ...]:
        folder = self.document.path.parent if self.document.path else Path.cwd()
        return tuple(
            structs.replace(diff, label=diff.label.replace(f"{folder}{os.sep}", ""))
            for diff in revision.diffs(self.document.language)
        )

    def conflicts(self, revision: Revision, cells: Sequence[Cell]) -> list[str]:
        return revision.conflicts(cells) + project_files.conflicts(revision.files)

    def drop_conflicts(self, cells: Sequence[Cell]) -> list[str]:
        """Let the user's own changes win over the draft, and name the places where they did."""
        if lost := self.conflicts(self._draft, cells) if self._draft else []:
            self._keep(self.draft(cells), "pending")
        return lost

    def amend(self, cells: Sequence[Cell], drafted: Sequence[Cell], files: Files) -> None:
        """Make the draft the way from `cells` to `drafted`, with these further file edits."""
        draft = Revision.between(cells, drafted, self.draft(cells).files | files)
        with uninterrupted():
            self.reserve(cell for key, cell in draft.new.items() if key not in draft.old)
            self._keep(draft, "pending")

    def reserve(self, cells: Iterable[Cell]) -> None:
        """Give new cells their ids ahead of time, so that they are known whoever adds them."""
        if marks := {cell.id: (self._id(cell.id), digest(cell.source)) for cell in cells}:
            self.conversation.record(Numbered(marks))

    def apply(self, only: Collection[str] | None = None) -> Revision:
        cells = self.cells()
        draft = self.whole_draft(cells)
        if only is not None:
            keys, only = (
                {diff.key for diff in draft.diffs()},
                [only] if isinstance(only, str) else only,
            )
            if not only or not keys.issuperset(only):
                raise ReasonixError(f"`only` takes keys of the draft: {', '.join(sorted(keys))}.")
            draft = draft.without(keys.difference(only))
        turn = next(t.number for t in reversed(self.conversation.turns) if t.mode != "chat")
        with uninterrupted():
            self.commit(draft, cells, "apply", turn)
            self._keep(Revision(), "applied")
        self.emit(Edited("applied", self.diffs(draft)))
        return draft

    def copy_to(self, path: Path) -> None:
        """Write the notebook with the draft applied as a new file. The draft stays."""
        if path.exists():
            raise ReasonixError(f"{path} already exists. Name a new file for the copy.")
        cells = self.document.in_full([self.native(cell) for cell in self.cells()])
        self.document.copy([self.native(cell) for cell in self.drafted(self._named(cells))], path)
        self.emit(Notice(f"Wrote {path}."))

    def reject(self) -> None:
        diffs = self.diffs(self._draft)
        self._keep(Revision(), "rejected")
        self.emit(Edited("rejected", diffs))

    def commit(
        self,
        revision: Revision,
        cells: Sequence[Cell],
        action: Literal["apply", "undo", "redo"],
        turn: int,
    ) -> None:
        """Write `revision` into the notebook, which was last read as `cells`."""
        touched = [cell for cell in cells if cell.id in revision.old]
        whole = self.document.in_full([self.native(cell) for cell in touched])
        old = {c.id: structs.replace(w, id=c.id) for c, w in zip(touched, whole, strict=True)}
        old = {key: cell for key, cell in old.items() if cell.source == revision.old[key].source}
        new = {key: _bare(cell) for key, cell in revision.new.items()}
        name = self.conversation.store(structs.replace(revision, old=revision.old | old, new=new))
        changes = dict(Counter[str](diff.action for diff in revision.diffs()))
        target = revision.onto(cells, with_outputs=action != "apply")
        with uninterrupted():
            self.conversation.record(Checkpointed(action, turn, name, time.time(), changes))
            try:
                with project_files.written(revision.files):
                    written = self.document.write([self.native(cell) for cell in target])
            except Exception:
                self.conversation.record(Checkpointed("abandon", turn))
                raise
            self._named(written, [cell.id for cell in target])
        if revision.files:
            self._kernel.forget_modules(list(revision.files))

    def native(self, cell: Cell) -> Cell:
        """The cell under the id that its document knows it by."""
        return structs.replace(cell, id=self._ids.get(cell.id) or self._id(cell.id))

    @property
    def prompt_handle(self) -> str:
        asking = self.document.prompt_cell
        return next((handle for handle, cell_id in self._ids.items() if cell_id == asking), "")

    def labels(self, keys: Iterable[str], cells: Sequence[Cell]) -> tuple[str, ...]:
        names = {cell.id: label(cell, position) for position, cell in enumerate(cells, 1)}
        return tuple(names.get(key, "a deleted cell" if key[0] == "c" else key) for key in keys)

    def _id(self, handle: str) -> str:
        return self.conversation.marks.get(handle, ("", ""))[0] or secrets.token_hex(4)

    def _keep(self, draft: Revision, outcome: Literal["pending", "applied", "rejected"]) -> None:
        old, new = ({key: _bare(c) for key, c in side.items()} for side in (draft.old, draft.new))
        self._draft = structs.replace(draft, old=old, new=new)
        name = self.conversation.store(self._draft) if draft else ""
        self.conversation.record(Drafted(outcome, name, self.must_verify))

    def _named(self, cells: Sequence[Cell], handles: Sequence[str] = ()) -> list[Cell]:
        known, order = self.conversation.marks, self.conversation.order
        self.last_read, marks = cells, [mark(cell) for cell in cells]
        for cell, (_, source_digest) in zip(cells, marks, strict=True):
            self.conversation.redactor.scan(cell.source, source_digest)
        handles = tuple(handles or recognise(marks, known, order, self._draft.new))
        changed = {h: m for h, m in zip(handles, marks, strict=True) if known.get(h) != m}
        if changed or handles != order:
            self.conversation.record(
                Numbered(changed, None if handles == order else tuple(handles))
            )
        self._ids = {handle: cell.id for handle, cell in zip(handles, cells, strict=True)}
        return [structs.replace(cell, id=h) for h, cell in zip(handles, cells, strict=True)]


def _bare(cell: Cell) -> Cell:
    return structs.replace(cell, outputs=())
