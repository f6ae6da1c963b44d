"""Decodes a file so that it can be encoded back to the same bytes."""

import codecs
from pathlib import Path
from typing import NamedTuple

from reasonix_nb.errors import ReasonixError

MAX_BYTES = 4 * 2**20

_BOMS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


class Text(NamedTuple):
    """A file's decoded content, with the encoding and byte order mark needed to write it back."""

    content: str
    encoding: str = "utf-8"
    bom: bytes = b""
    complete: bool = True

    def encoded(self, content: str, name: str) -> bytes:
        try:
            return self.bom + content.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise ReasonixError(
                f"{name} is in {self.encoding}, which has no {content[error.start]!a}. "
                "Write it as an escape."
            ) from None


def read_text(path: Path) -> Text:
    """Read and decode a file, up to MAX_BYTES."""
    with path.open("rb") as file:
        return decoded(file.read(MAX_BYTES + 1), path.name)


def decoded(data: bytes, name: str) -> Text:
    complete = len(data) <= MAX_BYTES
    bom = next((bom for bom in _BOMS if data.startswith(bom)), b"")
    encoding, body = _BOMS.get(bom, "utf-8"), data[len(bom) :]
    try:
        content = codecs.getincrementaldecoder(encoding)().decode(body, final=complete)
    except UnicodeDecodeError:
        # Whatever the real encoding is, Latin-1 round-trips every byte.
        content, encoding = body.decode("latin-1"), "latin-1"
    if "\0" in content:
        raise ReasonixError(f"{name} is not text. Open it with python.")
    return Text(content, encoding, bom, complete)


def first_line(text: str, limit: int = 160) -> str:
    """The first paragraph, on one line."""
    line = " ".join(text.strip().partition("\n\n")[0][: 8 * limit].split())
    return line if len(line) <= limit else line[:limit].rpartition(" ")[0] + " …"
