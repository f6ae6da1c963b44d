"""Where two values differ."""

import itertools
import math
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from reasonix_nb.verification.comparison.items import NUMERIC, Items, shape
from reasonix_nb.verification.comparison.numbers import floats_close, numbers_equal, unequal
from reasonix_nb.verification.comparison.png import png
from reasonix_nb.verification.fingerprints import columns, is_number, kind_of
from reasonix_nb.verification.record import COLUMNS, INDEX, Blob, Node
from reasonix_nb.verification.report import Difference, clip
from reasonix_nb.verification.results import Result

ABSENT = "(absent)"
MAX_PICTURES = 6
_MAX_PER_VALUE = 5


def summary(node: Node | None) -> str:
    if node is None:
        return ABSENT
    if node.blob and node.blob.shape:
        return clip(f"{node.kind} {_size(node.blob.shape)}")
    if node.parts or not node.text:
        return clip(f"{node.kind}, {node.text}" if node.text else node.kind)
    return clip(node.text)


def shared_start(old: Sequence[str], new: Sequence[str]) -> int:
    differing = (n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))


def excerpts(before: str, after: str) -> tuple[str, str]:
    """Both texts, from a little before their first difference."""
    start = max(0, shared_start(before, after) - 40)
    if before.rstrip("\r\n") != after.rstrip("\r\n"):
        before, after = before.rstrip("\r\n"), after.rstrip("\r\n")
    lead = "…" if start else ""
    return clip(lead + before[start:]), clip(lead + after[start:])


