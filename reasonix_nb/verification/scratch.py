"""The folders that runs work in. Each is locked for as long as its process lives."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import filelock

from reasonix_nb.storage import locked, private_folder, remove_folder

_BUSY = "Another process is holding the folder in which checks run."


@contextlib.contextmanager
def scratch_folder(cache: Path) -> Iterator[Path]:
    # The outer lock keeps `remove_abandoned` from seeing a folder that is not yet locked.
    with locked(cache, 30, _BUSY):
        folder = Path(tempfile.mkdtemp(dir=private_folder(cache / "scratch")))
        (lock := _lock(folder)).acquire()
    try:
        yield folder
    finally:
        lock.release()
        remove_folder(folder)


def remove_abandoned(cache: Path) -> None:
    """Remove what a power cut or the like has left."""
    abandoned = []
    if any(cache.glob("scratch/*")):
        with locked(cache, 30, _BUSY):
            for folder in cache.glob("scratch/*"):
                with contextlib.suppress(OSError), _lock(folder):
                    abandoned.append(folder)
    for folder in abandoned:
        remove_folder(folder)


def _lock(folder: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(folder / "lock", timeout=0, mode=0o600, thread_local=False)
