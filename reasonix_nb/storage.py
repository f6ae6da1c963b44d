"""Writes that leave either the old file or the new one."""

import os
import stat
import tempfile
from pathlib import Path


def private_folder(path: Path) -> Path:
    """Create `path`, and any missing parents, for the owner alone."""
    if not path.is_dir():
        private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def write_private(path: Path, data: bytes) -> None:
    private_folder(path.parent)
    _replace(path, data, None)


def write_atomically(path: Path, data: bytes) -> None:
    """Replace a user's file, through any link to it, keeping its permissions."""
    path = path.resolve()
    if path.exists():
        _replace(path, data, path.stat())
    else:
        path.write_bytes(data)


def _replace(path: Path, data: bytes, like: os.stat_result | None) -> None:
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".reasonix-", suffix=".tmp")
    temporary = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            if like:
                # Only the user's own files are worth the wait for the disk.
                file.flush()
                os.fsync(descriptor)
        if like:
            temporary.chmod(stat.S_IMODE(like.st_mode))
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
