"""Owner-only files and folders under the home folder."""

import os
import tempfile
from pathlib import Path


def private_folder(path: Path) -> Path:
    """Create `path`, and any missing parents, for the owner alone."""
    if not path.is_dir():
        private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def write_private(path: Path, data: bytes) -> None:
    folder = private_folder(path.parent)
    descriptor, name = tempfile.mkstemp(dir=folder, prefix=".reasonix-", suffix=".tmp")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
