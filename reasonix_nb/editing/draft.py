"""The edits that are not applied yet, their verdict, and the one way to apply them."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec import structs

from reasonix_nb.checks import require_python
from reasonix_nb.editing import verdicts
from reasonix_nb.editing.history import History, Replica, edits_of
from reasonix_nb.editing.workspace import Workspace, without_outputs
from reasonix_nb.errors import Conflict, NothingToDo, ReasonixError
from reasonix_nb.events import Edited, Notice, Verified
from reasonix_nb.hosts import project_files
from reasonix_nb.interrupts import uninterrupted
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.notebook.handles import digest
from reasonix_nb.notebook.revision import Files, Revision
from reasonix_nb.store.records import Drafted

if TYPE_CHECKING:
    from reasonix_nb.verification import Report, Verifier

_Outcome = Literal["pending", "applied", "rejected"]

NOT_WRITABLE = (
    "This front end does not let the kernel edit cells. Copy the changes in, "
    "or write a copy of the notebook with `%reasonix apply NEW.ipynb`."
)
_PARTIAL = "Only part of the draft was applied, so the verdict is void."
_NO_LONGER_SAME = (
    "Not applied: the notebook changed after the check, and a new check did not show that the "
    "draft keeps every result. Another `apply` applies it all the same."
)


class DraftConflict(Conflict):
    """Cells or files changed after their edits were drafted."""

    def __init__(self, keys: Sequence[str], labels: Sequence[str], *, has_others: bool) -> None:
        others = "Another `apply` applies the other edits. " if has_others else ""
        super().__init__(
            f"{', '.join(labels)} changed after the edit was drafted, so nothing was applied. "
            f"{others}Ask again to have it redone, or drop the draft with `reject`."
        )
        self.keys = keys


def conflict_notice(labels: Sequence[str]) -> Notice:
    return Notice(f"Left out, as it changed after the draft: {', '.join(labels)}.", warning=True)


class Draft:
    """A conversation's draft, laid over the notebook as it is at each call."""

    def __init__(
        self, workspace: Workspace, verifier: "Callable[[str], Verifier]", *, verify: bool = False
    ) -> None:
        self.workspace = workspace
        self._conversation = conversation = workspace.conversation
        self._verifier = verifier
        """Takes the kernel's name."""
        stored = conversation.draft or Drafted("pending")
        self._revision = Revision()
        if stored.revision:
            self._revision = workspace.fetch(stored.revision)
        self._verdict = conversation.fetch(stored.verdict, Verified) if stored.verdict else None
        self._report: Report | None = None
        self._is_verdict_shown = False
        self._reported = stored.conflicts
        """The conflicts that the user has been told of."""
        self.restores = stored.restores
        """The turns whose lost edits it offers again."""
        self._turn_verifies = verify
        self.must_verify = verify or (stored.verify and bool(self))
        self.is_left_over = bool(self)
        """It holds edits from before this turn: stopped, unapproved or offered again."""
        self.is_incomplete = False
        """An edit of the model's latest reply with edits failed, so this may be half a change."""
        self._aside = conversation.fetch(stored.aside, Drafted) if stored.aside else None
        """An earlier draft, which is the draft again once this one is applied or rejected."""
        workspace.awaited = self._revision.new
        for cell in self._revision.new.values():
            conversation.redactor.scan(cell.source, digest(cell.source))

    def __bool__(self) -> bool:
        return bool(self._revision)

    def changes(self, cells: Sequence[Cell] | None = None) -> Revision:
        """What `apply` would do. It leaves out what the user has since changed or copied in."""
        if not self:
            return Revision()
        cells = self.workspace.cells() if cells is None else cells
        replica = Replica(cells).make([self._revision])
        return Revision.between(cells, replica.cells, replica.files)

    def cells(self, cells: Sequence[Cell] | None = None) -> list[Cell]:
        """The notebook as it would be with the draft applied."""
        cells = self.workspace.cells() if cells is None else cells
        return Replica(cells).make([self._revision]).cells if self else list(cells)

    def conflicts(self, cells: Sequence[Cell]) -> list[str]:
        if not self:
            return []
        return self._revision.conflicts(cells) + project_files.conflicts(self._revision.files)

    def unreported_conflicts(self, cells: Sequence[Cell]) -> list[str]:
        return [key for key in self.conflicts(cells) if key not in self._reported]

    def require_no_conflict(self, cells: Sequence[Cell], among: Collection[str] = ()) -> None:
        if keys := [key for key in self.conflicts(cells) if not among or key in among]:
            if not set(keys) <= set(self._reported):
                self._reported = tuple({*self._reported, *keys})
                self._save(self._revision)
            labels = self.workspace.labels(keys, cells)
            raise DraftConflict(keys, labels, has_others=bool(self.changes(cells)))

    def drop_conflicts(self, cells: Sequence[Cell]) -> list[str]:
        """Let the user's own changes win over the draft, and return their keys."""
        if lost := self.conflicts(cells):
            self._save(self.changes(cells))
        return lost

    def keep_only(self, keys: Collection[str]) -> None:
        self._save(self._revision.without(self._revision.keys().difference(keys)))

    def drop_applied(self, cells: Sequence[Cell]) -> None:
        """Forget a draft that the notebook already holds, so that an undo does not revive it."""
        if self and not self.changes(cells) and not self.conflicts(cells):
            self._save(Revision(), "applied")

    def amend(self, cells: Sequence[Cell], drafted: Sequence[Cell], files: Files) -> None:
        """Make the draft the way from `cells` to `drafted`, with these further file edits."""
        earlier = self.changes(cells)
        revision = Revision.between(cells, drafted, earlier.files | files)
        self.is_left_over, self.restores = self.is_left_over and bool(earlier), ()
        self._verdict = self._verdict_on(drafted, revision.files)
        with uninterrupted():
            self.workspace.reserve(c for key, c in revision.new.items() if key not in revision.old)
            self._save(revision, turn=self.workspace.turn)

    def set_aside(self) -> None:
        """Begin an empty draft, and keep the left-over one for a person to decide on."""
        if self._conversation.draft and self.workspace.document.writable and self.changes():
            turn = self._conversation.draft_turn
            self._aside = structs.replace(self._conversation.draft, turn=turn)
            self._revision, self._verdict, self.must_verify = Revision(), None, self._turn_verifies
            self.is_left_over, self.restores, self._reported = False, (), ()

    def offer_again(self, turn: int, *, alone: bool = False) -> bool:
        """Take in the edits of `turn` that the notebook has lost, unless new edits are waiting.

        They join the lost edits of other turns that are on offer, or with `alone` replace them.
        """
        cells = self.workspace.cells()
        if self.changes(cells) and not self.restores:
            return False
        lost = History(self.workspace, cells).missing(turn)
        replica = Replica(cells).make(lost if alone else [self.changes(cells), *lost])
        if not lost or not (revision := Revision.between(cells, replica.cells, replica.files)):
            return False
        restores = (turn,) if alone else tuple(sorted({*self.restores, turn}))
        if restores != self.restores or revision != self.changes(cells):
            self.restores, self._verdict = restores, None
            self._save(revision, turn=restores[-1])
        return True

    def verdict(self, cells: Sequence[Cell] | None = None) -> Verified | None:
        """The last check's verdict, lapsed unless it is about the draft and files as they are."""
        if not self._verdict:
            return None
        cells = self.workspace.cells() if cells is None else cells
        return self._verdict_on(self.cells(cells), self.changes(cells).files)

    def report(self) -> "Report | None":
        """The last check's full report, while it holds."""
        verdict = self.verdict()
        return self._report if verdict and not verdict.lapsed else None

    def is_proved(self, cells: Sequence[Cell] | None = None) -> bool:
        """The verdict holds, and it is `same`."""
        verdict = self.verdict(cells)
        return verdict is not None and verdict.verdict == "same"

    def announce_lapse(self) -> bool:
        """If the verdict has lapsed, withdraw it from the screen, and return True."""
        if not ((verdict := self.verdict()) and verdict.lapsed):
            return False
        if self._is_verdict_shown:
            self._is_verdict_shown = False
            self.workspace.emit(verdict)
        return True

    def auto_may_apply(self, cells: Sequence[Cell]) -> bool:
        """If not, only a person who has been shown the draft can apply it."""
        if self.is_left_over or self.is_incomplete:
            return False
        return not self.must_verify or self.is_proved(cells)

    def start_verifying(self) -> None:
        """Run the original while the model is still writing."""
        if self.workspace.document.language == "python":
            self._verifier(self.workspace.kernel.name).prepare(self.workspace.cells())

    def has_edits_to_verify(self) -> bool:
        return bool(Revision.between(*self._sides()))

    def verify(self) -> "Report":
        """Check the draft with this turn's applied edits or, with neither, the last turn's."""
        from reasonix_nb.verification import Report

        require_python(self.workspace.document.language)
        if report := self.report():
            return report
        before, after, files = self._sides()
        if not Revision.between(before, after, files):
            report = Report("unchecked", "there is no draft and no applied edit to check", "none")
            self.workspace.emit(Verified("unchecked", report.text(), report._repr_html_()))
            return report
        self.announce_lapse()
        self._report = self._verifier(self.workspace.kernel.name).check(before, after, files=files)
        self._verdict = verdicts.issue(self.workspace, self._report, after, files)
        if self:
            self._save(self._revision)
        self._is_verdict_shown = True
        self.workspace.emit(self._verdict)
        return self._report

    def apply(self, only: Collection[str] | None = None, *, whole: bool = False) -> None:
        """Apply `changes()`, or those that `only` names.

        A conflict stops it, so that no one gets half of a draft unawares. Once they have been told,
        it stops only an apply of the `whole` draft.
        """
        workspace = self.workspace
        if not workspace.document.writable:
            raise ReasonixError(NOT_WRITABLE)
        cells = workspace.cells()
        chosen = self._chosen(cells, only, whole=whole)
        was_same = self._verdict and self._verdict.verdict == "same"
        if only is None and was_same and not self.is_proved(cells):
            # Whoever said yes was relying on a verdict that has lapsed.
            self.verify()
            if not self.is_proved(cells := workspace.cells()):
                raise Conflict(_NO_LONGER_SAME)
            chosen = self._chosen(cells, only, whole=whole)
        conflicts, verdict = self.conflicts(cells), self.verdict(cells)
        left_out = sorted({*conflicts, *self.changes(cells).keys()} - chosen.keys())
        before = workspace.in_full(cells, chosen.old)
        # Lost edits have their checkpoints already, which putting them back makes true again.
        turn = workspace.turn or (0 if self.restores else self._conversation.draft_turn)
        with uninterrupted():
            workspace.write(before, chosen.onto(before), chosen.files, "apply", turn)
            self._save(Revision(), "applied", left_out=tuple(left_out))
            workspace.emit(Edited("applied", workspace.diffs(chosen)))
        if conflicts and only is None:
            workspace.emit(conflict_notice(workspace.labels(conflicts, cells)))
        if self.announce_lapse() and verdict and not verdict.lapsed:
            workspace.emit(Notice(_PARTIAL, warning=True))

    def write_copy(self, path: Path, only: Collection[str] | None = None) -> None:
        """Write the notebook with the draft applied as a new file. The draft stays."""
        if path.exists():
            raise ReasonixError(f"{path} already exists. Name a new file for the copy.")
        workspace, cells = self.workspace, self.workspace.cells()
        chosen = self._chosen(cells, only, whole=False)
        cells = chosen.onto(workspace.in_full(cells, {cell.id for cell in cells}))
        workspace.document.copy([workspace.native(cell) for cell in cells], path)
        workspace.emit(Notice(f"Wrote {path}."))
        if chosen.files:
            names = ", ".join(workspace.labels(chosen.files, ()))
            workspace.emit(Notice(f"The drafted edits to {names} are not applied.", warning=True))

    def reject(self) -> None:
        if not self:
            raise NothingToDo("There is no draft.")
        workspace, cells = self.workspace, self.workspace.cells()
        diffs, history = workspace.diffs(self._revision), History(self.workspace, cells)
        with uninterrupted():
            # Lost edits that the user does not want back count as undone from now on.
            for turn in reversed(self.restores):
                for lost in reversed(history.missing(turn)):
                    workspace.checkpoint(lost.inverted(), "undo", turn)
            self._save(Revision(), "rejected")
        workspace.emit(Edited("rejected", diffs))

    def _chosen(
        self, cells: Sequence[Cell], only: Collection[str] | None, *, whole: bool
    ) -> Revision:
        changes = self.changes(cells)
        if only is not None:
            only = [only] if isinstance(only, str) else only
            if not only or not set(only) <= changes.keys() | self._revision.keys():
                keys = ", ".join(sorted(changes.keys()))
                raise ReasonixError(f"`only` takes keys of the draft: {keys or 'there is none'}.")
            changes = changes.without(changes.keys().difference(only))
        if whole or only or not changes or self.unreported_conflicts(cells):
            self.require_no_conflict(cells, only or ())
        if not changes:
            raise NothingToDo("There is no draft.")
        return changes

    def _verdict_on(self, cells: Sequence[Cell], files: Files) -> Verified | None:
        if self._verdict and not verdicts.holds(self.workspace, self._verdict, cells, files):
            return verdicts.lapsed(self._verdict)
        return self._verdict

    def _sides(self) -> tuple[list[Cell], list[Cell], Files]:
        cells = self.workspace.cells()
        changes, steps = self.changes(cells), self.workspace.edits_written()
        if not steps and not changes:
            applied = (each.applies for each in History(self.workspace, cells).to_undo())
            steps = next((each for each in applied if any(s.has_edits for s in each)), [])
        back = (edits_of(self.workspace, step).inverted() for step in reversed(steps))
        before = Replica(cells).make(back)
        files: Files = {path: (old, now) for path, (now, old) in before.files.items()}
        for path, (now, new) in changes.files.items():
            files[path] = files.get(path, (now,))[0], new
        return before.cells, changes.onto(cells), files

    def _save(
        self,
        revision: Revision,
        outcome: _Outcome = "pending",
        *,
        turn: int = 0,
        left_out: tuple[str, ...] = (),
    ) -> None:
        old, new = without_outputs(revision.old), without_outputs(revision.new)
        self._revision = structs.replace(revision, old=old, new=new)
        self.workspace.awaited, store = new, self._conversation.store
        if revision:
            record = Drafted(
                outcome,
                self.workspace.store(self._revision),
                self.must_verify,
                turn or self._conversation.draft_turn,
                store(self._verdict) if self._verdict else "",
                self.restores,
                store(self._aside) if self._aside else "",
                self._reported,
            )
        else:
            self.is_left_over, self.restores, self._reported = False, (), ()
            record = structs.replace(
                self._aside or Drafted(outcome), outcome=outcome, left_out=left_out
            )
        self._conversation.record(record)
