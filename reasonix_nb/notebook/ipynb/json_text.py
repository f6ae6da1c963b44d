"""JSON with positions, so that one value can change while the bytes around it stay.

Text here is a file's bytes read as Latin-1: an offset is a byte offset, and one emoji does not
make a large notebook four times larger in memory. The standard parser is used because saved
notebooks hold NaN and lone surrogates, which stricter ones refuse.
"""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

_SPACE = re.compile(r"[ \t\r\n]*")
_OPENING = re.compile(r'\{(\s*)"(?:[^"\\]|\\.)*"( ?: ?)?')
_ESCAPED_NON_ASCII = re.compile(r"\\u(?<!\\\\u)(?!00[0-7])[0-9a-fA-F]{4}")
_SERIALIZED_LINE = re.compile(r"(?:[^\\]++|\\[^n])*+(?:\\n)?")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_DECODER = json.JSONDecoder()


class Item(NamedTuple):
    """A member of an object, or an element of an array."""

    key: str
    whitespace: str
    """The white space before it."""
    start: int
    value_start: int
    end: int
    value: Any


def skip_space(text: str, at: int) -> int:
    return _SPACE.match(text, at).end()  # type: ignore[union-attr]


def read_value(text: str, at: int) -> tuple[Any, int]:
    value, end = _DECODER.raw_decode(text, at)
    if not text.isascii() and not (serialized := text[at:end]).isascii():
        value = json.loads(serialized.encode("latin-1").decode())
    return value, end


def read_items(
    text: str, at: int, readers: Mapping[str, Callable[[str, int], tuple[Any, int]]] | None = None
) -> tuple[list[Item], int]:
    """The items of the object or array at `at`, and its end. `readers` read the named members."""
    closer = {"{": "}", "[": "]"}.get(text[at : at + 1])
    if not closer:
        raise json.JSONDecodeError("Expecting '{' or '['", text, at)
    items: list[Item] = []
    while True:
        start = value_start = skip_space(text, at + 1)
        if not items and text.startswith(closer, start):
            return items, start + 1
        key = ""
        if closer == "}":
            _expect('"', text, start)
            key, end = read_value(text, start)
            value_start = skip_space(text, _expect(":", text, skip_space(text, end)))
        value, end = (readers or {}).get(key, read_value)(text, value_start)
        items.append(Item(key, text[at + 1 : start], start, value_start, end, value))
        at = skip_space(text, end)
        if text.startswith(closer, at):
            return items, at + 1
        _expect(",", text, at)


def _expect(mark: str, text: str, at: int) -> int:
    if not text.startswith(mark, at):
        raise json.JSONDecodeError(f"Expecting '{mark}'", text, at)
    return at + 1


def lines(text: str) -> list[str]:
    return _LINE.findall(text)


@dataclass(frozen=True)
class Style:
    """How a file formats its JSON."""

    newline: str
    """Empty for a file on one line."""
    indent: str
    colon: str
    ascii: bool

    @classmethod
    def of(cls, text: str) -> "Style":
        opening = _OPENING.search(text)
        whitespace, colon = opening.groups(": ") if opening else ("", ": ")
        indent = re.split("[\r\n]", whitespace)[-1]
        newline = next((end for end in ("\r\n", "\n", "\r") if end in whitespace), "")
        escapes = text.isascii() and bool(_ESCAPED_NON_ASCII.search(text))
        return cls(newline, indent, colon, escapes)

    def line_break(self, depth: int) -> str:
        return self.newline + self.indent * depth if self.newline else ""

    def comma(self, depth: int) -> str:
        return "," + (self.line_break(depth) or " " * self.colon.endswith(" "))

    def serialize(self, value: Any, depth: int = 0) -> str:
        serialized = json.dumps(
            value,
            ensure_ascii=self.ascii,
            indent=self.indent if self.newline else None,
            separators=("," if self.newline else self.comma(0), self.colon),
        )
        # A lone surrogate has no UTF-8 form; its backslash form is its JSON escape.
        encoded = serialized.replace("\n", self.line_break(depth)).encode(errors="backslashreplace")
        return encoded.decode("latin-1")

    def enclose(self, brackets: str, items: list[str], depth: int) -> str:
        if not items:
            return brackets
        inside = self.comma(depth + 1).join(items)
        opening, closing = brackets[0], brackets[1]
        return f"{opening}{self.line_break(depth + 1)}{inside}{self.line_break(depth)}{closing}"

    def reserialize_text(self, old: str, new: str, depth: int) -> str:
        """Serialize `new` in the form of `old`, a string or a list, reusing unchanged lines."""
        if old.startswith("["):
            strings = [old[item.start + 1 : item.end - 1] for item in read_items(old, 0)[0]]
        else:
            strings = [old[1:-1]] if old.startswith('"') else []
        pieces = [
            piece for string in strings for piece in _SERIALIZED_LINE.findall(string) if piece
        ]
        known = {read_value(f'"{piece}"', 0)[0]: piece for piece in pieces}
        serialized = [f'"{known.get(line) or self.serialize(line)[1:-1]}"' for line in lines(new)]
        whole = '"' + "".join(line[1:-1] for line in serialized) + '"'
        if old.startswith('"'):
            return whole
        # Databricks saves a list that holds the whole source as one string.
        return self.enclose("[]", [whole] if len(strings) == 1 < len(pieces) else serialized, depth)
