"""Undo and redo. They start from the notebook as it is, and never cost the user a change."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Literal

from msgspec import structs

from reasonix_nb.editing.draft import Draft
from reasonix_nb.editing.history import Checkpoint, EditState, History, Replica
from reasonix_nb.events import Edited, Notice
from reasonix_nb.interrupts import uninterrupted
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.notebook.revision import Revision
from reasonix_nb.store.conversation import Conversation
from reasonix_nb.store.records import Drafted
from reasonix_nb.ui.render_text import listed

Direction = Literal["undo", "redo"]


def reversals(draft: Draft, direction: Direction) -> Iterator["Reversal"]:
    """What could be undone or redone, in the order that it would be."""
    if not draft.workspace.conversation.checkpoints:
        return
    history = History(draft.workspace, cells := draft.workspace.cells())
    for checkpoint in history.to_undo() if direction == "undo" else history.to_redo():
        yield Reversal(draft, direction, checkpoint, cells)


def newest_reversal(
    conversations: Iterable[Conversation],
    read: Callable[[Conversation], Draft],
    direction: Direction,
    *,
    earlier: bool,
) -> "Reversal | None":
    """The next to carry out, of several conversations on one notebook."""
    used = (each for each in conversations if each.checkpoints)
    found = None
    for place, each in enumerate(sorted(used, key=lambda c: c.checkpoints[-1].at, reverse=True)):
        if found and found.at >= each.checkpoints[-1].at:
            break
        for reversal in reversals(read(each), direction):
            # What looks like a lost undo in an older conversation is a newer one's work.
            if not (place and reversal.is_repeat) and (not earlier or reversal.is_possible):
                found = reversal if not found or reversal.at > found.at else found
                break
    return found


class Reversal:
    """The undo or redo of one turn."""

    def __init__(
        self, draft: Draft, direction: Direction, checkpoint: Checkpoint, cells: list[Cell]
    ) -> None:
        self._draft, self._workspace = draft, draft.workspace
        self._direction, self._cells = direction, cells
        self._steps = checkpoint.applies if direction == "undo" else checkpoint.undos
        self.conversation = draft.workspace.conversation
        self.turn = checkpoint.turn
        self.is_repeat = checkpoint.is_undone == (direction == "undo")
        """The journal has it as done already, but the notebook does not show that."""
        self.at = checkpoint.at if direction == "undo" else checkpoint.undos[-1].at

    @property
    def is_possible(self) -> bool:
        """Outputs go back only together with the turn's edits, if it made any."""
        if any(step.has_edits for step in self._steps):
            return bool(self._edits)
        return self._after.cells != self._before

    def carry_out(self) -> bool:
        """False if there was nothing to change, in which case the checkpoint stays as it is."""
        workspace, conversation = self._workspace, self.conversation
        if not self.is_possible:
            workspace.emit(Notice(self._why_not(), warning=True))
            return False
        outcome: Literal["undone", "redone"] = "undone" if self._direction == "undo" else "redone"
        after, edits = self._after.cells, self._edits
        with uninterrupted():
            self._draft.drop_applied(self._cells)
            workspace.write(self._before, after, edits.files, self._direction, self.turn)
            if edits:
                stored = conversation.draft or Drafted(outcome)
                conversation.record(structs.replace(stored, outcome=outcome))
                workspace.emit(Edited(outcome, workspace.diffs(edits)))
        was = {cell.id: cell for cell in self._before}
        if rerun := [c.id for c in after if c.id not in edits.new and was[c.id] != c]:
            names = listed(workspace.labels(rerun, after))
            workspace.emit(Notice(f"Restored the outputs of {names}."))
        if changed := self._changed_since():
            workspace.emit(Notice(f"{changed} since, so that stays as it is.", warning=True))
        return True

    def _why_not(self) -> str:
        if changed := self._changed_since():
            cause = f"{changed} since."
        elif self._direction == "undo" and "missing" in self._states.values():
            cause = "The notebook no longer holds its edits."
            if self._draft.offer_again(self.turn):
                cause += " `apply` applies them again."
        else:
            cause = "The notebook is already as that would leave it."
        earlier = f"`{self._direction} --earlier` passes over it."
        return f"Turn {self.turn} stays as it is. {cause} {earlier}"

    def _changed_since(self) -> str:
        wanted: dict[str, str | None] = {}
        reached: dict[str, str | None] = {}
        for revision in self._revisions:
            wanted |= {key: new for key, (_, new) in revision.texts().items()}
            reached |= self._after.texts(revision)
        keys = [k for k in wanted if reached[k] != wanted[k] and self._states.get(k) != "missing"]
        names = listed(self._workspace.labels(keys, self._after.cells))
        return f"You have changed {names}" if keys else ""

    @cached_property
    def _states(self) -> dict[str, EditState]:
        return History(self._workspace, self._cells).edits(self.turn)

    @cached_property
    def _revisions(self) -> list[Revision]:
        return [self._workspace.fetch(step.revision).inverted() for step in reversed(self._steps)]

    @cached_property
    def _before(self) -> list[Cell]:
        keys = {key for revision in self._revisions for key in revision.old | revision.new}
        return self._workspace.in_full(self._cells, keys)

    @cached_property
    def _after(self) -> Replica:
        return Replica(self._before).make(self._revisions, with_outputs=True)

    @cached_property
    def _edits(self) -> Revision:
        return Revision.between(self._before, self._after.cells, self._after.files)
