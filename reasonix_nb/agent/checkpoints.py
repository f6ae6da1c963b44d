"""Undo and redo, which never cost the user a change of their own."""

from typing import Literal

from msgspec import structs

from reasonix_nb.editing.history import History
from reasonix_nb.editing.workspace import Workspace
from reasonix_nb.errors import NothingToDo
from reasonix_nb.events import Edited, Notice
from reasonix_nb.interrupts import uninterrupted
from reasonix_nb.notebook.revision import Revision
from reasonix_nb.store.records import Drafted


def undo(workspace: Workspace) -> None:
    history = History(workspace.conversation)
    if not history.applied:
        raise NothingToDo("There is no applied turn to undo.")
    steps = history.applied[-1]
    _take_back(workspace, history.reversal(steps, workspace.cells()), "undo", steps[0].turn)


def redo(workspace: Workspace) -> None:
    history = History(workspace.conversation)
    if not history.undone:
        raise NothingToDo("There is no undone turn to redo.")
    step, _ = history.undone[-1]
    _take_back(workspace, history.revision(step).inverted(), "redo", step.turn)


def _take_back(
    workspace: Workspace, revision: Revision, action: Literal["undo", "redo"], turn: int
) -> None:
    conversation, cells = workspace.conversation, workspace.cells()
    theirs = workspace.conflicts(revision, cells)
    revision = revision.without(theirs)
    outcome: Literal["undone", "redone"] = "undone" if action == "undo" else "redone"
    with uninterrupted():
        workspace.commit(revision, cells, action, turn)
        conversation.record(
            structs.replace(conversation.draft or Drafted(outcome), outcome=outcome)
        )
    workspace.emit(Edited(outcome, workspace.diffs(revision)))
    if theirs:
        names = ", ".join(workspace.labels(theirs, workspace.cells()))
        workspace.emit(Notice(f"You have changed {names} since, so that stays as it is.", True))
