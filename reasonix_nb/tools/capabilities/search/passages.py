"""Splits notebooks and source files into the passages that search ranks."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from reasonix_nb.notebook.cells import Cell
from reasonix_nb.store.redaction import Redactor

_PASSAGE_CHARS = 800
"""Characters: about the 256 tokens that a small embedding model reads."""
_MAX_PARTS = 200
_HEADING = re.compile(r"(?m)^#{1,6} +(.{1,100})")
_BASE64 = re.compile(r"[A-Za-z0-9+/]{200,}")


class Passage(NamedTuple):
    """A piece of a cell or file, indexed as one unit."""

    place: str
    """A cell's handle, or a range of lines."""
    heading: str
    text: str


def of_cells(cells: Iterable[Cell]) -> Iterator[Passage]:
    """Code rarely says what it is for, so each cell carries the heading above it."""
    heading = ""
    for cell in cells:
        headings = _HEADING.findall(cell.source) if cell.kind == "markdown" else []
        for _, _, text in () if cell.is_prompt else _parts(cell.source):
            yield Passage(cell.id, "" if headings else heading, text)
        heading = headings[-1] if headings else heading


def of_text(text: str) -> Iterator[Passage]:
    return (Passage(f"lines {first}-{last}", "", part) for first, last, part in _parts(text))


def _parts(text: str) -> Iterator[tuple[int, int, str]]:
    """Runs of whole lines, ending where a top-level block begins if one is near."""
    # The index outlives the conversation, so it holds no secrets.
    lines = _BASE64.sub("", Redactor("search").mask(text)).replace("\r\n", "\n").split("\n")
    start = size = count = 0
    for number, line in enumerate([*lines, None]):
        starts_block = line and not line[0].isspace() and not lines[number - 1].strip()
        if (
            line is None
            or size + len(line) > _PASSAGE_CHARS
            or (starts_block and size > _PASSAGE_CHARS // 2)
        ):
            part = "\n".join(lines[start:number]).strip()
            for at in range(0, len(part), 2 * _PASSAGE_CHARS):
                if (count := count + 1) > _MAX_PARTS:
                    return
                yield start + 1, number, part[at : at + 2 * _PASSAGE_CHARS]
            start, size = number, 0
        size += len(line or "") + 1
