"""A notebook that is a file and is not open anywhere."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from reasonix_nb.errors import Conflict
from reasonix_nb.hosts.child_kernel import ChildKernel
from reasonix_nb.hosts.protocols import Host
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.notebook.handles import mark
from reasonix_nb.notebook.ipynb.file import NotebookFile
from reasonix_nb.settings import Settings


def open_file(path: Path, settings: Callable[[], Settings]) -> Host:
    file = NotebookFile(path.expanduser().resolve())
    kernel = ChildKernel(file.path.parent, lambda: file.kernel_name, settings)
    return Host(FileDocument(file), kernel)


class FileDocument:
    writable = True
    prompt_cell = ""

    def __init__(self, file: NotebookFile) -> None:
        self._file = file
        self.path = file.path
        self.language = file.language

    @property
    def files(self) -> Sequence[Path]:
        return self._file.paths

    def cells(self) -> list[Cell]:
        return self._file.cells()

    def in_full(self, cells: Sequence[Cell]) -> list[Cell]:
        return list(cells)

    def check(self, cells: Sequence[Cell]) -> None:
        self._file.check(cells)

    def write(self, cells: Sequence[Cell]) -> list[Cell]:
        return self._file.write(cells)

    def keep_outputs(self, cells: Sequence[Cell]) -> None:
        while True:
            # A conflict means that someone else has just saved, so start from their version.
            with suppress(Conflict):
                self._file.write(_with_outputs(self._file.cells(), cells))
                return

    def copy(self, cells: Sequence[Cell], to: Path) -> None:
        self._file.write(cells, to)

    def offer(self, sources: Sequence[str]) -> None:
        pass


def _with_outputs(cells: Sequence[Cell], ran: Sequence[Cell]) -> list[Cell]:
    """A cell that was edited during the run is left alone: the outputs no longer fit it."""
    by_id = {(cell.id, cell.source): cell for cell in ran}
    # In a file without ids, someone else's edit renames every cell; a unique source still tells.
    uses = Counter(map(mark, cells))
    by_mark = {mark(cell): cell for cell in ran if uses[mark(cell)] == 1}
    return [
        structs.replace(cell, outputs=new.outputs, count=new.count)
        if (new := by_id.get((cell.id, cell.source)) or by_mark.get(mark(cell)))
        else cell
        for cell in cells
    ]
