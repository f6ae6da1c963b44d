"""Match the original's variables with the draft's: by name, then by value."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from reasonix_nb.verification.comparison.outputs import Located
from reasonix_nb.verification.comparison.values import Values
from reasonix_nb.verification.record import Local, Node, Record
from reasonix_nb.verification.report import Difference
from reasonix_nb.verification.sides import Side

_NUMBER = re.compile(r"\b\d[\d._]*")


@dataclass
class Variables:
    old: Record
    new: Record
    original: Side
    draft: Side
    values: Values
    local_names: set[tuple[str, str]]
    earlier: dict[str, list[str]]
    compared: int = 0
    gone: list[str] = field(default_factory=list)
    reused: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        fresh = self.new.variables.items()
        self._added = {name: node for name, node in fresh if name not in self.old.variables}
        self._unmatched = dict(self._added)

    def differences(self) -> Iterator[Located]:
        left = []
        for name, node in self.old.variables.items():
            if name in self.new.variables:
                self.compared += node.kind != "opaque"
                yield from self._by_name(name, node)
            elif self._has_value(name, node):
                self.compared += node.kind != "opaque"
            else:
                left.append(name)
        for name in left:
            yield from self._removed(name, self.old.variables[name])

    def _by_name(self, name: str, node: Node) -> Iterator[Located]:
        now = self.new.variables[name]
        # The original used one name for two things, and the draft has renamed the second.
        was_reused = now.digest != node.digest and now.digest in self.earlier.get(name, ())
        if was_reused and self._has_value(name, node, only_locals=True):
            self.reused.append(name)
        else:
            yield from self._located(name, name, self.values.compare(name, node, now))

    def _has_value(self, name: str, node: Node, *, only_locals: bool = False) -> bool:
        """Whether the draft has this value under a new name, or inside an edited function."""
        for other in sorted(self._added, key=lambda other: other not in self._unmatched):
            if self._equal(node, self._added[other]):
                self._unmatched.pop(other, None)
                return True
        return any(
            self._equal(node, local.value)
            for local in self.new.locals
            if not only_locals or (local.function, local.name) in self.local_names
            # A small number turns up everywhere, so it counts only under its own name.
            if local.name == name or node.parts or node.blob or not self._locals_named(name)
        )

    def _equal(self, old: Node, new: Node) -> bool:
        return old.digest == new.digest or (old.kind == new.kind and self.values.equal(old, new))

    def _locals_named(self, name: str) -> list[Local]:
        return [local for local in self.new.locals if local.name == name]

    def _removed(self, name: str, node: Node) -> Iterator[Located]:
        if locals_ := self._locals_named(name):
            label = f"{name} (in {locals_[-1].function})"
            yield from self._located(
                name, name, self.values.compare(label, node, locals_[-1].value)
            )
        elif other := self._renamed_to(name, node):
            found = self.values.compare(f"{name} (now {other})", node, self._unmatched.pop(other))
            detail = "renamed and changed"
            found = [replace(d, detail=", ".join(filter(None, [detail, d.detail]))) for d in found]
            yield from self._located(name, other, found)
        else:
            self.gone.append(name)

    def _renamed_to(self, name: str, node: Node) -> str | None:
        """A new variable with the structure of the removed one, or with much the same code."""
        was = [_NUMBER.sub("0", code) for code in self.original.assignments(name)]
        for other, candidate in self._unmatched.items():
            now = [_NUMBER.sub("0", code) for code in self.draft.assignments(other)]
            ratios = (
                difflib.SequenceMatcher(None, a[:500], b[:500]).ratio() for a in was for b in now
            )
            if _same_structure(node, candidate) or any(ratio > 0.6 for ratio in ratios):
                return other
        return None

    def _located(self, name: str, new_name: str, found: list[Difference]) -> Iterator[Located]:
        for difference in found:
            cell = self._cell_that_set(new_name, difference.column)
            yield ("variable", name, difference.column), self.old.set_in.get(name), cell, difference

    def _cell_that_set(self, name: str, column: str) -> int | None:
        """The last cell that assigns to the column, or else the last that binds or fits it."""
        start = rf"^\s*{re.escape(name)}\b"
        writes = (
            rf"{start}[^=\n(]*['\".]{re.escape(column)}\b[^=\n(]*=(?!=)" if column else "(?!)",
            rf"{start}(?:[\[.][^=\n(]*=(?!=)|\.(?:fit|append|extend|update|sort)\(|.*inplace)",
        )
        bound = self.new.set_in.get(name)
        for first, pattern in zip((0, bound or 0), writes, strict=True):
            for cell in reversed(range(first, len(self.draft.code))):
                if re.search(pattern, self.draft.code[cell], re.MULTILINE):
                    return cell
        return bound


def _same_structure(old: Node, new: Node) -> bool:
    if old.kind != new.kind or old.kind in ("list", "tuple"):
        return False
    if old.blob and new.blob:
        return old.blob.shape == new.blob.shape
    return bool(old.parts) and old.parts.keys() == new.parts.keys()
