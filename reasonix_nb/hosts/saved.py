"""Front ends whose cells the kernel can read but not write: VS Code, Colab, a terminal."""

import json
import secrets
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import structs

from reasonix_nb.errors import ReasonixError
from reasonix_nb.hosts.executions import Executions
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.notebook.ipynb.file import NotebookFile, read_cells

_MOST_UNSAVED = 30


class SavedDocument:
    """The saved file plus what has run since; with no file, the input history."""

    language = "python"
    writable = False
    prompt_cell = ""

    def __init__(self, shell: Any, executions: Executions, path: Path | None) -> None:
        self.path = path
        self._shell = shell
        self._executions = executions
        self._file: NotebookFile | None = None
        self._offered: set[str] = set()

    @property
    def files(self) -> Sequence[Path]:
        return [self.path] if self.path else []

    def cells(self) -> list[Cell]:
        saved, saved_at = self._saved()
        if not self.path and not saved:
            return [run.cell for run in self._executions.runs]
        cells = {cell.id: cell for cell in saved}
        by_source = {cell.source.strip(): cell.id for cell in saved if cell.kind == "code"}
        unsaved: dict[str, Cell] = {}
        for at, origin, cell in self._executions.runs:
            key = origin if origin in cells else by_source.get(cell.source.strip())
            if key and at >= saved_at:
                same = cells[key].source == cell.source and not (cell.error or cells[key].error)
                outputs = cells[key].outputs if same else cell.outputs
                cells[key] = structs.replace(cell, id=key, outputs=outputs, extra=cells[key].extra)
            elif at >= saved_at and not cell.is_prompt:
                unsaved[origin or cell.source] = structs.replace(cell, id=origin or cell.id)
        return [*cells.values(), *list(unsaved.values())[-_MOST_UNSAVED:]]

    def in_full(self, cells: Sequence[Cell]) -> list[Cell]:
        return list(cells)

    def check(self, cells: Sequence[Cell]) -> None:
        pass

    def write(self, cells: Sequence[Cell]) -> list[Cell]:
        raise ReasonixError("This front end does not let the kernel edit cells.")

    def keep_outputs(self, cells: Sequence[Cell]) -> None:
        pass

    def copy(self, cells: Sequence[Cell], to: Path) -> None:
        write_copy(self.path, cells, to)

    def offer(self, sources: Sequence[str]) -> None:
        if new := [source for source in sources if source not in self._offered]:
            # Most front ends honour only one next input for each execution.
            self._shell.set_next_input("\n\n".join(new))
            self._offered.update(new)

    def saved_cells(self) -> list[Cell]:
        return self._saved()[0]

    def _saved(self) -> tuple[list[Cell], float]:
        if not self.path or not self.path.exists():
            return [], 0
        self._file = self._file or NotebookFile(self.path, follow_pairing=False)
        return self._file.cells(), self.path.stat().st_mtime


class ColabDocument(SavedDocument):
    """Colab hands over the live notebook, but has no call to edit it."""

    def cells(self) -> list[Cell]:
        from google.colab import _message

        notebook = _message.blocking_request("get_ipynb", timeout_sec=60)["ipynb"]
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "colab.ipynb")).write_text(json.dumps(notebook))
            return read_cells(path)


def write_copy(original: Path | None, cells: Sequence[Cell], to: Path) -> None:
    """With the original's metadata and formatting, where there is an original."""
    if original and original.exists():
        NotebookFile(original, follow_pairing=False).write(cells, to)
        return
    spec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    empty = {"cells": [], "metadata": {"kernelspec": spec}, "nbformat": 4, "nbformat_minor": 5}
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "empty.ipynb")).write_text(json.dumps(empty, indent=1) + "\n")
        NotebookFile(path, follow_pairing=False).write(
            [structs.replace(c, id=secrets.token_hex(4)) for c in cells], to
        )
