"""A notebook that is a file and is not open anywhere."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import structs

from reasonix_nb.hosts.child_kernel import ChildKernel
from reasonix_nb.hosts.protocols import Host
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.notebook.ipynb.file import NotebookFile
from reasonix_nb.settings import Settings


def open_file(path: Path, settings: Callable[[], Settings]) -> Host:
    file = NotebookFile(path.expanduser().resolve())
    return Host(FileDocument(file), ChildKernel(file.path.parent, file.kernel_name, settings))


class FileDocument:
    writable = True
    prompt_cell = ""

    def __init__(self, file: NotebookFile) -> None:
        self._file = file
        self.path = file.path
        self.language = file.language

    def cells(self) -> list[Cell]:
        return self._file.cells()

    def in_full(self, cells: Sequence[Cell]) -> list[Cell]:
        return list(cells)

    def write(self, cells: Sequence[Cell]) -> list[Cell]:
        return self._file.write(cells)

    def keep_outputs(self, cells: Sequence[Cell]) -> None:
        # The file may have been edited during a long run; such a cell's outputs no longer fit it.
        ran = {(cell.id, cell.source): cell for cell in cells}
        self._file.write(
            [
                structs.replace(cell, outputs=new.outputs, count=new.count)
                if (new := ran.get((cell.id, cell.source)))
                else cell
                for cell in self._file.cells()
            ]
        )

    def copy(self, cells: Sequence[Cell], to: Path) -> None:
        self._file.write(cells, to)

    def offer(self, sources: Sequence[str]) -> None:
        pass
