"""Turn any value into a tree that can be compared in another process."""

from __future__ import annotations

import contextlib
import copyreg
import datetime
import decimal
import enum
import fractions
import hashlib
import io
import itertools
import logging
import math
import re
import sys
import types
import uuid
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import PurePath
from typing import Any

from ..masks import mask
from ..record import HANDLE, Blob, Layout, Node, Opaque
from . import clock, libraries
from .blobs import MAX_BYTES, BlobWriter

MAX_DEPTH = 60
MAX_OBJECTS = 2_000_000
MAX_PARTS = 1000
"""A longer container is stored as one line an item."""

_PLAIN = {type(None), bool, int, float, complex, str, bytes}
_COMPARED_BY_REPR = (
    datetime.date,
    datetime.time,
    datetime.timedelta,
    datetime.tzinfo,
    decimal.Decimal,
    enum.Enum,
    fractions.Fraction,
    logging.Logger,
    PurePath,
    range,
    slice,
    uuid.UUID,
)
CODE = (type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType, types.MethodType)


def encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def printable(text: str) -> str:
    """With lone surrogates escaped, since they cannot be encoded."""
    return text if text.isascii() else encoded(text).decode()


class Snapshots:
    def __init__(self, blobs: BlobWriter, layout: Layout, opaque: list[Opaque]) -> None:
        self.blobs = blobs
        self._layout = layout
        self._opaque = opaque
        self._name = ""
        self._cell: int | None = None
        self.items_read = 0
        """The size of the last value that was taken."""
        self._open: list[int] = []
        self._budget = 0
        self._limit = MAX_BYTES

    @property
    def busy(self) -> bool:
        """Taking a snapshot can call the notebook's code, such as a table's style function."""
        return bool(self._open)

    def take(
        self, value: object, name: str, limit: int = MAX_BYTES, cell: int | None = None
    ) -> Node:
        """`name` is what to call the value if part of it is opaque; an empty one says nothing."""
        self._name, self._budget, self._limit = name, MAX_OBJECTS, limit
        self._cell, self.items_read = cell, 0
        return self.of(value)

    def closure(self, function: Any, name: str) -> Node:
        """The notebook's own function is judged by what it did, and by the values that it keeps."""
        kept = []
        for cell in getattr(function, "__closure__", None) or ():
            with contextlib.suppress(ValueError):
                if not isinstance(cell.cell_contents, CODE):
                    kept.append(self.take(cell.cell_contents, name))
        parts = [(f".(closure)[{n}]", node) for n, node in enumerate(kept)]
        return self.node("code", parts=parts) if parts else self.node(HANDLE)

    def of(self, value: Any) -> Node:
        if id(value) in self._open:
            return self.node("cycle", str(len(self._open) - self._open.index(id(value))))
        self._budget -= 1
        self.items_read += 50
        if len(self._open) >= MAX_DEPTH or self._budget < 0:
            return self.opaque("too large or deep")
        self._open.append(id(value))
        try:
            return self._builtin(value) or libraries.snapshot(self, value) or self._object(value)
        except Exception:
            return self.opaque(type(value).__name__)
        finally:
            self._open.pop()

    def node(
        self,
        kind: str,
        text: str = "",
        parts: Iterable[tuple[str, Node]] = (),
        blob: Blob | None = None,
    ) -> Node:
        text = printable(self._layout.real(text))
        named: dict[str, Node] = {}
        for position, (label, part) in enumerate(parts):
            label = printable(self._layout.real(label))
            named[f"{label} #{position}" if label in named else label] = part
        content = [(label, part.digest) for label, part in named.items()]
        whole = (kind, text, content, blob and (blob.form, blob.shape, blob.digest))
        digest = hashlib.sha256(repr(whole).encode()).hexdigest()[:32]
        return Node(kind, digest, text, named, blob)

    def fields(self, kind: str, fields: Mapping[str, object], text: str = "") -> Node:
        parts = [(f".{name}", self.of(fields[name])) for name in sorted(fields)]
        return self.node(kind, text, parts)

    def bulk(
        self, kind: str, form: str, shape: tuple[int, ...], chunks: Iterable[bytes | memoryview]
    ) -> Node:
        self.items_read += math.prod(shape)
        return self.node(kind, blob=self.blobs.add(form, shape, chunks, self._limit))

    def text(self, kind: str, pieces: Iterable[str]) -> Node:
        return self.bulk(kind, "text", (), (encoded(self._layout.real(text)) for text in pieces))

    def lines(self, kind: str, shape: tuple[int, ...], items: Iterable[object]) -> Node:
        return self.bulk(kind, "lines", shape, self._batches(iter(items)))

    def opaque(self, what: str) -> Node:
        entry = Opaque(printable(self._name), printable(what), self._cell)
        if self._name and entry not in self._opaque:
            self._opaque.append(entry)
        return self.node("opaque", what)

    def _batches(self, items: Iterator[object]) -> Iterator[bytes]:
        while batch := list(itertools.islice(items, 10_000)):
            lines = map(repr if set(map(type, batch)) <= _PLAIN else self._line, batch)
            yield encoded(self._layout.real("\n".join(lines) + "\n"))

    def _line(self, item: Any) -> str:
        if _is_plain(item):
            return repr(item)
        # The blob that this line belongs to is being written, so the item can keep none.
        limit, self._limit = self._limit, -1
        node = self.of(item)
        self._limit = limit
        if node.parts or node.blob or "\n" in node.text:
            return f"<{node.kind} {node.digest}>"
        return node.text if node.kind in ("float", "int", "bool", "str") else _labelled(node)

    def _builtin(self, value: Any) -> Node | None:
        kind = type(value)
        if isinstance(value, Node):
            # An output that `%%capture` has kept.
            return value
        if kind is str and len(value) > MAX_PARTS:
            return self.text("str", [value])
        if kind in (bytes, bytearray) and len(value) > MAX_PARTS:
            return self.bulk(kind.__name__, "bytes", (), [value])
        if kind is float and clock.clock and clock.clock.gave(value):
            return self.node(HANDLE)
        if kind is int and value.bit_length() > 4000:
            return self.node("int", hex(value))
        if kind in _PLAIN or isinstance(value, _COMPARED_BY_REPR):
            return self.node(kind.__name__, repr(value))
        if kind in (list, tuple, deque):
            return self.sequence(kind.__name__, value)
        if kind in (set, frozenset):
            return self.lines(kind.__name__, (len(value),), sorted(value, key=self._line))
        if kind in (dict, types.MappingProxyType):
            return self.mapping("dict", value)
        if isinstance(value, (type({}.keys()), type({}.values()), type({}.items()))):
            return self.sequence(kind.__name__, list(value))
        return None

    def sequence(self, kind: str, items: Collection[object]) -> Node:
        if len(items) > MAX_PARTS:
            return self.lines(kind, (len(items),), items)
        parts = [(f"[{position}]", self.of(item)) for position, item in enumerate(items)]
        return self.node(kind, f"{len(parts)} items", parts)

    def mapping(self, kind: str, items: Mapping[Any, object]) -> Node:
        if len(items) > MAX_PARTS:
            return self.lines(kind, (len(items),), items.items())
        parts = [(f"[{self._line(key)}]", self.of(items[key])) for key in items]
        return self.node(kind, parts=parts)

    def _object(self, value: Any) -> Node:
        kind = type(value).__name__
        if isinstance(value, CODE):
            return self.node("code", _library_name(value))
        if isinstance(value, (io.StringIO, io.BytesIO)) and not value.closed:
            return self.fields(kind, {"getvalue()": value.getvalue()})
        if isinstance(value, io.IOBase):
            with contextlib.suppress(OSError, ValueError):
                value.flush()
            return self.node(HANDLE)
        if isinstance(value, types.GeneratorType) and not value.gi_frame:
            return self.node(kind, "exhausted")
        if (
            isinstance(value, tuple)
            and hasattr(value, "_fields")
            and not hasattr(value, "__dict__")
        ):
            return self.fields(kind, dict(zip(value._fields, value)))
        if isinstance(value, re.Match):
            return self.fields(kind, {"regs": value.regs, "string": value.string})
        return self._state(kind, value)

    def _state(self, kind: str, value: Any) -> Node:
        """What pickle would keep of the object. Nothing is pickled."""
        reduce = copyreg.dispatch_table.get(type(value))
        reduced = reduce(value) if reduce else value.__reduce_ex__(4)
        if isinstance(reduced, str):
            return self.node("code", reduced)
        _, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
        fields: dict[str, Any] = {"(state)": state}
        if isinstance(state, dict) and all(isinstance(name, str) for name in state):
            fields = dict(state)
        fields["(arguments)"] = [item for item in arguments or () if item is not type(value)]
        if items is not None:
            fields["(items)"] = list(items)
        if pairs is not None:
            fields["(items)"] = dict(pairs)
        return self.fields(kind, fields)


def _is_plain(item: Any, depth: int = 3) -> bool:
    if type(item) in (list, tuple, dict) and depth:
        members = itertools.chain(item, item.values()) if type(item) is dict else item
        return all(_is_plain(member, depth - 1) for member in members)
    return type(item) in _PLAIN


def _labelled(node: Node) -> str:
    return node.text if node.kind in node.text else f"{node.kind} {node.text}"


def _library_name(code: Any) -> str:
    """The notebook's own functions are judged by what they did, so they may be renamed."""
    module = sys.modules.get(getattr(code, "__module__", None) or "")
    file = getattr(module, "__file__", None) or ""
    installed = file.startswith((sys.prefix, sys.base_prefix)) or "site-packages" in file
    built_in = module is not None and module.__name__ in sys.builtin_module_names
    return mask(getattr(code, "__qualname__", "")) if installed or built_in else ""
