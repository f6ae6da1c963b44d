"""Edits a notebook's JSON so that only the edit shows in a diff."""

import dataclasses
import re
import secrets
import shlex
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from msgspec.structs import replace

from reasonix_nb.errors import ReasonixError
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.notebook.ipynb.cells import (
    DEPTH,
    has_new_metadata,
    reserialize,
    serialize_new,
    to_cell,
)
from reasonix_nb.notebook.ipynb.json_text import Style, read_value
from reasonix_nb.notebook.ipynb.parse import GENERATED_ID_PREFIX, Parsed

_VALID_ID = re.compile(r"[a-zA-Z0-9_-]{1,64}")


def splice(old: Parsed, cells: Sequence[Cell], path: Path) -> Parsed:
    """`old` with `cells` as its cells. One with a known id is edited in place; any other is new."""
    if list(cells) == old.cells:
        return old
    if old.version < (4, 0):
        raise ReasonixError(
            f"{path} is in notebook format 3, which is read but not edited. Convert it "
            f"with `jupyter nbconvert --to notebook --inplace {shlex.quote(str(path))}`."
        )
    style = Style.of(old.text)
    remaining = {cell.id: index for index, cell in enumerate(old.cells)}
    gaps = [old.text[end:start] for (_, end), (start, _) in pairwise(old.spans)]
    opening, closing = old.brackets
    if old.spans and cells:
        head, tail = old.text[: old.spans[0][0]], old.text[old.spans[-1][1] :]
    else:
        head = old.text[: opening + 1] + (style.line_break(DEPTH) if cells else "")
        tail = (style.line_break(DEPTH - 1) if cells else "") + old.text[closing - 1 :]
    parts, at = [head], len(head)
    spans: list[tuple[int, int]] = []
    stored: dict[str, Cell] = {}
    for cell in cells:
        index = remaining.pop(cell.id, None)
        if index is None:
            text, cell = _new(old, cell, cell.id in stored, style)
        else:
            text, cell = _existing(old, index, cell, style)
        gap = "" if not spans else gaps[index - 1] if index else style.comma(DEPTH)
        parts += gap, text
        spans.append((at + len(gap), at := at + len(gap) + len(text)))
        stored[cell.id] = cell
    whole = "".join([*parts, tail])
    brackets = opening, closing + len(whole) - len(old.text)
    return dataclasses.replace(
        old, text=whole, brackets=brackets, spans=spans, cells=list(stored.values())
    )


def _existing(old: Parsed, index: int, cell: Cell, style: Style) -> tuple[str, Cell]:
    before, (start, end) = old.cells[index], old.spans[index]
    if replace(cell, extra=before.extra) == before and not has_new_metadata(before, cell):
        return old.text[start:end], before
    text = reserialize(old.text[start:end], before, cell, old.split_lines, style)
    return text, to_cell(read_value(text, 0)[0], cell.id)


def _new(old: Parsed, cell: Cell, id_is_taken: bool, style: Style) -> tuple[str, Cell]:
    has_id = old.version >= (4, 5)
    is_valid = _VALID_ID.fullmatch(cell.id) if has_id else cell.id.startswith(GENERATED_ID_PREFIX)
    if id_is_taken or not is_valid:
        cell = replace(cell, id=("" if has_id else GENERATED_ID_PREFIX) + secrets.token_hex(4))
    text = serialize_new(cell, has_id, old.key_order, old.split_lines, style)
    return text, to_cell(read_value(text, 0)[0], cell.id)
