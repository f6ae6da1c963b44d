"""Finds lines in the project's files and in the cells of its notebooks."""

import time
from pathlib import Path

import regex

from reasonix_nb.errors import ReasonixError
from reasonix_nb.tools.capabilities.files.reading import Folder, is_notebook
from reasonix_nb.tools.context import ToolContext

SECONDS = 10
_MAX_MATCHES = 100
_LINE_WIDTH = 200


def grep(
    context: ToolContext, pattern: str, path: str = ".", glob: str = "", ignore_case: bool = False
) -> str:
    """Lines that match a regular expression. `glob` (*.py) narrows the files."""
    try:
        compiled = regex.compile(
            pattern, regex.MULTILINE | (regex.IGNORECASE if ignore_case else 0)
        )
    except (regex.error, RecursionError) as error:
        raise ReasonixError(f"`pattern` is not a regular expression: {error}.") from None
    folder = Folder(context)
    files = [f for f in folder.files(path) if not glob.strip(".") or folder.matches(f, glob)]
    found: list[str] = []
    notes: list[str] = []
    deadline = time.monotonic() + SECONDS

    def search(text: str) -> "regex.Match[str] | None":
        return compiled.search(text, timeout=max(deadline - time.monotonic(), 1e-6))

    try:
        for file in files:
            if time.monotonic() > deadline:
                raise TimeoutError
            for location, text in _texts(folder, file, notes):
                # Mask before matching lines, or a series of patterns could reveal a secret.
                lines = context.redactor.mask(text).split("\n") if search(text) else []
                for number, line in enumerate(lines, 1):
                    if match := search(line):
                        if len(found) == _MAX_MATCHES:
                            return "\n".join([*found, "[There are more; narrow the search]"])
                        start = (
                            max(match.start() - _LINE_WIDTH // 2, 0)
                            if len(line) > _LINE_WIDTH
                            else 0
                        )
                        found.append(
                            f"{location}:{number}: {line[start : start + _LINE_WIDTH].strip()}"
                        )
    except TimeoutError:
        notes = [f"[Stopped after {SECONDS} s; simplify the pattern or name a smaller `path`]"]
    return "\n".join([*(found or ["Not found."]), *notes[:5]])


def _texts(folder: Folder, file: Path, notes: list[str]) -> list[tuple[str, str]]:
    name = folder.relative(file)
    try:
        if is_notebook(file):
            return [(f"{name} {c.id}", c.source) for c in folder.cells(file) if not c.is_prompt]
        text = folder.text(file)
    except (ReasonixError, OSError):
        return []
    if not text.complete:
        notes.append(f"[Only the first 4 MB of {name} were searched]")
    return [(name, text.content.replace("\r\n", "\n"))]
