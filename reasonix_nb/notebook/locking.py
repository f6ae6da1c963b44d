"""The lock under which the user's files are compared and written.

It is taken on a file's folder, so it needs no lock file, outlives a replacement of the file, and
is the same for every user and home folder.
"""

import os
import sys
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from reasonix_nb.errors import ReasonixError

_TIMEOUT = 60

if sys.platform == "win32":

    @contextmanager
    def locked(paths: Collection[Path], *, shared: bool = False) -> Iterator[list[int]]:
        from filelock import FileLock

        # Windows cannot lock a folder.
        with FileLock(Path(tempfile.gettempdir(), "reasonix-nb-files.lock")):
            yield []

else:
    import fcntl

    @contextmanager
    def locked(paths: Collection[Path], *, shared: bool = False) -> Iterator[list[int]]:
        """Keep other writers away from `paths`. Yields the descriptors that hold the lock."""
        files = [path.resolve() for path in paths]
        mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        with ExitStack() as stack:
            held = _lock_all([file.parent for file in files], mode, stack)
            # A hard link's other names may be in any folder.
            linked = [file for file in files if os.path.isfile(file) and file.stat().st_nlink > 1]  # noqa: PTH113
            yield held + _lock_all(linked, mode, stack)

    def _lock_all(paths: list[Path], mode: int, stack: ExitStack) -> list[int]:
        opened = {}
        for path in paths:
            with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                stack.callback(os.close, descriptor := os.open(path, os.O_RDONLY))
                status = os.fstat(descriptor)
                opened[status.st_dev, status.st_ino] = descriptor, path
        # One order for all processes, so that none waits for another that waits for it.
        for _, (descriptor, path) in sorted(opened.items()):
            with suppress(OSError):  # Some network file systems have no locks.
                _acquire(descriptor, mode, path)
                # Closing would not release it if another thread has forked meanwhile.
                stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
        return [descriptor for descriptor, _ in opened.values()]

    def _acquire(descriptor: int, mode: int, path: Path) -> None:
        deadline = time.monotonic() + _TIMEOUT
        while time.monotonic() < deadline:
            with suppress(BlockingIOError):
                return fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
            time.sleep(0.002)
        raise ReasonixError(f"Another process has kept {path} locked for a minute. Try again.")
