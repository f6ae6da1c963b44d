"""A script that overwrites a file in place: `overwrite.py PATH SIZE`, with the bytes on stdin.

A write that is killed halfway leaves a mix of old and new, so it runs in a process of its own,
which finishes even if its parent is killed. It imports nothing of the package, to start quickly.
"""

import os
import sys
from pathlib import Path


def overwrite(path: Path, data: bytes) -> None:
    old = path.read_bytes() if path.exists() else None
    # After a power cut, Jupyter restores a damaged notebook from a backup of this name.
    backup = path.with_name(f".~{path.name}")
    if has_backup := old is not None and os.access(path.parent, os.W_OK):
        backup.unlink(missing_ok=True)
        _write(backup, old or b"", None, 0o600)
    try:
        _write(path, data, old)
    finally:
        if has_backup and path.read_bytes() in (old, data):
            backup.unlink()


def _write(path: Path, data: bytes, old: bytes | None, mode: int = 0o666) -> None:
    """Write `data`, or go back to `old`, which needs no new space: nothing is truncated first."""
    flags = os.O_CREAT | os.O_EXCL if old is None else 0
    descriptor = os.open(path, flags | os.O_WRONLY | getattr(os, "O_BINARY", 0), mode)
    try:
        try:
            _fill(descriptor, data)
        except OSError:
            if old is not None:
                _fill(descriptor, old)
            raise
        finally:
            os.close(descriptor)
    except OSError:
        if old is None:
            path.unlink()
        raise


def _fill(descriptor: int, data: bytes) -> None:
    os.lseek(descriptor, 0, os.SEEK_SET)
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]
    os.ftruncate(descriptor, len(data))
    os.fsync(descriptor)


if __name__ == "__main__":
    received = sys.stdin.buffer.read()
    if len(received) != int(sys.argv[2]):
        sys.exit("the data was cut off")
    try:
        overwrite(Path(sys.argv[1]), received)
    except OSError as error:
        sys.exit(error.strerror)
