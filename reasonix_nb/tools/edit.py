"""The tool that adds to the draft."""

import itertools
from collections.abc import Sequence

from reasonix_nb.editing.draft import DraftConflict
from reasonix_nb.editing.patch import Patcher
from reasonix_nb.errors import ReasonixError
from reasonix_nb.events import Notice
from reasonix_nb.notebook.cells import Cell, runnable
from reasonix_nb.notebook.handles import ranges, select
from reasonix_nb.notebook.revision import Revision
from reasonix_nb.tools import review
from reasonix_nb.tools.context import Result, ToolContext
from reasonix_nb.tools.read import source
from reasonix_nb.tools.run import run_cells, verify
from reasonix_nb.tools.tags import unescaped
from reasonix_nb.tools.view import stale_prose


def edit(context: ToolContext, patch: str, then: str = "", answer: str = "") -> Result:
    """Draft a patch. then: `run` (changed cells), `run c5-`, or `verify` (for refactors). \
answer: your final reply, shown if all goes well.
@@ edit c3
<<<<<<< SEARCH
old
=======
new
>>>>>>> REPLACE
@@ write c9
whole source
@@ insert [markdown] after c9
source
@@ delete c7
@@ move c4 after c1
@@ rename old_variable new"""
    context.gate.forbid_in_plan()
    step, _, cells_named = then.strip().partition(" ")
    if step not in ("", "run", "verify"):
        raise ReasonixError("Nothing was drafted: `then` is run, verify, or left out.")
    before, after, lines = _draft(context, patch)
    follow_up = Result("")
    try:
        if step == "verify" or (context.draft.must_verify and answer and not step):
            follow_up = verify(context)
        elif step == "run":
            follow_up = _run(context, select(cells_named, after) if cells_named else None)
    except DraftConflict:
        raise
    except ReasonixError as error:
        follow_up = Result(str(error), ok=False)
    if step != "verify":
        lines += _stale_cells(context, before, after)
    return Result("\n".join([*lines, follow_up.text]).strip(), follow_up.ok, answer)


def _draft(context: ToolContext, patch: str) -> tuple[list[Cell], list[Cell], list[str]]:
    workspace, draft, view = context.workspace, context.draft, context.view
    cells = workspace.cells()
    before = draft.cells(cells)
    first = len(workspace.conversation.marks) + 1
    numbers = itertools.count(first)
    patcher = Patcher(
        before,
        (f"c{number}" for number in numbers),
        lambda cell, whole: _guard(context, cell, whole),
        workspace.document.language == "python",
        dict(context.last_inserted),
    )
    if all(unescaped(cell.source) == cell.source for cell in before):
        patch = unescaped(patch)
    try:
        patcher.apply(context.redactor.unmask(patch))
    except ReasonixError as error:
        raise ReasonixError(f"Nothing was drafted. {error}") from None
    after, change = patcher.cells, Revision.between(before, patcher.cells)
    if not change:
        raise ReasonixError("Nothing was drafted: the patch changes nothing.")
    workspace.document.check([workspace.native(cell) for cell in after])
    lost = draft.drop_conflicts(cells)
    workspace.reserve(Cell(f"c{number}", "code", "") for number in range(first, next(numbers)))
    draft.amend(cells, after, {})
    context.last_inserted = patcher.last_inserted
    if view.fact("order") == " ".join(cell.id for cell in before if not cell.is_prompt):
        view.note_order(after)
    for each in (view, context.received):
        for key, cell in change.new.items():
            if key in patcher.written or each.is_current(change.old.get(key, cell)):
                each.note(cell, shown=key in patcher.written or each.is_shown(change.old[key]))
    inserted = [key for key in change.new if key not in change.old]
    lines = ["Drafted" + (f"; new: {ranges(inserted)}." if inserted else "."), *patcher.notes]
    if lost:
        lines.append(f"The user changed {' '.join(lost)}, so your earlier edit there is dropped.")
    for cell, name in stale_prose(before, after):
        lines.append(f"The prose in {cell.id} still mentions `{name}`.")
        (label,) = workspace.labels([cell.id], after)
        context.emit(Notice(f"The text in {label} still mentions `{name}`."))
    return before, after, lines


def _guard(context: ToolContext, cell: Cell, whole: bool) -> None:
    view = context.received
    if not view.is_current(cell):
        problem = f"{cell.id} changed since you read it"
    elif whole and cell.source.strip() and not view.is_shown(cell):
        problem = f"You have not read {cell.id}"
    else:
        return
    if context.view.is_shown(cell):
        raise ReasonixError(f"{problem}. An earlier result of this reply shows it; edit that.")
    _, _, text = source(context, cell).partition("\n")
    raise ReasonixError(f"{problem}. Its source is now:\n{text}")


def _run(context: ToolContext, named: Sequence[Cell] | None) -> Result:
    chosen = runnable(context.draft.changes().new.values() if named is None else named)
    if not chosen and named is None:
        review.offer_draft(context)
        return Result("No code changed, so nothing was run.")
    return run_cells(context, [cell.id for cell in chosen])


def _stale_cells(context: ToolContext, before: Sequence[Cell], after: Sequence[Cell]) -> list[str]:
    from reasonix_nb.analysis.dataflow import stale_after

    if context.workspace.document.language != "python":
        return []
    stale = [cell.id for cell in stale_after(before, after)]
    if stale and not context.draft:
        outdated = context.workspace.outdated_outputs.among(context.workspace.cells())
        stale = [cell.id for cell in outdated if cell.id in stale]
    return [f"Stale until run again: {ranges(stale)}."] if stale else []
