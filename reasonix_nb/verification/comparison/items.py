"""The items of a list, an array or a column as text, so that any of them can be compared."""

import math
import re

from reasonix_nb.verification.record import Blob, Node
from reasonix_nb.verification.results import Result

MAX_ITEMS = 1_000_000
NUMERIC = re.compile(
    r"\|[biu]1|[<>](?:[iu][248]|f(?:2|4|8|16)|c(?:8|16|32)|[mM]8(?:\[\d*\w\w?\])?)"
)


def _data(node: Node) -> Node:
    """A Series, an Index and a categorical column keep their values under the empty label."""
    return _data(node.parts[""]) if "" in node.parts and "[1]" not in node.parts else node


def shape(node: Node) -> tuple[int, ...] | None:
    """None for what is no sequence of plain items."""
    data = _data(node)
    if data.blob:
        return data.blob.shape if data.blob.form != "pixels" and data.blob.shape else None
    is_flat = not any(part.parts or part.blob for part in data.parts.values())
    return (len(data.parts),) if data.kind in ("list", "tuple") and is_flat else None


class Items:
    def __init__(self, run: Result) -> None:
        self._run = run

    def of(self, node: Node, limit: int = MAX_ITEMS) -> list[str] | None:
        data, size = _data(node), shape(node)
        if size is None or math.prod(size) > limit:
            return None
        return self._stored(data.blob) if data.blob else [p.text for p in data.parts.values()]

    def _stored(self, blob: Blob) -> list[str] | None:
        if blob.offset is None:
            return None
        if blob.form == "lines":
            return [line.removesuffix("\n") for line in self._run.lines(blob)]
        if not NUMERIC.fullmatch(blob.form):
            return None
        import numpy as np

        array = np.frombuffer(b"".join(self._run.chunks(blob)), blob.form)
        return list(map(str, array) if array.dtype.kind in "mM" else map(repr, array.tolist()))
