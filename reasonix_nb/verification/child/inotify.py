"""Ask Linux which of the project's files were read, by compiled code and other programs too."""

from __future__ import annotations

import contextlib
import ctypes
import itertools
import os
import struct
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..inputs import BY_PRODUCTS, SITE_FOLDERS
from ..record import Layout

MAX_FOLDERS = 1000
"""Watches come from an allowance that the user's other programs share."""
MAX_ENTRIES = 20_000

_ACCESS, _MODIFY, _CLOSE_NOWRITE, _OPEN, _MOVED_TO, _CREATE = 0x1, 0x2, 0x10, 0x20, 0x80, 0x100
_IS_FOLDER = 0x40000000
_READ, _WRITE = _ACCESS | _CLOSE_NOWRITE, _MODIFY | _MOVED_TO | _CREATE
_EVENT = struct.Struct("iIII")
_LEFT_OUT = {*BY_PRODUCTS, *SITE_FOLDERS, ".git", ".hg", ".tox", "node_modules"}


class Accesses(NamedTuple):
    read: set[str]
    """The files that were read before anything wrote them."""
    written: set[str]
    listed: Counter[str]
    """How often each folder was opened."""


class Inotify:
    """Each run has its own overlay or copy, so the events are its own. Elsewhere it sees none."""

    def __init__(self, layout: Layout) -> None:
        self._descriptor = -1
        self._folders: dict[int, str] = {}
        if sys.platform == "linux":
            libc = ctypes.CDLL(None)
            self._descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
            for folder in list(itertools.islice(_project_folders(layout), MAX_FOLDERS)):
                mask = _READ | _WRITE | _OPEN
                watch = libc.inotify_add_watch(self._descriptor, os.fsencode(folder), mask)
                if watch >= 0:
                    self._folders.setdefault(watch, folder)

    def take(self) -> Accesses:
        """What has happened since the last call."""
        found = Accesses(set(), set(), Counter())
        opened: set[str] = set()
        for folder, name, mask in self._events():
            path = str(Path(folder, name))
            if mask & _IS_FOLDER:
                if mask & _OPEN and not name:
                    found.listed[folder] += 1
            elif mask & _WRITE:
                found.written.add(path)
            elif path not in found.written:
                (found.read if mask & _READ else opened).add(path)
        # Reading a file that is mapped into memory raises no event until it is closed.
        found.read.update(opened - found.written)
        return found

    def _events(self) -> Iterator[tuple[str, str, int]]:
        with contextlib.suppress(OSError):
            while data := os.read(self._descriptor, 2**16):
                end = 0
                while end < len(data):
                    watch, mask, _, size = _EVENT.unpack_from(data, end)
                    end += _EVENT.size + size
                    name = os.fsdecode(data[end - size : end].rstrip(b"\0"))
                    if watch in self._folders:
                        yield self._folders[watch], name, mask


def _project_folders(layout: Layout) -> Iterator[str]:
    """Those under the notebook's folder, nearest first, then the rest of its copy or repository."""
    folder = Path(layout.folder)
    tops = [layout.own(root) for root in layout.copied]
    tops += [str(above) for above in folder.parents if os.path.lexists(above / ".git")][:1]
    seen, entries = set(), 0
    for top in (str(folder), *tops):
        pending = [top]
        for path in pending:
            if (real := os.path.realpath(path)) not in seen:
                seen.add(real)
                yield path
                with contextlib.suppress(OSError), os.scandir(path) as listing:
                    inside = list(itertools.islice(listing, max(0, MAX_ENTRIES - entries)))
                    entries += len(inside)
                    pending += _subfolders(inside)


def _subfolders(entries: list[os.DirEntry[str]]) -> list[str]:
    if any(entry.name == "conda-meta" for entry in entries):
        return []
    kept = (entry for entry in entries if entry.name not in _LEFT_OUT)
    return [entry.path for entry in kept if entry.is_dir()]
