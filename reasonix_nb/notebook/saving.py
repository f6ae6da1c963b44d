"""Writes to the user's own files, which keep their owner, links and attributes."""

import errno
import os
import stat
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from reasonix_nb.errors import ReasonixError
from reasonix_nb.interrupts import uninterrupted

_DISK_ERRORS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO}


def save(path: Path, data: bytes | None, lock: Sequence[int]) -> None:
    """Write all of `data` or none of it; None deletes the file. `lock` comes from `locked`."""
    target = path.resolve()
    try:
        # Replacing or deleting a file would get round its mode.
        if target.exists() and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
            raise ReasonixError(f"{path} is read-only. Make it writable, or work on a copy.")
        if data is None:
            path.unlink(missing_ok=True)
        elif not _replace(target, data):
            _overwrite(target, data, lock)
    except OSError as error:
        raise ReasonixError(f"Cannot write {path}: {error.strerror}.") from None


def _replace(path: Path, data: bytes) -> bool:
    """Swap in a new file atomically, unless that would change more than the content."""
    exists = path.exists()
    if sys.platform != "linux" or (exists and path.stat().st_nlink > 1):
        return False
    try:
        # The file has no name until it is complete, so a kill leaves nothing behind.
        with os.fdopen(os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb") as file:
            file.write(data)
            file.flush()
            if exists:
                _copy_attributes(path, file.fileno())
            os.fsync(file.fileno())
            (_rename if exists else _link)(file.fileno(), path)
    except OSError as error:
        if error.errno in _DISK_ERRORS:
            raise
        return False
    return True


def _copy_attributes(path: Path, descriptor: int) -> None:
    """Unlike `shutil.copystat`, this raises for whatever it cannot copy. ACLs are attributes."""
    status = path.stat()
    os.fchown(descriptor, status.st_uid, status.st_gid)
    names = os.listxattr(path)
    for inherited in set(os.listxattr(descriptor)).difference(names):
        os.removexattr(descriptor, inherited)
    for name in names:
        os.setxattr(descriptor, name, os.getxattr(path, name))
    os.fchmod(descriptor, stat.S_IMODE(status.st_mode))


def _link(descriptor: int, path: Path) -> None:
    # Only with a `src_dir_fd` does Python call linkat(), which follows the link in /proc.
    os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor)


def _rename(descriptor: int, path: Path) -> None:
    """A rename needs a name to start from: away from the user's folder, if on the same disk."""
    with tempfile.TemporaryDirectory(prefix="reasonix-") as elsewhere:
        try:
            _link(descriptor, staged := Path(elsewhere, "new"))
        except OSError:
            (staged := path.with_name(".~reasonix.tmp")).unlink(missing_ok=True)
            _link(descriptor, staged)
        try:
            staged.replace(path)
        finally:
            staged.unlink(missing_ok=True)


def _overwrite(path: Path, data: bytes, lock: Sequence[int]) -> None:
    import subprocess

    script = Path(__file__).with_name("overwrite.py")
    with uninterrupted():
        done = subprocess.run(
            [sys.executable, "-I", "-S", script, path, str(len(data))],
            input=data,
            capture_output=True,
            pass_fds=lock,
            start_new_session=True,
        )
    if done.returncode:
        raise OSError(0, done.stderr.decode(errors="replace").strip() or "the write was stopped")
