"""Verifies a turn's edits against the notebook as it was before them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from reasonix_nb.checks import open_verifier, require_python
from reasonix_nb.editing.history import History
from reasonix_nb.editing.workspace import Workspace
from reasonix_nb.events import Verified
from reasonix_nb.gate import Gate
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.notebook.revision import Files, Revision
from reasonix_nb.settings import Settings
from reasonix_nb.store.index import ConversationIndex

if TYPE_CHECKING:
    from reasonix_nb.verification import Report, Verifier


class Checks:
    def __init__(
        self, workspace: Workspace, gate: Gate, shelf: ConversationIndex, settings: Settings
    ) -> None:
        self._workspace = workspace
        self._gate = gate
        self._shelf = shelf
        self._settings = settings
        self._verifier: Verifier | None = None
        self._last: tuple[object, Report] | None = None

    def start_early(self) -> None:
        """Run the original while the model is still writing."""
        if self._workspace.document.language == "python" and self._gate.mode in ("code", "auto"):
            self._open().prepare(self._workspace.cells())

    def verify(self) -> "Report":
        require_python(self._workspace.document.language)
        before, after, files = self._sides()
        if not (report := self._valid(after, files)):
            if Revision.between(before, after, files):
                report = self._open().check(before, after, files=files)
            else:
                from reasonix_nb.verification import Report

                report = Report(
                    "unchecked", "there is no draft and no applied turn to check", "none"
                )
            self._last = _state(after, files), report
            self._workspace.emit(as_event(report))
        return report

    def verdict(self) -> Verified | None:
        """The last verdict, which no longer stands if the edits have changed since."""
        if not self._last:
            return None
        _, after, files = self._sides()
        if report := self._valid(after, files):
            return as_event(report)
        return Verified("unchecked", "unchecked: edited again after the last check", "", False)

    def close(self) -> None:
        if self._verifier:
            self._verifier.close()

    def _valid(self, after: Sequence[Cell], files: Files) -> "Report | None":
        return self._last[1] if self._last and self._last[0] == _state(after, files) else None

    def _sides(self) -> tuple[list[Cell], list[Cell], Files]:
        workspace, history = self._workspace, History(self._workspace.conversation)
        cells = workspace.cells()
        draft = workspace.draft(cells)
        steps = workspace.applied()
        if not steps and not draft and history.applied:
            steps = history.applied[-1]
        back = history.reversal(steps, cells) if steps else Revision()
        files = back.inverted().files
        for path, (old, new) in draft.files.items():
            files[path] = files.get(path, (old, new))[0], new
        return back.onto(cells), draft.onto(cells), files

    def has_edits(self) -> bool:
        return bool(Revision.between(*self._sides()))

    def _open(self) -> "Verifier":
        path, emit = self._workspace.document.path, self._workspace.emit
        folder = path.parent if path else Path.cwd()
        self._verifier = self._verifier or open_verifier(
            folder,
            self._workspace._kernel.environment(self._settings),
            self._gate,
            self._shelf,
            self._settings,
            emit,
        )
        return self._verifier


def as_event(report: "Report") -> Verified:
    complete = report.verdict == "same" and not report.unrun
    return Verified(report.verdict, report.text(), report._repr_html_(), complete)


def _state(cells: Sequence[Cell], files: Files) -> object:
    return [cell.code for cell in cells if cell.code.strip()], files
