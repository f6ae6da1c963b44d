"""An .ipynb file on its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reasonix_nb.notebook.cells import Cell
from reasonix_nb.notebook.ipynb.parse import Parsed, parse
from reasonix_nb.notebook.ipynb.splice import splice


@dataclass(frozen=True)
class Ipynb:
    """The `Snapshot` of an .ipynb file."""

    path: Path
    parsed: Parsed

    @classmethod
    def of(cls, path: Path, content: str, previous: object = None) -> "Ipynb":
        """An unchanged file is not parsed again, so cells without ids keep their generated ones."""
        if isinstance(previous, Ipynb) and previous.files == {path: content}:
            return previous
        return cls(path, parse(content, str(path)))

    @property
    def files(self) -> dict[Path, str | None]:
        return {self.path: self.parsed.text}

    @property
    def cells(self) -> list[Cell]:
        return self.parsed.cells

    @property
    def metadata(self) -> dict[str, Any]:
        return self.parsed.metadata

    def edited(self, cells: Sequence[Cell]) -> "Ipynb":
        return self.exported(cells, self.path)

    def exported(self, cells: Sequence[Cell], to: Path) -> "Ipynb":
        return Ipynb(to, splice(self.parsed, cells, self.path))
