"""A notebook on disk: an .ipynb file, a jupytext text notebook, or a pair of them."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from reasonix_nb.errors import Conflict, ReasonixError
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.notebook.ipynb.parse import language_of, text_at
from reasonix_nb.notebook.ipynb.snapshot import Ipynb
from reasonix_nb.notebook.locking import locked
from reasonix_nb.notebook.saving import save
from reasonix_nb.notebook.snapshot import Snapshot, check_size, inputs, read
from reasonix_nb.notebook.text import detect

_TIMESTAMP_RESOLUTION = 2
"""Seconds. Two saves this close together can leave a file with the same time stamp."""


def read_cells(path: Path) -> list[Cell]:
    """The cells of this one file, whatever it is paired with."""
    return NotebookFile(path, follow_pairing=False).cells()


class NotebookFile:
    """Reads a notebook's cells, and writes them unless someone else has written meanwhile."""

    def __init__(self, path: Path, *, follow_pairing: bool = True) -> None:
        self.path = path
        self._follow_pairing = follow_pairing
        with locked([path], shared=True):
            self._stamps = _stamps([path])
            self._is_stable = _is_stable(self._stamps)
            self._snapshot = self._load(None)

    @property
    def paths(self) -> list[Path]:
        """This file and those that it is paired with."""
        return list(self._snapshot.files)

    @property
    def language(self) -> str:
        return language_of(self._snapshot.metadata)

    @property
    def kernel_name(self) -> str:
        return text_at(self._snapshot.metadata, "kernelspec", "name")

    def cells(self) -> list[Cell]:
        """What is on disk now."""
        stamps = _stamps(self.paths)
        if stamps != self._stamps or not self._is_stable:
            is_stable = _is_stable(stamps)
            with locked([self.path], shared=True):
                files = self._snapshot.files
                if stamps != self._stamps or any(read(path) != files[path] for path in files):
                    self._snapshot = self._load(self._snapshot)
            self._stamps, self._is_stable = stamps, is_stable
        return list(self._snapshot.cells)

    def check(self, cells: Sequence[Cell]) -> None:
        """Raise what `write` would if the file's format cannot hold `cells`."""
        self._snapshot.edited(cells)

    def write(self, cells: Sequence[Cell], to: Path | None = None) -> list[Cell]:
        """Make `cells` the whole notebook, here or in a copy at `to`. Returns them as stored.

        A cell with an id from the last `cells()` is edited in place; any other is new.
        """
        if to and to.resolve() != self.path.resolve():
            copy = self._snapshot.exported(cells, to)
            with locked([to]) as lock:
                _save(to, copy.files[to], lock)
            return list(copy.cells)
        with locked(self.paths) as lock:
            current = self._unchanged()
            edited = current.edited(cells)
            _save_all(current.files, edited.files, lock)
            self._snapshot, self._stamps, self._is_stable = edited, _stamps(edited.files), False
        return list(edited.cells)

    def _unchanged(self) -> Snapshot:
        """Loaded again: its pairing, or which file of the pair is newer, may have changed too."""
        # What someone else left may be no notebook at all, which the next `cells()` reports.
        with suppress(ReasonixError):
            current, last = self._load(self._snapshot), self._snapshot
            if current.files == last.files and inputs(current.cells) == inputs(last.cells):
                return current
        self._stamps = {}
        raise Conflict(f"{self.path} changed on disk after it was read. Nothing was written.")

    def _load(self, previous: Snapshot | None) -> Snapshot:
        if (content := read(self.path)) is None:
            raise ReasonixError(f"There is no notebook at {self.path}.")
        ipynb = None
        if detect.text_suffix(self.path):
            detect.refuse_marimo(self.path, content)
            detect.require_jupytext(f"{self.path} is a text notebook")
        else:
            ipynb = Ipynb.of(self.path, content, getattr(previous, "ipynb", previous))
            source = self._follow_pairing and detect.pairing_source(self.path, ipynb.metadata)
            if not source:
                return ipynb
            detect.require_jupytext(f"{self.path} is paired through {source}")
        from reasonix_nb.notebook.text import pair

        return pair.load(self.path, ipynb or content, previous, self._follow_pairing)


def _stamps(paths: Iterable[Path]) -> dict[Path, tuple[int, ...]]:
    """What changes whenever a file does. The last two numbers are times."""
    stamps: dict[Path, tuple[int, ...]] = dict.fromkeys(paths, ())
    for path in stamps:
        with suppress(OSError):
            status = path.stat()
            stamps[path] = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return stamps


def _is_stable(stamps: dict[Path, tuple[int, ...]]) -> bool:
    """Whether the files are old enough for any further save to change their stamps."""
    newest = max((moment for stamp in stamps.values() for moment in stamp[-2:]), default=0)
    return time.time() - newest / 1e9 >= _TIMESTAMP_RESOLUTION


def _save_all(
    old: Mapping[Path, str | None], new: Mapping[Path, str | None], lock: Sequence[int]
) -> None:
    if old == new:
        return
    with ExitStack() as rollback:
        for path, content in new.items():
            if content != old[path]:
                _save(path, content, lock, make_folder=True)
                rollback.callback(_save, path, old[path], lock)
        rollback.pop_all()
    # jupytext takes the newest file of a pair for the source, which is the first of these.
    for path in reversed(list(new)[:-1]):
        with suppress(OSError):  # It also accepts an older text whose cells are the same.
            os.utime(path)


def _save(path: Path, content: str | None, lock: Sequence[int], make_folder: bool = False) -> None:
    check_size(path, len(content or ""))
    if make_folder:
        with suppress(OSError):  # `save` reports a folder that is missing.
            path.parent.mkdir(parents=True, exist_ok=True)
    save(path, None if content is None else content.encode("latin-1"), lock)
