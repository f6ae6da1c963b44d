"""The tools that execute code."""

from collections.abc import Collection, Sequence
from itertools import dropwhile

from msgspec import structs

from reasonix_nb.errors import ReasonixError
from reasonix_nb.events import Progress, Ran
from reasonix_nb.gate import Approval
from reasonix_nb.notebook.cells import Cell, runnable
from reasonix_nb.notebook.handles import digest, ranges, select
from reasonix_nb.notebook.outputs import as_text, error_line
from reasonix_nb.tools import review
from reasonix_nb.tools.bench import Bench, Result
from reasonix_nb.tools.checks import require_python

_SHORT_OUTPUT = 1200
_FEW_CELLS = 4
_NEEDS_KERNEL_LOOP = ("attached to a different loop", "bound to a different event loop")


def run(bench: Bench, cells: str) -> Result:
    """Apply the draft and run cells (c3 c5-c7, c9- to the end, all)."""
    return run_cells(bench, [cell.id for cell in select(cells, bench.workspace.drafted())])


def python(bench: Bench, code: str) -> Result:
    """Run scratch code in the kernel."""
    require_python(bench.workspace.document.language)
    cells, code = bench.workspace.cells(), bench.vault.unmask(code)
    earlier = _due(bench, runnable(cells))
    review.clear(bench, cells, earlier, code)
    setup = _execute(bench, earlier, asked=())
    outcome = bench.kernel.scratch(code)
    text = bench.bounded(as_text(outcome.outputs)) or "No output."
    return Result(text if setup.ok else f"{setup.text}\nYour code:\n{text}", not outcome.error)


def verify(bench: Bench) -> Result:
    """Check that your edits changed no result."""
    bench.gate.forbid_in_plan()
    if not bench.checks.has_edits():
        return Result("unchecked: there are no edits to compare.", ok=False)
    if not bench.must_verify:
        workspace = bench.workspace
        diffs = workspace.diffs(workspace.draft(workspace.cells()))
        question = "Check the edits, by running the notebook with and without them?"
        bench.gate.check(Approval(question, diffs))
    report = bench.checks.verify()
    return Result(bench.bounded(report.text(handles=True)), report.verdict == "same")


def run_cells(bench: Bench, handles: Sequence[str]) -> Result:
    require_python(bench.workspace.document.language)
    cells = bench.workspace.cells()
    drafted = {cell.id: cell for cell in runnable(bench.workspace.drafted(cells))}
    asked = [drafted[handle] for handle in handles if handle in drafted]
    if not asked:
        raise ReasonixError("None of those cells has code to run.")
    review.require_applied(bench, cells, asked)
    # Applying file edits restarts a kernel of our own.
    afresh = bool(bench.workspace.draft(cells).files)
    sequence = _with_earlier(bench, list(drafted.values()), asked, afresh=afresh)
    review.clear(bench, cells, sequence)
    return _execute(bench, sequence, {cell.id for cell in asked})


def _due(bench: Bench, cells: Sequence[Cell], *, afresh: bool = False) -> list[Cell]:
    """What a kernel of our own must run to get past `cells`: all from the first that it has not."""
    if not bench.kernel.is_own:
        return []
    native, has_run = bench.workspace.native, bench.kernel.has_run
    return list(dropwhile(lambda cell: not afresh and has_run(native(cell)), cells))


def _with_earlier(
    bench: Bench, cells: list[Cell], asked: list[Cell], *, afresh: bool
) -> list[Cell]:
    place = {cell.id: index for index, cell in enumerate(cells)}
    sequence, reached = [], 0
    for cell in asked:
        sequence += [*_due(bench, cells[reached : place[cell.id]], afresh=afresh), cell]
        reached = max(reached, place[cell.id] + 1)
    return sequence


def _execute(bench: Bench, sequence: list[Cell], asked: Collection[str]) -> Result:
    if not sequence:
        return Result("")
    workspace, cells = bench.workspace, bench.workspace.cells()
    sources = {cell.id: cell.source for cell in cells}
    if changed := [cell.id for cell in sequence if sources.get(cell.id) != cell.source]:
        raise ReasonixError(
            f"Not run: the user changed {ranges(changed)} meanwhile. Read it again."
        )
    kept: list[Cell] = []
    labels = workspace.labels((cell.id for cell in sequence), cells)
    try:
        for label, cell in zip(labels, sequence, strict=True):
            bench.emit(Progress(f"Running {label}"))
            outcome = structs.replace(bench.kernel.run(workspace.native(cell)), id=cell.id)
            if cell.id in asked or outcome.error:
                kept.append(outcome)
            if outcome.error:
                break
            bench.ran.add(cell.id)
    finally:
        if kept:
            workspace.document.keep_outputs([workspace.native(cell) for cell in kept])
    error = kept[-1].error if kept else None
    if kept:
        labels = workspace.labels((cell.id for cell in kept), workspace.cells())
        bench.emit(Ran(labels, error_line(error)[:500] if error else ""))
    return Result(_report(bench, kept), not error)


def _report(bench: Bench, ran: list[Cell]) -> str:
    clean = [cell for cell in ran if not cell.error]
    lines = [f"Ran {ranges(cell.id for cell in clean)}."] if clean else []
    # After a long run the model wants to know that it ended, not every table on the way.
    shown = ran if len(ran) <= _FEW_CELLS else ran[-1:]
    for cell in shown:
        if text := as_text(cell.outputs):
            lines.append(_output(bench, cell, text))
    if len(shown) < len(ran):
        lines.append("The earlier outputs can be read.")
    return "\n".join(lines)


def _output(bench: Bench, cell: Cell, text: str) -> str:
    if cell.error and any(words in error_line(cell.error) for words in _NEEDS_KERNEL_LOOP):
        return (
            f"{cell.id} awaits something on the kernel's own event loop, which is busy with you. "
            "The cell is not at fault: leave it as it is, for the user to run."
        )
    limit = bench.room if cell.error else min(_SHORT_OUTPUT, bench.room)
    if len(text) <= limit and not bench.view.is_news(f"{cell.id} output", digest(text)):
        return f"[{cell.id} {'failed' if cell.error else 'output'} as before]"
    text = bench.bounded(text, limit, f"; read {cell.id} for more")
    if not cell.error:
        return f"[{cell.id} output]\n{text}"
    bench.view.is_news("error", digest(cell.id + error_line(cell.error)))
    source = "" if bench.view.is_shown(cell) else bench.view.show(cell) + "\n"
    return f"{source}[{cell.id} failed]\n{text}"
