"""An append-only file of records that one process at a time may add to."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from reasonix_nb.errors import ReasonixError
from reasonix_nb.storage import private_folder
from reasonix_nb.store.records import VERSION, Opened, Record

_decode = msgspec.json.Decoder(Record).decode


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._read_to = 0

    @contextmanager
    def locked(self) -> Iterator[None]:
        import filelock

        lock = filelock.FileLock(private_folder(self.path.parent) / "lock", mode=0o600)
        try:
            lock.acquire(timeout=0.5)
        except filelock.Timeout:
            raise ReasonixError(
                "Another kernel or process is in the middle of a turn in this conversation. "
                "Wait for it, or start a conversation of your own with `%reasonix new`."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def unread(self) -> Iterator[Record]:
        """The records added since the last call, by anyone."""
        if not self.path.exists() or self.path.stat().st_size == self._read_to:
            return
        with self.path.open("rb") as file:
            file.seek(self._read_to)
            for line in file:
                if not line.endswith(b"\n"):
                    return  # A write in progress, or the torn last write of a killed process.
                record = self._parse(line)
                self._read_to += len(line)
                yield record

    def append(self, record: Record) -> None:
        """Call under the lock, with nothing unread."""
        line = msgspec.json.encode(record) + b"\n"
        with open(self.path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            if file.tell() > self._read_to:
                file.truncate(self._read_to)
            file.write(line)
        self._read_to += len(line)

    def damaged(self, cause: str) -> ReasonixError:
        return ReasonixError(
            f"The journal {self.path} is damaged near byte {self._read_to} ({cause}). "
            "It is left as it is; `%reasonix new` starts another conversation."
        )

    def _parse(self, line: bytes) -> Record:
        try:
            record: Record = _decode(line)
        except ValueError as error:
            raise self.damaged(str(error)) from None
        if isinstance(record, Opened) and record.version > VERSION:
            raise ReasonixError(
                f"The journal {self.path} was written by a newer reasonix-nb (format version "
                f"{record.version}). Upgrade, or start another conversation with `%reasonix new`."
            )
        return record
