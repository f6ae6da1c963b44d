"""Each turn's checkpoint, and how much of it the notebook holds now.

The journal says what was written. Whether that still stands is read from the cells and files,
since a reload, a crash or a checkout can take an edit away, or an undo.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from msgspec import structs

from reasonix_nb.editing.workspace import Workspace, without_outputs
from reasonix_nb.hosts.project_files import text_of
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.notebook.revision import Files, Revision, relocated
from reasonix_nb.store.conversation import Conversation
from reasonix_nb.store.records import Checkpointed

EditState = Literal["applied", "undone", "missing", "changed"]
"""`missing`: the earlier text is back, with no undo. `changed`: someone wrote other text."""
State = Literal["applied", "partly applied", "undone", "missing"]


@dataclass
class Checkpoint:
    """All that one turn wrote. It may apply and run several times, and is undone as a whole."""

    turn: int
    first: int
    """The position of its first step in the journal's checkpoints."""
    applies: list[Checkpointed] = field(default_factory=list)
    undos: list[Checkpointed] = field(default_factory=list)
    """The steps that last took it back."""
    is_undone: bool = False
    """As the journal has it."""
    at: float = 0
    """When it was last applied or redone."""


class Replica:
    """The notebook and the project's files in memory, to try revisions on."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        self.cells = list(cells)
        self.files: Files = {}
        """Each file that a revision touched, as it is on disk and as it is here."""

    def texts(self, revision: Revision) -> dict[str, str | None]:
        """What is here now, for each cell and file that `revision` edits."""
        sources = {cell.id: cell.source for cell in self.cells}
        cells = {key: sources.get(key) for key in revision.old | revision.new}
        return cells | {
            p: self.files[p][1] if p in self.files else text_of(p) for p in revision.files
        }

    def make(self, revisions: Iterable[Revision], *, with_outputs: bool = False) -> "Replica":
        """Make each in turn, except where the text is neither its old one nor its new one."""
        for revision in revisions:
            now, texts = self.texts(revision), revision.texts()
            revision = revision.without([key for key in now if now[key] not in texts[key]])
            self.cells = revision.onto(self.cells, with_outputs=with_outputs)
            for path, (_, new) in revision.files.items():
                self.files[path] = self.files.get(path, (now[path],))[0], new
        return self


class History:
    def __init__(self, workspace: Workspace, cells: Sequence[Cell]) -> None:
        self.checkpoints: dict[int, Checkpoint] = {}
        """By turn, in the order in which they were last applied or redone."""
        self._workspace, self._cells = workspace, cells
        self._steps = list(workspace.conversation.checkpoints)
        for position, step in enumerate(self._steps):
            self._add(position, step)
        # Steps are taken back from the newest, only as far as the questions asked require.
        self._unwound, self._left = Replica(cells), len(self._steps)
        self._edits: dict[int, dict[str, EditState]] = {turn: {} for turn in self.checkpoints}

    def edits(self, turn: int) -> dict[str, EditState]:
        """By key, what has become of each of a turn's edits. Later turns are not changes."""
        while turn in self.checkpoints and self._left > self.checkpoints[turn].first:
            self._left -= 1
            self._unwind(self._left)
        return self._edits.get(turn, {})

    def edit(self, turn: int, key: str, *, was_pending: bool) -> EditState | None:
        """The state of the edit that a turn's own events know by `key`; None if never applied."""
        if turn not in self.checkpoints or not (steps := self.checkpoints[turn].applies):
            return None
        workspace = self._workspace
        key = relocated(key, edits_of(workspace, steps[0]).folder, workspace.folder)
        if was_pending:
            # The turn may have applied another edit to the same cell before it ended.
            end = workspace.conversation.checkpoints_at_close.get(turn, len(self._steps))
            later = (step for step in self._steps[end:] if step in steps and step.has_edits)
            if not any(key in edits_of(workspace, step) for step in later):
                return None
        return self.edits(turn).get(key)

    def state(self, turn: int) -> State:
        states = set(self.edits(turn).values()) - {"changed"}
        if "applied" in states:
            return "applied" if len(states) == 1 else "partly applied"
        if "undone" in states or self.checkpoints[turn].is_undone:
            return "undone"
        return "missing" if states else "applied"

    def to_undo(self) -> Iterator[Checkpoint]:
        """The newest first."""
        return (c for c in reversed(self.checkpoints.values()) if self.state(c.turn) != "undone")

    def to_redo(self) -> Iterator[Checkpoint]:
        """The last undone first. A new edit ends the list, as in an editor."""
        for step in reversed(self._steps):
            if step.action == "apply" and step.has_edits:
                return
            checkpoint = self.checkpoints[step.turn]
            done = ("applied",) if checkpoint.is_undone else ("applied", "partly applied")
            if step in checkpoint.undos[-1:] and self.state(step.turn) not in done:
                yield checkpoint

    def missing(self, turn: int) -> list[Revision]:
        """The steps that would bring back the edits of `turn` that the notebook has lost."""
        held = [key for key, state in self.edits(turn).items() if state != "missing"]
        steps = self.checkpoints[turn].applies if turn in self.checkpoints else []
        revisions = (edits_of(self._workspace, s).without(held) for s in steps if s.has_edits)
        return [revision for revision in revisions if revision]

    def _add(self, position: int, step: Checkpointed) -> None:
        checkpoint = self.checkpoints.get(step.turn)
        if not checkpoint or (step.action == "apply" and checkpoint.is_undone):
            checkpoint = self.checkpoints[step.turn] = Checkpoint(step.turn, position)
        if step.action == "undo":
            checkpoint.undos = [*checkpoint.undos, step] if checkpoint.is_undone else [step]
            checkpoint.is_undone = True
            return
        if step.action == "apply":
            checkpoint.applies.append(step)
        checkpoint.is_undone, checkpoint.at = False, step.at
        self.checkpoints[step.turn] = self.checkpoints.pop(step.turn)

    def _unwind(self, position: int) -> None:
        step = self._steps[position]
        if not step.has_edits:
            return
        revision, checkpoint = edits_of(self._workspace, step), self.checkpoints[step.turn]
        if position >= checkpoint.first:
            for key, state in self._compared(revision, position, checkpoint).items():
                if step.action != "undo":
                    self._edits[step.turn].setdefault(key, state)
                elif state != "missing":  # Where the undo was lost, the apply before it decides.
                    self._edits[step.turn].setdefault(
                        key, "undone" if state == "applied" else state
                    )
        self._unwound.make([revision.inverted()])

    def _compared(
        self, revision: Revision, position: int, checkpoint: Checkpoint
    ) -> dict[str, EditState]:
        order = [cell.id for cell in self._unwound.cells]
        states = {key: _move_state(key, order, revision) for key in revision.moved}
        if states and self._steps[position].action != "apply":
            # Of two cells that swap, an undo or redo may name the other as the one that moved.
            applies = (edits_of(self._workspace, step) for step in checkpoint.applies)
            moved = (key for each in applies for key in each.moved)
            states = dict.fromkeys(moved, min(states.values()))
        then, now = self._unwound.texts(revision), Replica(self._cells).texts(revision)
        for key, (old, new) in revision.texts().items():
            # A later turn may have brought back an edit that was lost.
            if then[key] == new or (now[key] == new and not checkpoint.is_undone):
                states[key] = "applied"
            else:
                is_earlier = then[key] == old or then[key] in self._texts_before(position, key)
                states[key] = "missing" if is_earlier else "changed"
        return states

    def _texts_before(self, position: int, key: str) -> Iterator[str | None]:
        for step in reversed(self._steps[:position]):
            if step.has_edits:
                yield from edits_of(self._workspace, step).texts().get(key, ())


def edits_of(workspace: Workspace, step: Checkpointed) -> Revision:
    """The step without any outputs."""
    return _edits(workspace.conversation, step.revision).moved_to(workspace.folder)


@lru_cache(maxsize=1024)
def _edits(conversation: Conversation, name: str) -> Revision:
    revision = conversation.fetch(name, Revision)
    texts = revision.texts()
    moved = revision.moved
    revision = revision.without([key for key, (old, new) in texts.items() if old == new])
    return structs.replace(revision, old=without_outputs(revision.old), moved=moved)


def _move_state(key: str, order: Sequence[str], revision: Revision) -> EditState:
    common = set(order).intersection(revision.old_order, revision.new_order)

    def above(keys: Sequence[str]) -> set[str]:
        return common.intersection(keys[: keys.index(key)])

    if key not in common:
        return "changed"
    if above(order) == above(revision.new_order):
        return "applied"
    return "missing" if above(order) == above(revision.old_order) else "changed"
