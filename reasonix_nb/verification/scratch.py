"""The folders that runs work in."""

import contextlib
import os
import shutil
import time
from pathlib import Path

from reasonix_nb.storage import private_folder

_ABANDONED_SECONDS = 2 * 24 * 3600


def scratch_folder(cache: Path) -> Path:
    """Also clears away what killed processes left there."""
    folder = private_folder(cache / "scratch")
    for old in folder.iterdir():
        with contextlib.suppress(OSError):
            if time.time() - old.stat().st_mtime > _ABANDONED_SECONDS:
                remove(old)
    return folder


def remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    # An overlay leaves a folder that nobody may enter, and a copy can hold read-only files.
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in (*folders, *files)):
            with contextlib.suppress(OSError):
                if not path.is_symlink() and (path.is_dir() or os.name == "nt"):
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
