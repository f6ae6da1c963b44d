"""Stamps of what a run read, to tell later whether it would read the same again.

A key is a way of looking (`file`, `list` or `modules`), a colon and a path.
"""

import hashlib
import os
import stat
from collections.abc import Mapping

SITE_FOLDERS = ("site-packages", "dist-packages")

# Bound now, because a side replaces os.stat to learn what the notebook looks at.
_stat = os.stat
_SECOND = 10**9


def stamp(way: str, path: str) -> str:
    try:
        if way == "file":
            status = _stat(path)
            is_folder = stat.S_ISDIR(status.st_mode)
            return "folder" if is_folder else f"{status.st_size} {status.st_mtime_ns}"
        names = sorted(os.listdir(path))  # noqa: PTH208
    except (OSError, ValueError):
        return "absent"
    if way == "modules":
        names = [name for name in names if _importable(name)]
    return hashlib.sha256(repr(names).encode()).hexdigest()


def _importable(name: str) -> bool:
    return name.endswith((".py", ".so", ".pyd", ".dist-info")) or (
        name.isidentifier() and name != "__pycache__"
    )


def unchanged(inputs: Mapping[str, str], since_ns: int) -> bool:
    for key, seen in inputs.items():
        way, _, path = key.partition(":")
        if stamp(way, path) != seen:
            return False
        if way == "file" and seen not in ("folder", "absent") and _touched(path, since_ns):
            return False
    return True


def still_hold(inputs: Mapping[str, str]) -> bool:
    """Whether the files that a report lists are as they were when it was made."""
    return all(stamp(*key.split(":", 1)) == seen for key, seen in inputs.items())


def _touched(path: str, since_ns: int) -> bool:
    """Catches a file that was replaced by one of the same size and date."""
    try:
        changed = _stat(path).st_ctime_ns
    except OSError:
        return True
    coarse_clock = changed % _SECOND == 0
    return changed + 2 * _SECOND * coarse_clock >= since_ns
