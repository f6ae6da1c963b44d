"""The tools that execute code."""

from collections.abc import Collection, Sequence

from msgspec import structs

from reasonix_nb.checks import require_python
from reasonix_nb.errors import ReasonixError
from reasonix_nb.events import Progress, Ran
from reasonix_nb.gate import Approval
from reasonix_nb.hosts.protocols import SCRATCH
from reasonix_nb.notebook.cells import Cell, runnable
from reasonix_nb.notebook.handles import digest, ranges, select
from reasonix_nb.notebook.outputs import as_text, error_line
from reasonix_nb.tools import review
from reasonix_nb.tools.context import Result, ToolContext
from reasonix_nb.tools.read import source

_SHORT_OUTPUT = 1200
_FEW_CELLS = 4
_NEEDS_KERNEL_LOOP = ("attached to a different loop", "bound to a different event loop")


def run(context: ToolContext, cells: str) -> Result:
    """Apply the draft and run cells (c3 c5-c7, c9- to the end, all)."""
    return run_cells(context, [cell.id for cell in select(cells, context.draft.cells())])


def python(context: ToolContext, code: str) -> Result:
    """Run scratch code in the kernel."""
    require_python(context.workspace.document.language)
    cells, code = context.workspace.cells(), context.redactor.unmask(code)
    # What earlier scratch code changed is left as it is, for this code to build on.
    history = [cell for cell in context.kernel.history if cell.id != SCRATCH]
    earlier = _caught_up(context, history, runnable(cells), ()) if context.kernel.is_managed else []
    review.approve_code(context, earlier, code)
    setup = _execute(context, earlier, asked=())
    outcome = context.kernel.scratch(code)
    text = context.bounded(as_text(outcome.outputs)) or "No output."
    return Result(text if setup.ok else f"{setup.text}\nYour code:\n{text}", not outcome.error)


def verify(context: ToolContext) -> Result:
    """Check that your edits changed no result."""
    context.gate.forbid_in_plan()
    if not context.draft.has_edits_to_verify():
        return Result("unchecked: there are no edits to compare.", ok=False)
    if not context.draft.must_verify:
        diffs = context.workspace.diffs(context.draft.changes())
        question = "Check the edits, by running the notebook with and without them?"
        context.gate.check(Approval(question, diffs))
    report = context.draft.verify()
    return Result(context.bounded(report.text(handles=True)), report.verdict == "same")


def run_cells(context: ToolContext, handles: Sequence[str]) -> Result:
    require_python(context.workspace.document.language)
    cells = context.workspace.cells()
    drafted = {cell.id: cell for cell in runnable(context.draft.cells(cells))}
    asked = [drafted[handle] for handle in handles if handle in drafted]
    if not asked:
        raise ReasonixError("None of those cells has code to run, or it is tagged to be skipped.")
    changes = context.draft.changes(cells)
    waiting = [cell.id for cell in asked if cell.id in changes.new]
    if waiting and not context.workspace.document.writable:
        raise ReasonixError(
            f"Not run: the edit to {' '.join(waiting)} is still a draft, "
            "which only the user can copy into this notebook."
        )
    sequence, chosen = asked, {cell.id for cell in asked}
    restart = False
    if context.kernel.is_managed:
        from reasonix_nb.analysis.catch_up import would_use_leftovers

        # A file's outputs must be those of a run from the top. File edits restart its kernel.
        last = max(index for index, handle in enumerate(drafted) if handle in chosen)
        above, history = list(drafted.values())[: last + 1], context.kernel.history
        sequence = _caught_up(context, history, above, asked)
        if restart := bool(changes.files) or would_use_leftovers(history, above, sequence):
            sequence = _caught_up(context, (), above, asked)
    review.approve_and_apply(context, sequence)
    if restart:
        context.kernel.close()
    return _execute(context, sequence, chosen)


def _caught_up(
    context: ToolContext, history: Sequence[Cell], cells: Sequence[Cell], asked: Sequence[Cell]
) -> list[Cell]:
    from reasonix_nb.analysis.catch_up import catch_up

    natives = {cell.id: context.workspace.native(cell) for cell in cells}
    plan = catch_up(history, list(natives.values()), {natives[cell.id].id for cell in asked})
    due = {cell.id for cell in plan}
    return [cell for cell in cells if natives[cell.id].id in due]


def _execute(context: ToolContext, sequence: list[Cell], asked: Collection[str]) -> Result:
    if not sequence:
        return Result("")
    workspace, cells = context.workspace, context.workspace.cells()
    sources = {cell.id: cell.source for cell in cells}
    if changed := [cell.id for cell in sequence if sources.get(cell.id) != cell.source]:
        raise ReasonixError(
            f"Not run: the user changed or left out {ranges(changed)}. Read it again."
        )
    before = workspace.in_full(cells, {cell.id for cell in sequence})
    labels = workspace.labels((cell.id for cell in sequence), cells)
    ran: dict[str, Cell] = {}
    try:
        for label, cell in zip(labels, sequence, strict=True):
            context.emit(Progress(f"Running {label}"))
            if not context.kernel.is_managed:
                # An open notebook loses the old outputs at once, even if Stop comes next.
                ran[cell.id] = structs.replace(cell, outputs=(), count=None)
            outcome = structs.replace(context.kernel.run(workspace.native(cell)), id=cell.id)
            if cell.id in asked or outcome.has_failed:
                ran[cell.id] = outcome
            if outcome.has_failed:
                break
    finally:
        if kept := list(ran.values()):
            workspace.save_outputs(before, kept)
    error = kept[-1].error if kept and kept[-1].has_failed else None
    if kept:
        labels = workspace.labels(ran, workspace.cells())
        context.emit(Ran(labels, error_line(error)[:500] if error else ""))
    return Result(_report(context, kept), not error)


def _report(context: ToolContext, ran: list[Cell]) -> str:
    clean = [cell for cell in ran if not cell.has_failed]
    lines = [f"Ran {ranges(cell.id for cell in clean)}."] if clean else []
    # After a long run the model wants to know that it ended, not every table on the way.
    shown = ran if len(ran) <= _FEW_CELLS else ran[-1:]
    for cell in shown:
        if text := as_text(cell.outputs):
            lines.append(_output(context, cell, text))
    if len(shown) < len(ran):
        lines.append("The earlier outputs can be read.")
    return "\n".join(lines)


def _output(context: ToolContext, cell: Cell, text: str) -> str:
    if cell.error and any(words in error_line(cell.error) for words in _NEEDS_KERNEL_LOOP):
        return (
            f"{cell.id} awaits something on the kernel's own event loop, which is busy with you. "
            "The cell is not at fault: leave it as it is, for the user to run."
        )
    limit = context.room if cell.error else min(_SHORT_OUTPUT, context.room)
    if len(text) <= limit and not context.view.mark_seen(f"{cell.id} output", digest(text)):
        return context.view.as_before(
            f"[{cell.id} {'failed' if cell.has_failed else 'output'} as before]"
        )
    text = context.bounded(text, limit, f"; read {cell.id} for more")
    if not cell.error or cell.may_fail:
        return f"[{cell.id} output]\n{text}"
    context.view.mark_seen("error", digest(cell.id + error_line(cell.error)))
    unseen = "" if context.view.is_shown(cell) else source(context, cell) + "\n"
    return f"{unseen}[{cell.id} failed]\n{text}"
