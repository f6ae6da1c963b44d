"""Takes the draft, and any cells to run after it, through verification and the gate."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from reasonix_nb.editing.history import History
from reasonix_nb.errors import ReasonixError
from reasonix_nb.events import Code, Edited, Notice, Stale
from reasonix_nb.gate import Approval, Refused
from reasonix_nb.notebook.cells import Cell, runnable
from reasonix_nb.notebook.revision import Revision
from reasonix_nb.tools.context import ToolContext

PARTIAL = "Only part of the draft was applied, so the verdict is void."
NOT_WRITABLE = (
    "This front end does not let the kernel edit cells. Copy the changes in, "
    "or write a copy of the notebook with `%reasonix apply NEW.ipynb`."
)


def clear(
    context: ToolContext, cells: Sequence[Cell], to_run: Sequence[Cell] = (), scratch: str = ""
) -> None:
    """Get one approval for all of it, and apply the draft unless only scratch code is to run."""
    context.gate.forbid_in_plan()
    workspace = context.workspace
    applying = workspace.document.writable and not scratch
    draft = workspace.whole_draft(cells) if applying else Revision()
    if draft and context.must_verify:
        context.checks.verify()
    verdict = context.checks.verdict() if draft else None
    labels = workspace.labels((cell.id for cell in to_run), draft.onto(cells))
    code = [Code(label, cell.code) for label, cell in zip(labels, to_run, strict=True)]
    approval = Approval(
        _question(draft, len(to_run), scratch),
        workspace.diffs(draft),
        (*code, Code("scratch code", scratch)) if scratch else tuple(code),
        verdict,
        applies=bool(draft),
        needs_person=context.must_verify and verdict is not None and not verdict.complete,
    )
    try:
        decision = context.gate.check(approval)
    except Refused as refusal:
        if draft and refusal.decision.answer == "no" and not refusal.decision.note:
            workspace.reject()
        raise
    if draft:
        applied = workspace.apply(decision.only)
        context.ran.clear()
        if verdict and len(applied.diffs()) < len(approval.diffs):
            context.emit(Notice(PARTIAL, warning=True))


def conclude(context: ToolContext) -> None:
    """The end of a turn: `code` offers the draft and `auto` applies it."""
    workspace = context.workspace
    if context.gate.mode == "plan" or not workspace.has_draft:
        return
    cells = workspace.cells()
    if not (draft := workspace.whole_draft(cells)):
        return
    if workspace.document.writable:
        clear(context, cells)
        return
    if context.must_verify:
        context.checks.verify()
    inserted = [cell for key, cell in draft.new.items() if key not in draft.old]
    workspace.document.offer([cell.source for cell in inserted if cell.kind == "code"])


def show_pending(context: ToolContext) -> None:
    workspace = context.workspace
    if workspace.has_draft and (draft := workspace.draft(workspace.cells())):
        context.emit(Edited("pending", workspace.diffs(draft)))
        if not workspace.document.writable:
            context.emit(Notice(NOT_WRITABLE))


def note_stale(context: ToolContext) -> None:
    """Say where what was just written has left the kernel, or a file's outputs, behind."""
    workspace = context.workspace
    if not (steps := workspace.applied()) or workspace.document.language != "python":
        return
    from reasonix_nb.analysis.dataflow import cells_to_refresh, stale_after, stale_variables

    cells = workspace.cells()
    back = History(workspace.conversation).reversal(steps, cells)
    before = _without_imports(back.onto(cells), back.files)
    edited = Revision.between(before, cells).new.keys()
    behind = (edited | {cell.id for cell in stale_after(before, cells)}) - context.ran
    if context.kernel.is_managed and steps[-1].action == "apply":
        # Our own kernel catches up by itself; what stays behind is what the file shows.
        shown = [cell.id for cell in cells if cell.id in behind and cell.outputs]
        if shown and not ((verdict := context.checks.verdict()) and verdict.complete):
            places = ", ".join(workspace.labels(shown[:8], cells)) + " and more" * (len(shown) > 8)
            context.emit(
                Notice(f"Not run again, so the saved outputs may be out of date: {places}.")
            )
        return
    # A cell that never ran is not out of date, so it is offered only if it was edited.
    due = [
        cell.id
        for cell in runnable(cells_to_refresh(before, cells))
        if cell.id in edited or context.kernel.has_run(workspace.native(cell))
    ]
    if behind.intersection(due) and (names := context.kernel.inspect("names").split()):
        stale = tuple(name for name in stale_variables(before, cells) if name in names)
        context.emit(Stale(tuple(due), workspace.labels(due, cells), stale))


def _without_imports(cells: list[Cell], files: Iterable[str]) -> list[Cell]:
    """A cell that imports an edited module counts as new, and so whatever uses it as stale."""
    if not (stems := [re.escape(Path(path).stem) for path in files if path.endswith(".py")]):
        return cells
    imports = re.compile(rf"(?m)^\s*(?:from|import)\b.*\b(?:{'|'.join(stems)})\b")
    return [cell for cell in cells if not imports.search(cell.code)]


def require_applied(context: ToolContext, cells: Sequence[Cell], to_run: Sequence[Cell]) -> None:
    if context.workspace.document.writable:
        return
    draft = context.workspace.draft(cells)
    if waiting := [cell.id for cell in to_run if cell.id in draft.new]:
        raise ReasonixError(
            f"Not run: the edit to {' '.join(waiting)} is still a draft, "
            "which only the user can copy into this notebook."
        )


def _question(draft: Revision, cells: int, scratch: str) -> str:
    count = "1 cell" if cells == 1 else f"{cells} cells"
    if scratch:
        return f"Run {count}, then this code?" if cells else "Run this code?"
    if not draft:
        return f"Run {count}?"
    return f"Apply these edits and run {count}?" if cells else "Apply these edits?"
