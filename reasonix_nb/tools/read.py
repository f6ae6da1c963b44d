"""The tool that looks without running anything."""

import math
import re
from collections.abc import Iterator, Sequence

from reasonix_nb.errors import ReasonixError
from reasonix_nb.llm.endpoint import resolve
from reasonix_nb.notebook.cells import Cell, runnable
from reasonix_nb.notebook.handles import digest, ranges, select
from reasonix_nb.notebook.outputs import as_text, images
from reasonix_nb.notebook.warning_text import split_warnings
from reasonix_nb.tools.context import Result, ToolContext
from reasonix_nb.tools.view import header

_CELLS = r"(?:(?:all|c\d++(?:-c?+\d*+)?+)(?:[\s,]++|$))++"
_PART = re.compile(
    r"differences page (?P<differences>\d{1,9})|"
    rf"find\s+(?P<text>.+)|(?P<figure>figures?\s+)?(?P<cells>{_CELLS})(?:page (?P<page>\d{{1,9}}))?"
    r"|[^\s,]+",
    re.DOTALL,
)
_MOST_PARTS = 40
_DIFFERENCES_PER_PAGE = 20
_MOST_FOUND = 60
_LEAST_OUTPUT = 1500
_MOST_IMAGES = 4
_LARGEST_IMAGE = 4_000_000
NO_KERNEL = "No kernel is running yet; run or python starts one."


def read(context: ToolContext, what: str) -> Result:
    """Any of: cells with outputs (c3 c5-c7), `code`, `markdown`, `figure c3`, `variables`, \
a variable (dtypes, missing counts, first rows), a file, `find TEXT`."""
    what = what.strip().strip("`")
    if re.search(r"[./]", what) and _is_path(context, what):
        return Result(_file(context, what))
    if not (parts := list(_PART.finditer(what))) or len(parts) > _MOST_PARTS:
        raise ReasonixError(f"Name 1 to {_MOST_PARTS} things to read, such as: c3 markdown")
    results = list(_read_parts(context, parts))
    pictures = tuple(url for result in results for url in result.images)
    text = "\n".join(dict.fromkeys(result.text for result in results))
    return Result(text, all(result.ok for result in results), images=pictures)


def _read_parts(context: ToolContext, parts: Sequence[re.Match[str]]) -> Iterator[Result]:
    room = context.room
    for index, part in enumerate(parts):
        if room <= 0:
            yield Result(f"[Left out, to read next: {' '.join(each[0] for each in parts[index:])}]")
            return
        try:
            result = _read_part(context, part, room, is_alone=len(parts) == 1)
        except ReasonixError as error:
            result = Result(str(error), ok=False)
        room -= len(result.text)
        yield result


def _differences(context: ToolContext, page: int) -> str:
    if not (report := context.draft.report()):
        raise ReasonixError("No check holds for the edits as they are. Call verify.")
    lines = report.listing(handles=True)
    pages = max(1, math.ceil(len(lines) / _DIFFERENCES_PER_PAGE))
    if not 1 <= page <= pages:
        raise ReasonixError(f"The differences have pages 1 to {pages}.")
    shown = lines[(page - 1) * _DIFFERENCES_PER_PAGE : page * _DIFFERENCES_PER_PAGE]
    return "\n".join([*shown, f"[Page {page} of {pages}]"])


def _read_part(context: ToolContext, part: re.Match[str], room: int, *, is_alone: bool) -> Result:
    word, page, cells = part[0].strip("`"), int(part["page"] or 0), context.draft.cells
    if part["text"]:
        return Result(context.bounded(_find(cells(), part["text"].strip())))
    if part["differences"]:
        return Result(context.bounded(_differences(context, int(part["differences"]))))
    if part["figure"]:
        return _figures(context, part["cells"].strip(" ,"), max(page, 1))
    if part["cells"]:
        named = [cell for cell in select(part["cells"], cells()) if not cell.is_prompt]
        if page and len(named) == 1:
            return Result(_page(context, named[0], page))
        text = _cells(context, named, room, with_outputs=True)
        return Result(text or "That is one of the user's prompts to you.")
    if word == "markdown":
        prose = [cell for cell in cells() if cell.kind == "markdown"]
        return Result(_cells(context, prose, room, with_outputs=False) or "There is no markdown.")
    if word == "code":
        unseen = [cell for cell in runnable(cells()) if not context.view.is_shown(cell)]
        text = _cells(context, unseen, room, with_outputs=False)
        return Result(text or "You have seen all the code.")
    if word == "variables":
        return Result(context.bounded(context.kernel.inspect("listing") or NO_KERNEL))
    if summary := context.kernel.inspect("describe", word):
        return Result(context.bounded(summary))
    if _is_path(context, word):
        return Result(_file(context, word) if is_alone else f"[{word}]\n{_file(context, word)}")
    if not word.isidentifier():
        raise ReasonixError(
            f"`{word[:80]}` is not a cell, a variable or a file. Use python for expressions."
        )
    if context.kernel.is_managed and not context.kernel.inspect("names"):
        raise ReasonixError(NO_KERNEL)
    raise ReasonixError(f"The kernel has no variable `{word}`.")


