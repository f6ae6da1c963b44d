"""Every value that a run ends with: its variables, and what they contain."""

import ast
import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass

from reasonix_nb.verification.comparison.items import Items, shape
from reasonix_nb.verification.fingerprints import fingerprint, inner, kind_of
from reasonix_nb.verification.record import HANDLE, INDEX, Node

MAX_DEPTH = 5
MAX_CELLS = 400
"""The cells of a larger table are not looked at one by one."""

_TABLES = ("DataFrame", "Series")
CONTAINERS = ("list", "tuple", "dict", *_TABLES)


@dataclass(eq=False)
class Holding:
    variable: str
    path: str
    label: str
    """The last step of the path that has a name."""
    node: Node
    parent: "Holding | None" = None

    @functools.cached_property
    def key(self) -> str:
        return fingerprint(self.node)

    @functools.cached_property
    def shape(self) -> tuple[int, ...] | None:
        return shape(self.node)

    @functools.cached_property
    def kind(self) -> str:
        is_column = self.parent and self.parent.node.kind == "DataFrame"
        return "column" if is_column else kind_of(self.node)

    @property
    def ancestors(self) -> Iterator["Holding"]:
        if self.parent:
            yield self.parent
            yield from self.parent.ancestors

    @property
    def is_in_containers(self) -> bool:
        """Whether the notebook put it there, rather than a library in an object of its own."""
        return all(each.node.kind in CONTAINERS for each in self.ancestors)

    @property
    def is_field(self) -> bool:
        """Whether it has a name of its own: a variable, a dictionary's entry or an attribute."""
        return not self.parent or self.parent.kind not in ("sequence", "column", "array", *_TABLES)

    @property
    def is_internal(self) -> bool:
        """Whether it is in an object's private or unnamed state."""
        return bool(self.parent) and (".(" in self.path or "._" in self.path)

    def inner(self, step: str, node: Node) -> "Holding":
        is_named = any(character.isalpha() for character in step)
        return Holding(
            self.variable, self.path + step, step if is_named else self.label, node, self
        )


def holdings(variables: dict[str, Node], items: Items) -> list[Holding]:
    """Outermost first."""
    level = [Holding(name, name, name, node) for name, node in variables.items()]
    found = list(level)
    for _ in range(MAX_DEPTH):
        level = [inner for outer in level for inner in _contents(outer, items)]
        found += level
    return found


def _contents(outer: Holding, items: Items) -> Iterator[Holding]:
    if outer.kind in ("Series", "column", "array"):
        return _cells(outer, items)
    parts = inner(outer.node).items()
    return (outer.inner(step, part) for step, part in parts if part.kind != HANDLE)


def _cells(outer: Holding, items: Items) -> Iterator[Holding]:
    table = outer.parent.node if outer.parent and outer.kind == "column" else outer.node
    values = items.of(outer.node, MAX_CELLS // max(1, len(table.parts) - 2)) or []
    labels = items.of(table.parts[INDEX]) if values and INDEX in table.parts else None
    for position, text in enumerate(values):
        with contextlib.suppress(ValueError, SyntaxError):
            kind = type(ast.literal_eval(text)).__name__
            label = labels[position] if labels else position
            yield outer.inner(f"[{label}]", Node(kind, f"{kind} {text}", text, {}, None))
