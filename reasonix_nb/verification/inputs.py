"""Stamps of what a run read, to tell later whether it would read the same again.

A key is a kind of access (`file`, `list` or `modules`), a colon and a path.
"""

import hashlib
import os
import stat
from collections.abc import Collection, Mapping
from pathlib import Path

SITE_FOLDERS = ("site-packages", "dist-packages")
BY_PRODUCTS = ("__pycache__", ".ipynb_checkpoints", ".virtual_documents")
"""What importing a module or opening a notebook leaves in a folder."""
FOLDER, ABSENT, CHANGED = "folder", "absent", "changed during the check"

# The temporary files through which Jupyter and we save a notebook.
_SAVING = (".~", ".reasonix")

# Bound now, because a side replaces os.stat to learn what the notebook looks at.
_stat = os.stat
_SECOND = 10**9


def stamp(kind: str, path: str) -> str:
    try:
        if kind == "file":
            status = _stat(path)
            is_folder = stat.S_ISDIR(status.st_mode)
            return FOLDER if is_folder else f"{status.st_size} {status.st_mtime_ns}"
        names = sorted(os.listdir(path))  # noqa: PTH208
    except (OSError, ValueError):
        return ABSENT
    if kind == "modules":
        names = [name for name in names if _importable(name)]
    return _digest(names)


def _digest(names: list[str]) -> str:
    return hashlib.sha256(repr(names).encode()).hexdigest()


def _importable(name: str) -> bool:
    return name.endswith((".py", ".so", ".pyd", ".dist-info")) or (
        name.isidentifier() and name != "__pycache__"
    )


def unchanged(inputs: Mapping[str, str], since_ns: int) -> bool:
    for key, seen in inputs.items():
        kind, _, path = key.partition(":")
        if stamp(kind, path) != seen:
            return False
        if kind == "file" and seen not in (FOLDER, ABSENT) and _touched(path, since_ns):
            return False
    return True


def report_stamp(kind: str, path: str, ignored: Collection[str] = ()) -> str:
    """For `still_hold`. A listing's stamp carries the names that it ignores, after slashes."""
    try:
        if kind == "file":
            seen = stamp(kind, path)
            # Unlike `stamp`, it never has to match a sandbox's copy, so it can hold the ctime.
            return seen if seen in (FOLDER, ABSENT) else f"{seen} {_stat(path).st_ctime_ns}"
        names = set(os.listdir(path)).difference(ignored, BY_PRODUCTS)  # noqa: PTH208
    except (OSError, ValueError):
        return ABSENT
    kept = sorted(name for name in names if not name.startswith(_SAVING))
    return "/".join([_digest(kept), *sorted(ignored)])


def still_hold(inputs: Mapping[str, str]) -> bool:
    """Whether the files that a report lists are as they were when it was made."""
    for key, seen in inputs.items():
        kind, _, path = key.partition(":")
        if report_stamp(kind, path, seen.split("/")[1:]) != seen:
            return False
    return True


def changed_since(kind: str, path: str, seen: set[str], since_ns: int) -> bool:
    """Whether something other than the runs, which saw these stamps, has changed the path."""
    now = stamp(kind, path)
    is_file = kind == "file" and now not in (FOLDER, ABSENT)
    if not is_file and seen <= {now}:
        return False
    # A run's own writes alter what it sees too, but leave no mark on the real folder.
    existing = (each for each in (Path(path), *Path(path).parents) if os.path.lexists(each))
    return _touched(str(next(existing, path)), since_ns)


def _touched(path: str, since_ns: int) -> bool:
    """Catches a file that was replaced by one of the same size and date."""
    try:
        changed = _stat(path).st_ctime_ns
    except OSError:
        return True
    coarse_clock = changed % _SECOND == 0
    return changed + 2 * _SECOND * coarse_clock >= since_ns
