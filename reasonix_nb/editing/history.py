"""Which turns are applied and which undone, read from the journal's checkpoints."""

from collections.abc import Sequence

from reasonix_nb.notebook.cells import Cell
from reasonix_nb.notebook.revision import Files, Revision
from reasonix_nb.store.conversation import Conversation
from reasonix_nb.store.index import ConversationIndex
from reasonix_nb.store.records import Checkpointed


class History:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self.applied: list[list[Checkpointed]] = []
        """A turn may apply several times; its steps are undone together."""
        self.undone: list[tuple[Checkpointed, list[Checkpointed]]] = []
        """Each undo, with the steps that it took back."""
        for step in conversation.checkpoints:
            if step.action == "undo":
                self.undone.append((step, self.applied.pop()))
                continue
            self.undone = self.undone[:-1] if step.action == "redo" else []
            if step.action == "apply" and self.applied and self.applied[-1][0].turn == step.turn:
                self.applied[-1].append(step)
            else:
                self.applied.append([step])

    def revision(self, step: Checkpointed) -> Revision:
        return self._conversation.fetch(step.revision, Revision)

    def reversal(self, steps: Sequence[Checkpointed], cells: Sequence[Cell]) -> Revision:
        """One revision that takes `steps` back, in a notebook that now holds `cells`."""
        revisions = [self.revision(step) for step in steps]
        after, files = list(cells), Files()
        for revision in revisions:
            after = revision.onto(after)
            for path, (old, new) in revision.files.items():
                # Where the user edited between two steps, the way back ends at their edit.
                left, first = files.get(path, (old, old))
                files[path] = new, first if left == old else old
        before, theirs = after, set[str]()
        for back in (revision.inverted() for revision in reversed(revisions)):
            theirs.update(back.conflicts(before))
            before = back.without(theirs).onto(before, with_outputs=True)
        return Revision.between(after, before, files)


def latest(shelf: ConversationIndex, action: str) -> str:
    """Of a notebook's conversations, the one with the newest step to `undo`, or to `redo`."""
    times = {}
    for name in shelf.names():
        history = History(shelf.open(name))
        applied = [steps[-1] for steps in history.applied]
        if steps := applied if action == "undo" else [undo for undo, _ in history.undone]:
            times[steps[-1].at] = name
    return times[max(times)] if times else ""