def _is_path(context: ToolContext, name: str) -> bool:
    from reasonix_nb.tools.capabilities.files.reading import Folder

    return Folder(context).exists(name)


def _file(context: ToolContext, name: str) -> str:
    from reasonix_nb.tools.capabilities.files.reading import Folder, list_files, read_file

    try:
        show = list_files if Folder(context).inside(name).is_dir() else read_file
        return context.bounded(show(context, name))
    except OSError as error:
        raise ReasonixError(f"Cannot read {name}: {error}") from None


def _cells(context: ToolContext, cells: Sequence[Cell], room: int, *, with_outputs: bool) -> str:
    parts = []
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


def has_saved_outputs(context: ToolContext, cell: Cell) -> bool:
    """Its outputs are not known to come from this kernel, so they may be years old."""
    runs = [each for each in context.kernel.history if each.source.strip() == cell.source.strip()]
    if cell.error:
        return not runs
    # A front end that we cannot write to shows us only what it last saved.
    return not (runs and context.workspace.document.writable)


def _output(context: ToolContext, cell: Cell, room: int) -> str:
    if not (whole := as_text(cell.outputs)):
        return "No output."
    outputs, warnings = split_warnings(cell.outputs)
    said = (str(each) if context.view.mark_warned(each) else each.category for each in warnings)
    text = "\n".join(filter(None, [as_text(outputs), *dict.fromkeys(said)]))
    if len(text) <= room and not context.view.mark_seen(f"{cell.id} output", digest(whole)):
        return context.view.as_before("Output as before.")
    return f"{_output_label(context, cell)}\n{context.bounded(text, room, _hint(cell))}"


def _output_label(context: ToolContext, cell: Cell) -> str:
    return "Output as saved, maybe old:" if has_saved_outputs(context, cell) else "Output:"


def _hint(cell: Cell) -> str:
    return f"; read `{cell.id} page 1`"


def _figures(context: ToolContext, named: str, page: int) -> Result:
    if not (endpoint := resolve(context.settings)).sees_images:
        raise ReasonixError(f"{endpoint.model} cannot see images. Look at the data instead.")
    workspace = context.workspace
    chosen = select(named, workspace.cells())
    cells = workspace.document.in_full([workspace.native(cell) for cell in chosen])
    if not (found := [url for cell in cells for url in images(cell.outputs)]):
        raise ReasonixError(f"{named} has no PNG or JPEG output.")
    first = (page - 1) * _MOST_IMAGES
    if not (on_page := found[first : first + _MOST_IMAGES]):
        raise ReasonixError(f"{named} has only {len(found)} figures.")
    shown, last = [url for url in on_page if len(url) <= _LARGEST_IMAGE], first + len(on_page)
    lines = [f"Figures {first + 1}-{last} of {len(found)}."]
    if len(shown) < len(on_page):
        lines.append(f"{len(on_page) - len(shown)} left out for being over 3 MB; draw smaller.")
    if any(has_saved_outputs(context, cell) for cell in chosen if images(cell.outputs)):
        lines.append("As saved, maybe old.")
    if last < len(found):
        lines.append(f"For more, read `figure {named} page {page + 1}`.")
    if shown and not context.view.mark_seen(f"{named} {page} figures", digest("".join(shown))):
        return Result(context.view.as_before(" ".join([*lines, "They are as before."])))
    return Result(" ".join(lines), bool(shown), images=tuple(shown))


def _page(context: ToolContext, cell: Cell, page: int) -> str:
    label = _output_label(context, cell)
    text = context.redactor.mask(f"{cell.source}\n{label}\n{as_text(cell.outputs)}")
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
