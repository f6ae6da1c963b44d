"""Where two values differ."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from reasonix_nb.verification.comparison.numbers import floats_close, unequal
from reasonix_nb.verification.comparison.png import png
from reasonix_nb.verification.record import COLUMNS, Blob, Node
from reasonix_nb.verification.report import Difference, clip
from reasonix_nb.verification.results import Result

ABSENT = "(absent)"
MAX_PICTURES = 6
_MAX_PER_VALUE = 5
_NUMERIC = re.compile(
    r"\|[biu]1|[<>](?:[iu][248]|f(?:2|4|8|16)|c(?:8|16|32)|[mM]8(?:\[\d*\w\w?\])?)"
)


def summary(node: Node | None) -> str:
    if node is None:
        return ABSENT
    if node.blob and node.blob.shape:
        return clip(f"{node.kind} {'×'.join(map(str, node.blob.shape))}")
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
        self._pictures = 0
        self.rounded: list[str] = []
        """The values that were equal only within rounding."""

    def compare(self, name: str, old: Node | None, new: Node | None) -> list[Difference]:
        """A table gets a difference for each column, and anything else its first few."""
        found: list[Difference] = []
        for difference in self._walk(Difference(None, name, "", ""), old, new):
            found.append(replace(difference, variable=clip(difference.variable, 160)))
            if len(found) >= _MAX_PER_VALUE and not difference.column:
                break
        if not found and old and new and old.digest != new.digest:
            self.rounded.append(name)
        return found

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
            before, after = summary(old), summary(new)
            kinds = "" if old.kind == new.kind else clip(f"type {old.kind} became {new.kind}")
            yield replace(at, before=before, after=after, detail=kinds)
        elif old.blob and new.blob:
            if difference := self._blobs(at, old.blob, new.blob):
                yield self._pictured(difference, old, new)
        elif old.text != new.text:
            if not (old.kind == "float" and floats_close(old.text, new.text)):
                before, after = excerpts(old.text, new.text)
                yield replace(at, before=before, after=after)
                # One column says where the rows part, and the others would only repeat it.
                yield from itertools.islice(self._parts(at, old, new), 1)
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
            before, after = ("×".join(map(str, blob.shape)) for blob in (old, new))
            reshaped = replace(at, before=before, after=after, detail="the size differs")
        if old.form == "pixels":
            return reshaped or replace(at, detail="the pixels differ")
        if not comparable or old.shape[1:] != new.shape[1:]:
            return reshaped or replace(at, detail="the values differ")
        if old.form in ("lines", "text"):
            return self._lines(at, old, new) or reshaped
        if _NUMERIC.fullmatch(old.form):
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
        return _first(at, old, new, first, count)

    def _numbers(self, at: Difference, old: Blob, new: Blob) -> Difference | None:
        import numpy as np

        first, count, start = None, 0, 0
        for chunks in zip(self._old.chunks(old), self._new.chunks(new), strict=False):
            before, after = (np.frombuffer(chunk, old.form) for chunk in chunks)
            length = min(len(before), len(after))
            positions = np.flatnonzero(unequal(before[:length], after[:length], _width(old)))
            if positions.size and not first:
                first = (
                    start + int(positions[0]),
                    str(before[positions[0]]),
                    str(after[positions[0]]),
                )
            count += positions.size
            start += length
        return _first(at, old, new, first, count)


def _width(blob: Blob) -> int:
    return max(1, math.prod(blob.shape[1:]))


def _first(
    at: Difference, old: Blob, new: Blob, first: tuple[int, str, str] | None, count: int
) -> Difference | None:
    if not first:
        return None
    position, before, after = first
    row, column = divmod(position, _width(old))
    detail = f"{count} of {math.prod(old.shape)} differ" if old.shape else ""
    if old.shape != new.shape:
        detail = f"{math.prod(old.shape)} items became {math.prod(new.shape)}"
    if len(old.shape) > 1:
        detail += f", at offset {column} of its row"
    return replace(at, row=row, before=before, after=after, detail=detail)
