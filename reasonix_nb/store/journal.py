"""An append-only file of records that one process at a time may add to."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import msgspec

from reasonix_nb.storage import locked, storing
from reasonix_nb.store.records import VERSION, Opened, Record

_decode = msgspec.json.Decoder(Record).decode
_BUSY = (
    "Another kernel or process is in the middle of a turn in this conversation. "
    "Wait for it, or start a conversation of your own with `%reasonix new`."
)


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._read_to = 0

    def locked(self) -> AbstractContextManager[None]:
        return locked(self.path.parent, 0.5, _BUSY)

    def read_new(self, take: Callable[[Record], None]) -> str:
        """Pass on the records added since the last call. Returns why it stopped early, if so."""
        try:
            if self.path.stat().st_size == self._read_to:
                return ""
            with self.path.open("rb") as file:
                file.seek(self._read_to)
                for line in file:
                    if not line.endswith(b"\n"):
                        break  # A write in progress, or the torn last write of a killed process.
                    record = _decode(line)
                    if isinstance(record, Opened) and record.version > VERSION:
                        return (
                            f"The journal {self.path} was written by a newer reasonix-nb "
                            f"(format version {record.version}). Upgrade to read it."
                        )
                    take(record)
                    self._read_to += len(line)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            return f"Cannot read the journal {self.path}: {error.strerror}."
        except (ValueError, LookupError) as error:
            cause = "a record is missing" if isinstance(error, LookupError) else error
            return (
                f"The journal {self.path} is damaged at byte {self._read_to} ({cause}). "
                "Only what comes before that is read."
            )
        return ""

    def append(self, record: Record) -> None:
        """Call under the lock, with nothing unread."""
        line = msgspec.json.encode(record) + b"\n"
        with storing(self.path), open(self.path, "ab", opener=_owner_only) as file:
            if file.tell() > self._read_to:
                file.truncate(self._read_to)
            file.write(line)
        self._read_to += len(line)


def _owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
