"""A notebook's bytes as cells, each with the position of its JSON."""

import codecs
import json
import re
import warnings
import zlib
from collections import Counter
from dataclasses import dataclass
from typing import Any

from reasonix_nb.errors import ReasonixError
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.notebook.ipynb.cells import to_cell
from reasonix_nb.notebook.ipynb.json_text import Item, read_items, skip_space

GENERATED_ID_PREFIX = "~"
"""Begins the id of a cell that has no unique one in its file."""

_BOM = codecs.BOM_UTF8.decode("latin-1")
_MERGE_MARKER = re.compile(r"^<{7}(?: |\r?$)", re.MULTILINE)
_NOT_NOTEBOOKS = {
    r"\s*\Z": "is empty. Save it again from Jupyter",
    r"version https://git-lfs": "is a Git LFS pointer, not the notebook. Run `git lfs pull`",
    r"\xff\xfe|\xfe\xff|.?\x00": "is not UTF-8 text, which Jupyter requires. Save it as UTF-8",
    r"(?i)\s*<(?:!doctype|html)": "is a web page, not a notebook. Download the raw file",
}


@dataclass
class Parsed:
    text: str
    """The file's bytes, as `json_text` reads them."""
    brackets: tuple[int, int]
    """Where the list of cells starts and ends."""
    spans: list[tuple[int, int]]
    cells: list[Cell]
    version: tuple[int, int]
    metadata: dict[str, Any]
    key_order: list[str]
    split_lines: bool
    """Whether sources are saved as lists of lines."""


def parse(text: str, name: str) -> Parsed:
    top = _read_top(text, name)
    values = {key: item.value for key, item in top.items()}
    major, minor = values.get("nbformat", 4), values.get("nbformat_minor")
    items: list[Item] = []
    brackets = (0, 0)
    if "worksheets" in top and "cells" not in top:
        major, stored = 3, _upgrade(values, name)
    elif "cells" not in top or text[top["cells"].value_start] != "[":
        raise ReasonixError(f"{name} is JSON but not a notebook: it has no list of `cells`.")
    elif major != 4:
        raise ReasonixError(f"{name} says `nbformat` is {major!r}. Formats 3 and 4 can be read.")
    else:
        items, brackets = top["cells"].value, (top["cells"].value_start, top["cells"].end)
        stored = [item.value for item in items]
    cells = to_cells(stored, name)
    sample: dict[str, Any] = max(stored, key=len, default={})
    metadata = values.get("metadata")
    return Parsed(
        text,
        brackets,
        [(item.start, item.end) for item in items],
        cells,
        (major, minor if isinstance(minor, int) else 0),
        metadata if isinstance(metadata, dict) else {},
        list(sample),
        not isinstance(sample.get("source"), str),
    )


def language_of(metadata: dict[str, Any]) -> str:
    language = (
        text_at(metadata, "kernelspec", "language")
        or text_at(metadata, "language_info", "name")
        or text_at(metadata, "language")
        or text_at(metadata, "jupytext", "main_language")
    )
    return re.sub(r"^i?python[ \d.]*$", "python", language.lower() or "python")


def _read_top(text: str, name: str) -> dict[str, Item]:
    start = len(_BOM) if text.startswith(_BOM) else 0
    try:
        items, end = read_items(text, skip_space(text, start), {"cells": read_items})
        if (end := skip_space(text, end)) < len(text):
            raise json.JSONDecodeError("Extra data", text, end)
    except UnicodeDecodeError:
        raise ReasonixError(f"{name} is not UTF-8 text. Save it again as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise ReasonixError(f"{name} {_diagnose(text[start:], error)}.") from None
    return {item.key: item for item in items}


def _diagnose(text: str, error: Exception) -> str:
    for pattern, problem in _NOT_NOTEBOOKS.items():
        if re.match(pattern, text):
            return problem
    if marker := _MERGE_MARKER.search(text):
        line = text.count("\n", 0, marker.start()) + 1
        return f"has merge conflict markers, from line {line}. Resolve the conflict first"
    if not isinstance(error, json.JSONDecodeError):
        return "holds a value that is too deeply nested or too long to read"
    if text.lstrip().startswith("{") and not text.rstrip().endswith("}"):
        problem = "is not valid JSON, and looks cut off"
    else:
        problem = "is not valid JSON, so not a notebook"
    return f"{problem} ({error.msg}: line {error.lineno}, column {error.colno})"


def _upgrade(notebook: dict[str, Any], name: str) -> list[dict[str, Any]]:
    import nbformat

    try:
        with warnings.catch_warnings(action="ignore"):
            cells = nbformat.convert(nbformat.reader.reads(json.dumps(notebook)), 4).cells
    except Exception as error:  # nbformat lets any error out of a damaged file
        raise ReasonixError(f"{name} is a damaged notebook of an old format: {error}") from None
    # nbformat invents random ids, which are not the file's.
    return [{**cell, "id": None} for cell in json.loads(json.dumps(cells))]


def to_cells(stored: list[Any], name: str) -> list[Cell]:
    ids = [text_at(cell, "id") for cell in stored]
    uses = Counter(ids)
    # The digest keeps an id from one state of the file from naming another cell in the next.
    sources = json.dumps([cell.get("source") for cell in stored if isinstance(cell, dict)])
    generated = f"{GENERATED_ID_PREFIX}{zlib.crc32(sources.encode()):08x}"
    cells = []
    for position, (cell, own) in enumerate(zip(stored, ids, strict=True), 1):
        unique = own and uses[own] == 1 and not own.startswith(GENERATED_ID_PREFIX)
        try:
            cells.append(to_cell(cell, own if unique else f"{generated}-{position}"))
        except ValueError as error:
            raise ReasonixError(f"{name} is damaged: cell {position} {error}.") from None
    return cells


def text_at(value: Any, *keys: str) -> str:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else ""
