"""A notebook's files as they were at one moment."""

import stat
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from reasonix_nb.errors import ReasonixError
from reasonix_nb.notebook.cells import Cell

MAX_BYTES = 256 * 2**20


class Snapshot(Protocol):
    @property
    def files(self) -> Mapping[Path, str | None]:
        """What `read` gives for each file, in the order in which to write them."""

    @property
    def cells(self) -> list[Cell]: ...

    @property
    def metadata(self) -> dict[str, Any]: ...

    def edited(self, cells: Sequence[Cell]) -> "Snapshot":
        """What the files would be with these cells. Raises if they cannot hold them."""

    def exported(self, cells: Sequence[Cell], to: Path) -> "Snapshot":
        """These cells as a single file at `to`."""


def inputs(cells: Sequence[Cell]) -> list[tuple[str, str]]:
    return [(cell.kind, cell.source) for cell in cells]


def read(path: Path) -> str | None:
    """The file's bytes as Latin-1, which `json_text` explains. None if there is no file."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ReasonixError(f"{path} is not a file. Name a notebook.")
        check_size(path, status.st_size)
        return path.read_bytes().decode("latin-1")
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ReasonixError(f"Cannot read {path}: {error.strerror}.") from None


def check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise ReasonixError(
            f"{path} comes to {size / 2**20:,.0f} MB, over the limit of {MAX_BYTES >> 20} MB. "
            "Clear its large outputs."
        )
