"""Short keys by which a value is recognised, in either run, without its content."""

from __future__ import annotations

import array
import contextlib
import functools
import hashlib
import re

from .record import COLUMNS, INDEX, Node

_NUMBER = re.compile(r"u?int\d*|float\d*")
_MAX_PARTS = 100
_SEQUENCES = ("list", "tuple")


def is_number(node: Node) -> bool:
    return not node.blob and bool(_NUMBER.fullmatch(node.kind))


@functools.cache
def general_kind(name: str) -> str:
    """One word for a node's kind or a type's name, whatever the dtype."""
    if _NUMBER.fullmatch(name):
        return "number"
    if name in _SEQUENCES:
        return "sequence"
    return "array" if name.endswith("array") else name


def kind_of(node: Node) -> str:
    return "column" if node.blob and _NUMBER.fullmatch(node.kind) else general_kind(node.kind)


def of_number(number: float) -> str:
    return f"{number:.10g}"


def fingerprint(node: Node) -> str:
    if is_number(node):
        with contextlib.suppress(ValueError):
            return of_number(float(node.text))
    if node.kind in _SEQUENCES and not node.blob:
        items = " ".join(map(fingerprint, node.parts.values()))
        return hashlib.sha256(items.encode()).hexdigest()[:32]
    return node.digest


def columns(node: Node) -> list[str]:
    """A key for the data of each column, whatever its label, its index or its table."""
    if node.blob:
        return [node.blob.digest]
    if node.kind in _SEQUENCES and {part.kind for part in node.parts.values()} == {"float"}:
        numbers = array.array("d", (float(part.text) for part in node.parts.values()))
        return [hashlib.sha256(numbers).hexdigest()[:32]]
    if node.kind not in ("DataFrame", "Series", "Index", "category", "ordered category"):
        return []
    data = (part for label, part in node.parts.items() if label not in (COLUMNS, INDEX))
    return [key for part in data for key in columns(part)]


def data_key(node: Node) -> str:
    """One key for the same numbers in a list, an array or a column."""
    keys = columns(node) if node.kind != "DataFrame" else []
    return keys[0] if len(keys) == 1 else fingerprint(node)


def inner(node: Node) -> dict[str, Node]:
    """The parts, by the step that leads to each in a path such as `scores['test'].mean`."""
    if node.kind == "DataFrame":
        return {f"[{k!r}]": part for k, part in node.parts.items() if k not in (COLUMNS, INDEX)}
    return {} if node.kind in ("Series", "Index") else node.parts


def contents(node: Node, depth: int = 2) -> dict[str, str]:
    """The data key of the value and of the tables, arrays and objects in it, by their paths."""
    found = {"": data_key(node)}
    parts = inner(node) if depth and len(node.parts) <= _MAX_PARTS else {}
    for step, part in parts.items():
        if part.parts or part.blob:
            found.update({step + path: key for path, key in contents(part, depth - 1).items()})
    return found
