"""The tool that looks without running anything."""

import re
from collections.abc import Sequence

from reasonix_nb.errors import ReasonixError
from reasonix_nb.notebook.cells import Cell, runnable
from reasonix_nb.notebook.handles import digest, ranges, select
from reasonix_nb.notebook.outputs import as_text, images
from reasonix_nb.settings import ALIASES, FLASH
from reasonix_nb.tools.context import Result, ToolContext
from reasonix_nb.tools.view import header

_CELLS = re.compile(r"all|(?:c\d++(?:-c?+\d*+)?+[\s,]*+)++")
_PAGED = re.compile(r"(.*?)[\s,]+page (\d+)", re.DOTALL)
_MOST_FOUND = 60
_LEAST_OUTPUT = 1500
_MOST_IMAGES = 4
_LARGEST_IMAGE = 4_000_000
NO_KERNEL = "No kernel is running yet; run or python starts one."


def read(context: ToolContext, what: str) -> Result:
    """Cells with outputs (c3 c5-c7), `code`, `markdown`, `find TEXT`, `figure c3`, `variables`, \
or a variable (dtypes, missing counts, first rows)."""
    what = what.strip().strip("`")
    paged = _PAGED.fullmatch(what)
    what, page = (paged[1], int(paged[2])) if paged else (what, 0)
    if what == "markdown":
        cells = [cell for cell in context.draft.cells() if cell.kind == "markdown"]
        return Result(_cells(context, cells, with_outputs=False) or "There is no markdown.")
    if what == "code":
        unseen = [c for c in runnable(context.draft.cells()) if not context.view.is_shown(c)]
        return Result(_cells(context, unseen, with_outputs=False) or "You have seen all the code.")
    if what.startswith("figure "):
        return _figures(context, what.removeprefix("figure "))
    if _CELLS.fullmatch(what):
        cells = [cell for cell in select(what, context.draft.cells()) if not cell.is_prompt]
        if page and len(cells) == 1:
            return Result(_page(context, cells[0], page))
        return Result(
            _cells(context, cells, with_outputs=True) or "That is one of the user's prompts to you."
        )
    if what.startswith("find "):
        return Result(context.bounded(_find(context.draft.cells(), what[5:].strip())))
    if what == "variables":
        return Result(context.bounded(context.kernel.inspect("listing") or NO_KERNEL))
    return Result(
        context.bounded("\n".join(variable(context, name) for name in what.split() or [""]))
    )


def variable(context: ToolContext, name: str) -> str:
    if summary := context.kernel.inspect("describe", name.strip(",")):
        return summary
    if not name.strip(",").isidentifier():
        raise ReasonixError(f"`{name[:80]}` is not a cell or a name. Use python for expressions.")
    if context.kernel.is_managed and not context.kernel.inspect("names"):
        raise ReasonixError(NO_KERNEL)
    raise ReasonixError(f"The kernel has no variable `{name}`.")


def _cells(context: ToolContext, cells: Sequence[Cell], *, with_outputs: bool) -> str:
    parts, room = [], context.room
    for index, cell in enumerate(cells):
        if room <= 0:
            parts.append(f"[{ranges(each.id for each in cells[index:])} left out; read them next]")
            break
        part = source(context, cell)
        if with_outputs and cell.kind == "code":
            share = max(context.room // len(cells), min(context.room, _LEAST_OUTPUT))
            part += "\n" + _output(context, cell, share)
        parts.append(part)
        room -= len(part)
    return "\n".join(parts)


def source(context: ToolContext, cell: Cell) -> str:
    if context.view.is_shown(cell):
        return context.view.as_before(f"{header(cell)} source as before")
    if len(cell.source) <= context.room:
        return context.view.show(cell)
    context.view.note(cell, shown=False)
    return f"{header(cell)}\n{context.bounded(cell.source, hint=_hint(cell))}"


def _output(context: ToolContext, cell: Cell, room: int) -> str:
    if not (output := as_text(cell.outputs)):
        return "No output."
    if len(output) <= room and not context.view.mark_seen(f"{cell.id} output", digest(output)):
        return context.view.as_before("Output as before.")
    return f"Output:\n{context.bounded(output, room, _hint(cell))}"


def _hint(cell: Cell) -> str:
    return f"; read `{cell.id} page 1`"


def _figures(context: ToolContext, named: str) -> Result:
    if context.settings.model not in (FLASH, *ALIASES):
        raise ReasonixError(
            f"{context.settings.model} cannot see images. Look at the data instead."
        )
    workspace = context.workspace
    cells = [workspace.native(cell) for cell in select(named, workspace.cells())]
    found = [url for cell in workspace.document.in_full(cells) for url in images(cell.outputs)]
    if not found:
        raise ReasonixError(f"{named} has no PNG or JPEG output.")
    if not (shown := [url for url in found if len(url) <= _LARGEST_IMAGE][:_MOST_IMAGES]):
        raise ReasonixError("That figure is over 3 MB. Draw it smaller.")
    if not context.view.mark_seen(f"{named} figures", digest("".join(shown))):
        return Result(context.view.as_before("The figures are as before."))
    return Result(f"{len(shown)} of {len(found)} figures.", images=tuple(shown))


def _page(context: ToolContext, cell: Cell, page: int) -> str:
    text = context.redactor.mask(f"{cell.source}\nOutput:\n{as_text(cell.outputs)}")
    pages = -(-len(text) // context.room)
    if page > pages:
        raise ReasonixError(f"{cell.id} has {pages} pages.")
    if not context.view.is_current(cell):
        context.view.note(cell, shown=False)
    # Read page by page from the first, a long source comes to count as shown.
    subject, version = f"{cell.id} pages", digest(cell.source)
    if page == 1 or context.view.fact(subject) == f"{version} {page - 1}":
        context.view.mark_seen(subject, f"{version} {page}")
        if page * context.room >= len(context.redactor.mask(cell.source)):
            context.view.note(cell, shown=True)
    part = text[(page - 1) * context.room : page * context.room]
    return f"[{cell.id} page {page} of {pages}]\n{part}"


def _find(cells: Sequence[Cell], text: str) -> str:
    text = text.casefold()
    found = [
        f"{cell.id}: {line.strip()}"
        for cell in cells
        if text in cell.source.casefold() and not cell.is_prompt
        for line in cell.source.split("\n")
        if text in line.casefold()
    ]
    more = [f"and {len(found) - _MOST_FOUND} more"] if len(found) > _MOST_FOUND else []
    return "\n".join(found[:_MOST_FOUND] + more) or "Not found."
