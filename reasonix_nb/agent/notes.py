"""The notes ahead of a prompt: whatever the model has not been told yet, and nothing else."""

import platform
import re
import sys
from collections.abc import Iterator, Sequence
from functools import cache

from reasonix_nb.agent.prompts import PROMPTS, note
from reasonix_nb.errors import ReasonixError
from reasonix_nb.notebook.cells import Cell, runnable
from reasonix_nb.notebook.handles import digest, ranges
from reasonix_nb.notebook.outputs import as_text, error_line
from reasonix_nb.tools import use
from reasonix_nb.tools.context import Bench
from reasonix_nb.tools.read import NO_KERNEL, source
from reasonix_nb.tools.view import beside_the_point

_REFERENCE = re.compile(r"\$`([^\W\d]\w*)`")
_VIEW_BUDGET = 48_000
_DISTRIBUTIONS = {
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "PIL": "pillow",
    "cv2": "opencv-python",
    "yaml": "pyyaml",
    "bs4": "beautifulsoup4",
}
_DRAFT_NEWS = {
    "pending": "Your draft is not applied yet.",
    "applied": "Your draft was applied.",
    "rejected": "The user rejected your draft.",
    "undone": "The user undid a turn's edits.",
    "redone": "The user restored the undone edits.",
}


def briefing(bench: Bench) -> list[str]:
    workspace = bench.workspace
    cells = workspace.cells()
    lost = workspace.drop_conflicts(cells)
    cells = workspace.drafted(cells)
    facts = list(_facts(bench))
    if lost:
        facts.append(f"The user changed {' '.join(lost)}, so your drafted edit there is dropped.")
    notes = [note(" ".join(facts))] if facts else []
    if lines := list(_notebook(bench, cells)):
        notes.insert(0, "\n".join(["<notebook>", *lines, "</notebook>"]))
    return [*use.notes(bench), *notes]


def references(bench: Bench, prompt: str) -> list[str]:
    """A summary of each variable that the prompt names as $`df`."""
    notes = []
    for name in dict.fromkeys(_REFERENCE.findall(prompt)):
        summary = bench.kernel.inquire("describe", name)
        if not summary and not bench.kernel.is_own:
            raise ReasonixError(f"There is no variable `{name}`. Run the cell that makes it first.")
        notes.append(note(bench.bounded(summary or f"{name}: {NO_KERNEL}")))
    return notes


def last_failed(cells: Sequence[Cell]) -> Cell | None:
    failed = [cell for cell in cells if cell.outputs and cell.error and not cell.is_own]
    return max(failed, key=lambda cell: cell.count or 0, default=None)


def _is_last(failed: Cell, cells: Sequence[Cell]) -> bool:
    return all((cell.count or 0) <= (failed.count or 0) for cell in runnable(cells))


def _facts(bench: Bench) -> Iterator[str]:
    view, conversation = bench.view, bench.workspace.conversation
    first = not view.fact("kernel")
    if view.is_news("kernel", bench.kernel.identity):
        if not first:
            yield PROMPTS["restarted"]
        elif bench.kernel.is_own and not bench.kernel.inquire("names"):
            yield PROMPTS["own_kernel"]
    writable = bench.workspace.document.writable
    if view.is_news("read only", "" if writable else "yes") and not writable:
        yield PROMPTS["read_only"]
    planning = bench.gate.mode == "plan"
    if view.is_news("plan", "yes" if planning else ""):
        yield PROMPTS["plan_on" if planning else "plan_off"]
    if (draft := conversation.draft) and view.is_news("draft", str(conversation.draft_number)):
        pending = bench.workspace.has_draft
        if pending or not (first or draft.outcome == "pending"):
            yield _DRAFT_NEWS["pending" if pending else draft.outcome]


def _notebook(bench: Bench, cells: list[Cell]) -> Iterator[str]:
    view, first = bench.view, not bench.view.known
    place = {cell.id: index for index, cell in enumerate(cells)}
    prompt_at = place.get(bench.workspace.prompt_handle, len(cells))
    failed = last_failed(cells)
    focus = [prompt_at, *([place[failed.id]] if failed else [])]
    # Straight after an error, the first prompt is about that error, unless it is a refactor.
    narrow = first and not bench.must_verify and bench.workspace.document.language == "python"
    aside = beside_the_point(cells, failed) if failed and narrow and _is_last(failed, cells) else ()
    changes = view.changes(cells, focus, min(_VIEW_BUDGET, bench.window), aside)
    if (changes or first) and (
        news := [p for p in _packages(bench, cells) if view.is_news(p, "+")]
    ):
        yield ", ".join(news)
    yield from changes or (["The notebook is empty; insert after c0."] if first else [])
    if any(not cell.is_own and cell.source for cell in cells[prompt_at:]):
        above = next((cell.id for cell in reversed(cells[:prompt_at]) if not cell.is_own), "c0")
    else:
        above = ""
    if view.is_news("prompt", above):
        yield f"The user's prompt is {f'after {above}' if above else 'at the end'}."
    yield from _run_state(bench, cells, failed)


def _run_state(bench: Bench, cells: list[Cell], failed: Cell | None) -> Iterator[str]:
    view, kernel = bench.view, bench.kernel
    if not kernel.is_own:
        due = [c.id for c in runnable(cells) if not kernel.has_run(c) and not c.error]
        if view.is_news("not run", ranges(due)):
            yield f"Not run: {bench.bounded(ranges(due), 600) or 'none'}"
    others = [cell.id for cell in cells if cell.outputs and cell.error and not cell.is_own]
    if view.is_news("failed", ranges(others)) and len(others) != 1:
        yield f"Failed: {bench.bounded(ranges(others), 600) or 'none'}"
    error = failed.error if failed else None
    fact = digest(failed.id + error_line(error)) if failed and error else ""
    if view.is_news("error", fact) and failed and error:
        if not view.is_shown(failed):
            yield source(bench, failed)
        yield f"[{failed.id} failed]\n{bench.bounded(as_text([error]), 2000)}"
    for cell in cells:
        seen = view.fact(subject := f"{cell.id} output")
        if seen and seen != digest(as_text(cell.outputs)):
            view.is_news(subject, "")
            yield f"The output of {cell.id} has changed."


def _packages(bench: Bench, cells: Sequence[Cell]) -> list[str]:
    from reasonix_nb.analysis.syntax import imported_packages

    if (language := bench.workspace.document.language) != "python":
        return [f"A notebook in {language}, which cannot be run here"]
    names = [name for name in imported_packages(cells) if name not in sys.stdlib_module_names]
    versions = [f"{name} {version}" for name in names if (version := _version(name))]
    return [platform.system(), "Python {}.{}".format(*sys.version_info), *versions]


@cache
def _version(package: str) -> str:
    if isinstance(loaded := vars(sys.modules.get(package, sys)).get("__version__"), str):
        return loaded
    from importlib import metadata

    try:
        return metadata.version(_DISTRIBUTIONS.get(package, package))
    except metadata.PackageNotFoundError:
        return ""
