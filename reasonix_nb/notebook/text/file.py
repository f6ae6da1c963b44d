"""One text notebook, edited so that it reads back as written and the other lines stay."""

import codecs
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from pathlib import Path
from typing import Any

import jupytext
import nbformat

from reasonix_nb.errors import ReasonixError
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.notebook.ipynb.parse import to_cells
from reasonix_nb.notebook.snapshot import inputs
from reasonix_nb.notebook.text.detect import refuse_marimo
from reasonix_nb.notebook.text.merge import merges

_BOM = codecs.BOM_UTF8.decode()


@contextmanager
def jupytext_errors(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except ReasonixError:
        raise
    except Exception as error:  # jupytext lets any error out of a damaged file
        raise ReasonixError(f"jupytext cannot convert {path}: {error}") from None


def to_node(cells: Sequence[Cell], metadata: dict[str, Any]) -> Any:
    """A notebook as jupytext takes it: a copy, without outputs."""
    nodes: list[dict[str, Any]] = [
        {"metadata": {}, **cell.extra, "cell_type": cell.kind, "source": cell.source, "id": cell.id}
        | ({"outputs": [], "execution_count": None} if cell.kind == "code" else {})
        for cell in cells
    ]
    return nbformat.from_dict(
        {"cells": nodes, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    )


@dataclass(frozen=True)
class TextFormat:
    """How jupytext reads and writes the file at `path`."""

    path: Path
    options: dict[str, Any]
    config: Any

    def parse(self, content: str) -> "TextFile":
        """`content` is as `snapshot.read` gives it."""
        refuse_marimo(self.path, content)
        try:
            text = content.encode("latin-1").decode()
        except UnicodeDecodeError:
            raise ReasonixError(f"{self.path} is not UTF-8 text. Save it again as UTF-8.") from None
        return self.parse_text(text)

    def parse_text(self, text: str) -> "TextFile":
        plain = text.removeprefix(_BOM).replace("\r\n", "\n").replace("\r", "\n")
        with jupytext_errors(self.path):
            content = text.encode().decode("latin-1")
            notebook = jupytext.reads(plain, self.options, config=self.config)
        # nbformat invents random ids, which are not the file's.
        for cell in notebook.cells:
            cell.id = ""
        cells = to_cells(notebook.cells, str(self.path))
        return TextFile(self, content, text, notebook, cells, notebook.metadata)

    def serialize(self, notebook: Any) -> str:
        with jupytext_errors(self.path):
            text: str = jupytext.writes(notebook, self.options, config=self.config)
        return text if text.endswith("\n") else text + "\n"


@dataclass(frozen=True)
class TextFile:
    format: TextFormat
    content: str
    text: str
    notebook: Any
    """As jupytext read it, with empty cell ids."""
    cells: list[Cell]
    metadata: dict[str, Any]

    def edited(self, cells: Sequence[Cell], *, keep_spacing: bool) -> "TextFile":
        """jupytext lays a whole file out in its own way, so only what its text gains and loses
        by the edit is carried over. The result counts only if it reads back as `cells`."""
        if inputs(cells) == inputs(self.cells):
            return self
        bom = _BOM if self.text.startswith(_BOM) else ""
        read_back: list[Cell] = []
        for pinned in (self._with_same_successor(cells), set()) if keep_spacing else (set(),):
            before, after = (self._serialize(each, pinned) for each in (self.cells, cells))
            for text in merges(self.text.removeprefix(_BOM), before, after):
                with suppress(ReasonixError):
                    result = self.format.parse_text(bom + text)
                    refuse_marimo(self.format.path, text)
                    if inputs(read_back := result.cells) == inputs(cells):
                        return result
        pairs = enumerate(zip_longest(inputs(cells), inputs(read_back)), 1)
        position = next((position for position, (a, b) in pairs if a != b), 1)
        raise ReasonixError(
            f"Nothing was written: cell {position} would not be read back from "
            f"{self.format.path} as it was written. A text notebook cannot hold every source, "
            "such as one with a cell marker in it or blank lines at its ends."
        )

    def _with_same_successor(self, cells: Sequence[Cell]) -> set[str]:
        """The cells that are followed by the same cell as before."""
        old, new = (set(pairwise(cell.id for cell in each)) for each in (self.cells, cells))
        return {first for first, _ in old & new}

    def _serialize(self, cells: Sequence[Cell], pinned: set[str]) -> str:
        notebook = to_node(cells, self.metadata)
        for cell in notebook.cells:
            if cell.id in pinned:
                # Otherwise the blank lines after a cell depend on its code, as in PEP 8.
                cell.metadata["lines_to_next_cell"] = 1
        return self.format.serialize(notebook)
