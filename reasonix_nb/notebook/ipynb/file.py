"""A notebook file: read as people save it, written so that only the edit shows in a diff."""

import dataclasses
import os
import re
import secrets
import shlex
import stat
import time
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from msgspec.structs import replace

from reasonix_nb.errors import Conflict, ReasonixError
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.notebook.ipynb.cells import DEPTH, reserialize, serialize_new, to_cell
from reasonix_nb.notebook.ipynb.json_text import Style, read_value
from reasonix_nb.notebook.ipynb.parse import MADE_UP, Parsed, parse
from reasonix_nb.notebook.saving import write_atomically

MAX_BYTES = 256 * 2**20

_VALID_ID = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_CLOCK_TICK = 2
"""Seconds. Two saves this close together can leave a file with the same time stamp."""


def read_cells(path: Path) -> list[Cell]:
    return NotebookFile(path).cells()


class NotebookFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._stamp = self._settled_stamp()
        self._parsed = parse(self._read(), str(path))

    @property
    def language(self) -> str:
        return self._parsed.language

    @property
    def kernel_name(self) -> str:
        return self._parsed.kernel_name

    def cells(self) -> list[Cell]:
        """What is on disk now."""
        stamp = self._settled_stamp()
        if stamp is None or stamp != self._stamp:
            if (text := self._read()) != self._parsed.text:
                self._parsed = parse(text, str(self.path))
            self._stamp = stamp
        return list(self._parsed.cells)

    def write(self, cells: Sequence[Cell], to: Path | None = None) -> list[Cell]:
        """Make `cells` the whole notebook, here or in a copy at `to`. Returns them as stored.

        A cell with an id from the last `cells()` is edited in place; any other is new.
        """
        in_place = to is None or to.resolve() == self.path.resolve()
        written = self._edited(cells)
        if in_place and (not self.path.exists() or self._read() != self._parsed.text):
            raise Conflict(f"{self.path} changed on disk after it was read. Nothing was written.")
        if not in_place or written.text != self._parsed.text:
            _save(to or self.path, written.text)
        if in_place:
            self._parsed, self._stamp = written, None
        return list(written.cells)

    def _edited(self, cells: Sequence[Cell]) -> Parsed:
        if list(cells) == self._parsed.cells:
            return self._parsed
        if self._parsed.version < (4, 0):
            raise ReasonixError(
                f"{self.path} is in notebook format 3, which is read but not edited. Convert it "
                f"with `jupyter nbconvert --to notebook --inplace {shlex.quote(str(self.path))}`."
            )
        return _splice(self._parsed, cells)

    def _settled_stamp(self) -> tuple[int, ...] | None:
        """What changes whenever the file does; None while it is too fresh to tell."""
        try:
            status = self.path.stat()
        except OSError:
            return None
        if time.time() - max(status.st_mtime, status.st_ctime) < _CLOCK_TICK:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _read(self) -> str:
        try:
            status = self.path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise ReasonixError(f"{self.path} is not a file. Name an .ipynb notebook.")
            _check_size(self.path, status.st_size)
            return self.path.read_bytes().decode("latin-1")
        except FileNotFoundError:
            raise ReasonixError(f"There is no notebook at {self.path}.") from None
        except OSError as error:
            raise ReasonixError(f"Cannot read {self.path}: {error.strerror}.") from None


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise ReasonixError(
            f"{path} comes to {size / 2**20:,.0f} MB, over the limit of {MAX_BYTES >> 20} MB. "
            "Clear its large outputs."
        )


def _save(path: Path, text: str) -> None:
    _check_size(path, len(text))
    try:
        # An atomic write replaces the file, so the system would not enforce its mode.
        if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
            raise ReasonixError(f"{path} is read-only. Make it writable, or work on a copy.")
        write_atomically(path, text.encode("latin-1"))
    except OSError as error:
        raise ReasonixError(f"Cannot write {path}: {error.strerror}.") from None


def _splice(old: Parsed, cells: Sequence[Cell]) -> Parsed:
    style = Style.of(old.text)
    unplaced = {cell.id: index for index, cell in enumerate(old.cells)}
    gaps = [old.text[end:start] for (_, end), (start, _) in pairwise(old.spans)]
    opening, closing = old.brackets
    if old.spans and cells:
        head, tail = old.text[: old.spans[0][0]], old.text[old.spans[-1][1] :]
    else:
        head = old.text[: opening + 1] + (style.lead(DEPTH) if cells else "")
        tail = (style.lead(DEPTH - 1) if cells else "") + old.text[closing - 1 :]
    parts, at = [head], len(head)
    spans: list[tuple[int, int]] = []
    stored: dict[str, Cell] = {}
    for cell in cells:
        index = unplaced.pop(cell.id, None)
        if index is None:
            text, cell = _new(old, cell, cell.id in stored, style)
        else:
            text, cell = _kept(old, index, cell, style)
        gap = "" if not spans else gaps[index - 1] if index else style.comma(DEPTH)
        parts += gap, text
        spans.append((at + len(gap), at := at + len(gap) + len(text)))
        stored[cell.id] = cell
    whole = "".join([*parts, tail])
    brackets = opening, closing + len(whole) - len(old.text)
    return dataclasses.replace(
        old, text=whole, brackets=brackets, spans=spans, cells=list(stored.values())
    )


def _kept(old: Parsed, index: int, cell: Cell, style: Style) -> tuple[str, Cell]:
    before, (start, end) = old.cells[index], old.spans[index]
    if replace(cell, extra=before.extra) == before:
        return old.text[start:end], before
    text = reserialize(old.text[start:end], before, cell, old.in_lines, style)
    return text, to_cell(read_value(text, 0)[0], cell.id)


def _new(old: Parsed, cell: Cell, id_is_taken: bool, style: Style) -> tuple[str, Cell]:
    has_id = old.version >= (4, 5)
    fits = _VALID_ID.fullmatch(cell.id) if has_id else cell.id.startswith(MADE_UP)
    if id_is_taken or not fits:
        cell = replace(cell, id=("" if has_id else MADE_UP) + secrets.token_hex(4))
    text = serialize_new(cell, has_id, old.key_order, old.in_lines, style)
    return text, to_cell(read_value(text, 0)[0], cell.id)
