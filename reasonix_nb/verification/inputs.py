"""Stamps of what a run read, to tell later whether it would read the same again.

A key is a kind of access (`file`, `list` or `modules`), a colon and a path. A report also has keys
of the kind `variable`, with the name of an environment variable.
"""

import contextlib
import hashlib
import os
import stat
from collections.abc import Collection, Mapping
from pathlib import Path

SITE_FOLDERS = ("site-packages", "dist-packages")
BY_PRODUCTS = ("__pycache__", ".ipynb_checkpoints", ".virtual_documents")
"""What importing a module or opening a notebook leaves in a folder."""
FOLDER, ABSENT, CHANGED = "folder", "absent", "changed during the check"
ALL_VARIABLES = "*"
"""In place of a name. The names of any exceptions follow it, after `=`."""
SHELL_STATE = ("_", "OLDPWD", "PWD", "SHLVL")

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
    checked: set[str] = set()
    for key, seen in inputs.items():
        kind, _, path = key.partition(":")
        if seen and stamp(kind, path) != seen:
            return False
        if _is_file(kind, seen) and _touched(path, since_ns):
            return False
        if seen != ABSENT and _relinked(path, since_ns, checked):
            return False
    return True


def identities(inputs: Mapping[str, str]) -> bytes:
    """A digest of which files the paths lead to, which a link or a renamed folder can change."""
    found = [_identity(key[5:]) for key, seen in inputs.items() if _is_file(key[:4], seen)]
    return hashlib.sha256(repr(found).encode()).digest()


def _is_file(kind: str, seen: str) -> bool:
    return kind == "file" and seen not in (FOLDER, ABSENT)


def _identity(path: str) -> str:
    try:
        status = _stat(path)
    except (OSError, ValueError):
        return ABSENT
    return f"{status.st_ctime_ns} {status.st_ino}"


def report_stamp(kind: str, path: str, ignored: Collection[str] = ()) -> str:
    """For `still_hold`. A listing's stamp carries the names that it ignores, after slashes."""
    if kind == "variable":
        return _variable_stamp(*path.split("="))
    try:
        if kind == "file":
            seen = stamp(kind, path)
            # Unlike `stamp`, it never has to match a sandbox's copy, so it can hold the inode.
            return f"{seen} {_identity(path)}" if _is_file(kind, seen) else seen
        names = set(os.listdir(path)).difference(ignored, BY_PRODUCTS)  # noqa: PTH208
    except (OSError, ValueError):
        return ABSENT
    kept = sorted(name for name in names if not name.startswith(_SAVING))
    return "/".join([_digest(kept), *sorted(ignored)])


def _variable_stamp(name: str, *exceptions: str) -> str:
    names = set(os.environ) if name == ALL_VARIABLES else {name}
    kept = sorted(names.difference(exceptions, SHELL_STATE))
    return _digest([repr((each, os.environ.get(each))) for each in kept])


def still_hold(inputs: Mapping[str, str]) -> bool:
    """Whether the files and variables that a report lists are as they were when it was made."""
    for key, seen in inputs.items():
        kind, _, path = key.partition(":")
        if report_stamp(kind, path, seen.split("/")[1:]) != seen:
            return False
    return True


def changed_since(kind: str, path: str, seen: set[str], since_ns: int) -> bool:
    """Whether something other than the runs, which saw these stamps, has changed the path."""
    now = stamp(kind, path)
    if _relinked(path, since_ns, set()):
        return True
    if not _is_file(kind, now) and seen <= {now}:
        return False
    # A run's own writes alter what it sees too, but leave no mark on the real folder.
    existing = (each for each in (Path(path), *Path(path).parents) if os.path.lexists(each))
    return _touched(str(next(existing, path)), since_ns)


def _touched(path: str, since_ns: int) -> bool:
    """Catches a file that was replaced by one of the same size and date."""
    try:
        return _is_newer(_stat(path), since_ns)
    except OSError:
        return True


def _relinked(path: str, since_ns: int, checked: set[str]) -> bool:
    """Whether a link on the way to the path is newer. A link cannot be changed, only replaced."""
    if path in checked:
        return False
    checked.add(path)
    parent = os.path.dirname(path)  # noqa: PTH120
    with contextlib.suppress(OSError, ValueError):
        if stat.S_ISLNK((status := os.lstat(path)).st_mode):
            target = str(Path(parent, Path(path).readlink()))
            if _is_newer(status, since_ns) or _relinked(target, since_ns, checked):
                return True
    return _relinked(parent, since_ns, checked)


def _is_newer(status: os.stat_result, since_ns: int) -> bool:
    changed = status.st_ctime_ns
    coarse_clock = changed % _SECOND == 0
    return changed + 2 * _SECOND * coarse_clock >= since_ns
