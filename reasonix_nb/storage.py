"""Owner-only files and folders under the home folder."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from reasonix_nb.errors import ReasonixError


class StorageError(ReasonixError, OSError):
    """The home folder is read-only, full or otherwise unusable."""


@contextmanager
def storing(path: Path) -> Iterator[None]:
    """Turn a failed write to `path` into a plain error."""
    try:
        yield
    except StorageError:
        raise
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror}. Reasonix keeps its conversations there. "
            "Free some space, or set REASONIX_HOME to a folder that you can write to."
        ) from None


def private_folder(path: Path) -> Path:
    """Create `path`, and any missing parents, for the owner alone."""
    with storing(path):
        if not path.is_dir():
            private_folder(path.parent)
            path.mkdir(mode=0o700, exist_ok=True)
    return path


def remove_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    # An overlay leaves a folder that nobody may enter, and a copy can hold read-only files.
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in (*folders, *files)):
            with suppress(OSError):
                if not path.is_symlink() and (path.is_dir() or os.name == "nt"):
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


def write_private(path: Path, data: bytes) -> None:
    """Leaves either the old file or the new one."""
    folder = private_folder(path.parent)
    with storing(path):
        descriptor, name = tempfile.mkstemp(dir=folder, prefix=".reasonix-", suffix=".tmp")
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(data)
            Path(name).replace(path)
        finally:
            Path(name).unlink(missing_ok=True)


@contextmanager
def locked(folder: Path, timeout: float, if_busy: str) -> Iterator[None]:
    """Hold the folder's lock, or raise `if_busy` after `timeout` seconds."""
    import filelock

    lock = filelock.FileLock(private_folder(folder) / "lock", mode=0o600)
    with storing(folder):
        try:
            lock.acquire(timeout=timeout)
        except filelock.Timeout:
            raise ReasonixError(if_busy) from None
    try:
        yield
    finally:
        lock.release()
