"""Bulk data goes to a file a piece at a time, so that no value is held twice."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Iterable
from pathlib import Path

from ..record import Blob

MAX_BYTES = 8 * 2**30
CHUNK_BYTES = 4 * 2**20


class BlobWriter:
    def __init__(self, path: Path) -> None:
        self._file = path.open("r+b", buffering=0)
        self._offsets: dict[str, int] = {}
        self._end = 0

    def add(
        self, form: str, shape: tuple[int, ...], chunks: Iterable[bytes | memoryview], limit: int
    ) -> Blob:
        """Past `limit` bytes only the digest is kept: enough to tell whether, but not where."""
        limit = min(limit, MAX_BYTES - self._end)
        hasher, size = hashlib.sha256(), 0
        start = self._end
        for chunk in chunks:
            hasher.update(chunk)
            if size + len(chunk) <= limit and not self._write(start + size, chunk):
                limit = -1
            size += len(chunk)
        digest = hasher.hexdigest()[:32]
        if size <= limit and digest not in self._offsets:
            self._offsets[digest] = start
            self._end += size
        return Blob(form, shape, digest, size, self._offsets.get(digest))

    def _write(self, offset: int, chunk: bytes | memoryview) -> bool:
        """False on a full disk, where the space is given back for the record."""
        with contextlib.suppress(OSError):
            self._file.seek(offset)
            if self._file.write(chunk) == len(chunk):
                return True
        self._file.truncate(self._end)
        return False

    def close(self) -> None:
        self._file.truncate(self._end)
        self._file.close()
