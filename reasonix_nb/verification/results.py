"""A finished run: one file of blobs, then the record, then a trailer of fixed size."""

import os
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import msgspec

from reasonix_nb.verification.inputs import identities
from reasonix_nb.verification.record import Blob, Record

_TRAILER = struct.Struct("<QQ32s")
CHUNK_BYTES = 4 * 2**20


@dataclass
class Result:
    """A run's record, and access to its blobs."""

    record: Record
    started_ns: int
    identities: bytes
    """Which files its inputs were when it ended."""
    path: Path
    file: BinaryIO
    """Stays readable when another process evicts the run from the cache."""
    heartbeat: Callable[[], None]
    aborted: bool = False
    """Whether we stopped it, or it never began, so that it says nothing about the code."""

    @classmethod
    def write(
        cls, path: Path, record: Record, started_ns: int, heartbeat: Callable[[], None]
    ) -> "Result":
        data, files = msgspec.msgpack.encode(record), identities(record.inputs)
        with path.open("ab") as file:
            file.write(data + _TRAILER.pack(len(data), started_ns, files))
        return cls(record, started_ns, files, path, path.open("rb"), heartbeat)

    @classmethod
    def read(cls, path: Path, heartbeat: Callable[[], None]) -> "Result":
        """Raises OSError or ValueError for a file that is missing or damaged."""
        file = path.open("rb")
        try:
            end = file.seek(-_TRAILER.size, os.SEEK_END)
            size, started_ns, files = _TRAILER.unpack(file.read())
            file.seek(max(0, end - size))
            record = msgspec.msgpack.decode(file.read(min(size, end)), type=Record)
        except BaseException:
            file.close()
            raise
        return cls(record, started_ns, files, path, file, heartbeat)

    def chunks(self, blob: Blob) -> Iterator[bytes]:
        for start in range(0, blob.size, CHUNK_BYTES):
            self.heartbeat()
            self.file.seek((blob.offset or 0) + start)
            if not (chunk := self.file.read(min(CHUNK_BYTES, blob.size - start))):
                raise OSError("a value that a run stored is cut short")
            yield chunk

    def lines(self, blob: Blob) -> Iterator[str]:
        """Each with its line ending. A line of over a chunk comes in pieces."""
        rest = b""
        for chunk in self.chunks(blob):
            lines = (rest + chunk).splitlines(keepends=True)
            rest = lines.pop() if len(lines[-1]) < CHUNK_BYTES else b""
            yield from (line.decode(errors="backslashreplace") for line in lines)
        if rest:
            yield rest.decode(errors="backslashreplace")
