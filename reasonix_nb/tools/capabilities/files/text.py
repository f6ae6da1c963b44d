"""A file's bytes as text that can be turned back into the same bytes."""

import codecs
from pathlib import Path
from typing import NamedTuple

from reasonix_nb.errors import ReasonixError

MAX_BYTES = 4 * 2**20

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


class Text(NamedTuple):
    content: str
    encoding: str = "utf-8"
    mark: bytes = b""
    complete: bool = True

    def encoded(self, content: str, name: str) -> bytes:
        try:
            return self.mark + content.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise ReasonixError(
                f"{name} is in {self.encoding}, which has no {content[error.start]!a}. "
                "Write it as an escape."
            ) from None


def read_text(path: Path) -> Text:
    """As much of the file as is ever read."""
    with path.open("rb") as file:
        return decoded(file.read(MAX_BYTES + 1), path.name)


def decoded(data: bytes, name: str) -> Text:
    complete = len(data) <= MAX_BYTES
    mark = next((mark for mark in _MARKS if data.startswith(mark)), b"")
    encoding, body = _MARKS.get(mark, "utf-8"), data[len(mark) :]
    try:
        content = codecs.getincrementaldecoder(encoding)().decode(body, final=complete)
    except UnicodeDecodeError:
        # Whatever the real encoding is, Latin-1 gives every untouched byte back.
        content, encoding = body.decode("latin-1"), "latin-1"
    if "\0" in content:
        raise ReasonixError(f"{name} is not text. Open it with python.")
    return Text(content, encoding, mark, complete)


def first_line(text: str, limit: int = 160) -> str:
    """The first paragraph, on one line."""
    line = " ".join(text.strip().partition("\n\n")[0][: 8 * limit].split())
    return line if len(line) <= limit else line[:limit].rpartition(" ")[0] + " …"