class Values:
    def __init__(self, old: Result, new: Result) -> None:
        self._old, self._new = old, new
        self.old_items, self.new_items = Items(old), Items(new)
        self._pictures = 0
        self.rounded: list[str] = []
        """The values that were equal only within rounding."""

    def compare(self, name: str, old: Node | None, new: Node | None) -> list[Difference]:
        """A table gets a difference for each column, and anything else its first few."""
        found: list[Difference] = []
        weight = 0.0
        for difference in self._walk(Difference(None, name, "", ""), old, new):
            found.append(replace(difference, variable=clip(difference.variable, 160)))
            # Changes of type may stand before the first change of value.
            weight += 1 if difference.of_values else 0.05
            if weight >= _MAX_PER_VALUE and not difference.column:
                break
        if not found and old and new and old.digest != new.digest:
            self.rounded.append(name)
        return sorted(found, key=lambda difference: not difference.of_values)

    def differ(self, name: str, old: Node, new: Node) -> bool:
        is_equal = self.equal(old, new)
        if is_equal and old.digest != new.digest:
            self.rounded.append(name)
        return not is_equal

    def are_alike(self, old: Node, new: Node) -> bool:
        """Equal, or the same items in another kind of container, or the same fitted model."""
        if old.digest == new.digest:
            return True
        if not (old.parts or old.blob or new.parts or new.blob):
            are_numbers = is_number(old) and is_number(new)
            return numbers_equal(old.text, new.text) if are_numbers else old[::2] == new[::2]
        if old.kind != new.kind:
            is_only_retyped = kind_of(old) == kind_of(new) == "array"
            return not is_only_retyped and self._have_same_items(old, new)
        # A Series takes its name from its place, and a model its feature names from its input.
        incidental = {".name"} if old.kind == "Series" else {".feature_names_in_"}
        old, new = (
            node._replace(parts={k: v for k, v in node.parts.items() if k not in incidental})
            for node in (old, new)
        )
        return shape(old) == shape(new) and self.equal(old, new)

    def share_most(self, old: Node, new: Node) -> bool:
        """Whether over half of their columns, fields or varied items are equal."""
        if shape(old) or shape(new):
            pairs = self._paired_items(old, new) or []
            shared = {a for a, b in pairs if a == b}
            return len(shared) > 2 and 2 * sum(a == b for a, b in pairs) > len(pairs)
        labels = [label for label in {*old.parts, *new.parts} if label not in (COLUMNS, INDEX)]
        both = (label for label in labels if label in old.parts and label in new.parts)
        return 2 * sum(old.parts[n].digest == new.parts[n].digest for n in both) > len(labels)

    def _paired_items(self, old: Node, new: Node) -> list[tuple[str, str]] | None:
        if shape(old) is None or shape(old) != shape(new):
            return None
        before, after = self.old_items.of(old), self.new_items.of(new)
        return None if before is None or after is None else list(zip(before, after, strict=False))

    def _have_same_items(self, old: Node, new: Node) -> bool:
        if columns(old) and columns(old) == columns(new) and shape(old) == shape(new):
            return True
        return shape(old) != (0,) and self._differing(old, new) == []

    def _differing(self, old: Node, new: Node) -> list[tuple[int, str, str]] | None:
        """Each position whose items differ, with both. None if the two have no items to pair."""
        are_numbers = is_number(old) and is_number(new)
        pairs = [(old.text, new.text)] if are_numbers else self._paired_items(old, new)
        if pairs is None:
            return None
        return [(n, a, b) for n, (a, b) in enumerate(pairs) if not numbers_equal(a, b)]

    def _by_items(self, at: Difference, old: Node, new: Node) -> Difference:
        """The first value that differs, if one does, and then the types."""
        types = "" if old.kind == new.kind else clip(f"type {old.kind} became {new.kind}")
        differing, size = self._differing(old, new), shape(old)
        if differing and size:
            position, before, after = differing[0]
            first = position, clip(before), clip(after)
            return replace(_first(at, size, size, first, len(differing)), types=types)
        if (summary(old), summary(new)) != (old.kind, new.kind):
            at = replace(at, before=summary(old), after=summary(new))
        if differing == []:
            return replace(at, detail=types, of_values=False)
        return replace(at, types=types) if at.before else replace(at, detail=types)

    def equal(self, old: Node, new: Node) -> bool:
        pictures, self._pictures = self._pictures, MAX_PICTURES
        differs = next(self._walk(Difference(None, "", "", ""), old, new), None)
        self._pictures = pictures
        return differs is None

    def _walk(self, at: Difference, old: Node | None, new: Node | None) -> Iterator[Difference]:
        if old and new and old.digest == new.digest:
            return
        if not old or not new:
            yield self._pictured(replace(at, before=summary(old), after=summary(new)), old, new)
        elif old.kind != new.kind or bool(old.blob) != bool(new.blob):
            yield self._by_items(at, old, new)
        elif old.blob and new.blob:
            if difference := self._blobs(at, old.blob, new.blob):
                yield self._pictured(difference, old, new)
        elif old.kind in ("list", "tuple") and len(self._differing(old, new) or ()) > 2:
            yield self._by_items(at, old, new)
        elif old.text != new.text:
            if not (old.kind == "float" and floats_close(old.text, new.text)):
                before, after = excerpts(old.text, new.text)
                yield replace(at, before=before, after=after)
                # One column says where the rows part, and the others would only repeat it.
                inner = (d for d in self._parts(at, old, new) if d.of_values)
                yield from itertools.islice(inner, 1)
        else:
            yield from self._parts(at, old, new)

    def _parts(self, at: Difference, old: Node, new: Node) -> Iterator[Difference]:
        labels = dict.fromkeys([*old.parts, *new.parts])
        if list(old.parts) != list(new.parts):
            labels.pop(COLUMNS, None)
            if old.parts.keys() == new.parts.keys():
                before, after = excerpts(", ".join(old.parts), ", ".join(new.parts))
                yield replace(at, before=before, after=after, detail="the order differs")
        for label in labels:
            if old.kind == "DataFrame" and not at.column:
                inner = replace(at, column=clip(label))
            else:
                inner = replace(at, variable=at.variable + label * (not at.column))
            if label in (COLUMNS, INDEX, ".name", ".names"):
                inner = replace(inner, of_values=False)
            yield from self._walk(inner, old.parts.get(label), new.parts.get(label))

    def _pictured(self, difference: Difference, old: Node | None, new: Node | None) -> Difference:
        if self._pictures >= MAX_PICTURES:
            return difference
        images = png(old, self._old), png(new, self._new)
        self._pictures += any(images)
        return replace(difference, images=images) if any(images) else difference

    def _blobs(self, at: Difference, old: Blob, new: Blob) -> Difference | None:
        comparable = old.form == new.form and old.offset is not None and new.offset is not None
        reshaped = None
        if old.shape != new.shape:
            before, after = _size(old.shape), _size(new.shape)
            reshaped = replace(at, before=before, after=after, detail="the size differs")
        if old.form == "pixels":
            return reshaped or replace(at, detail="the pixels differ")
        if not comparable or old.shape[1:] != new.shape[1:]:
            return reshaped or replace(at, detail="the values differ")
        if old.form in ("lines", "text"):
            return self._lines(at, old, new) or reshaped
        if NUMERIC.fullmatch(old.form):
            return self._numbers(at, old, new) or reshaped
        sizes = f"{old.size} bytes", f"{new.size} bytes"
        return replace(at, before=sizes[0], after=sizes[1], detail="the contents differ")

    def _lines(self, at: Difference, old: Blob, new: Blob) -> Difference | None:
        pairs = itertools.zip_longest(self._old.lines(old), self._new.lines(new))
        first, count = None, 0
        for position, (before, after) in enumerate(pairs):
            if before == after:
                continue
            if old.form == "lines" and before and after and floats_close(before, after):
                continue
            first = first or (position, *excerpts(before or ABSENT, after or ABSENT))
            count += 1
            if not old.shape or old.shape != new.shape:
                break
        return first and _first(at, old.shape, new.shape, first, count)

    def _numbers(self, at: Difference, old: Blob, new: Blob) -> Difference | None:
        import numpy as np

        first, count, start = None, 0, 0
        for chunks in zip(self._old.chunks(old), self._new.chunks(new), strict=False):
            before, after = (np.frombuffer(chunk, old.form) for chunk in chunks)
            length = min(len(before), len(after))
            positions = np.flatnonzero(unequal(before[:length], after[:length], _width(old.shape)))
            if positions.size and not first:
                first = (
                    start + int(positions[0]),
                    str(before[positions[0]]),
                    str(after[positions[0]]),
                )
            count += positions.size
            start += length
        return first and _first(at, old.shape, new.shape, first, count)


def _size(dimensions: tuple[int, ...]) -> str:
    return "×".join(map(str, dimensions))


def _width(dimensions: tuple[int, ...]) -> int:
    return max(1, math.prod(dimensions[1:]))


def _first(
    at: Difference,
    old: tuple[int, ...],
    new: tuple[int, ...],
    first: tuple[int, str, str],
    count: int,
) -> Difference:
    """`old` and `new` are shapes, and `first` is a position with both its items."""
    position, before, after = first
    row, column = divmod(position, _width(old))
    detail = f"{count} of {math.prod(old)} differ" if old else ""
    if old != new:
        detail = f"shape {_size(old)} became {_size(new)}"
        detail = detail if len(old) > 1 else f"{old[0]} rows became {new[0]}"
    inside = f"column {column}" if len(old) == 2 else f"item {column}" if len(old) > 2 else ""
    return replace(at, row=row, inside=inside, before=before, after=after, detail=detail)
