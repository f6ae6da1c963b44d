"""Learn which environment variables a run reads."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..inputs import ALL_VARIABLES, SITE_FOLDERS
from ..record import CHANNEL_VARIABLE

_MAPPING_MODULES = ("os", "collections.abc", "_collections_abc")
_LIBRARIES = (str(Path(os.__file__).parent), str(Path(__file__).parents[1]), "<frozen")


class VariableWatcher:
    """Every read through `os.environ` or `os.getenv` passes the two methods that it replaces."""

    def __init__(self, is_paused: Callable[[], bool]) -> None:
        self.reads_all = False
        self._is_paused = is_paused
        self._at_start = dict(os.environ)
        self._read: set[str] = set()

    def start(self) -> None:
        environ: Any = type(os.environ)
        get_item, iterate = environ.__getitem__, environ.__iter__

        def watched_item(mapping: Any, name: Any) -> Any:
            if isinstance(name, (str, bytes)) and not (self._is_paused() or _is_copying()):
                self._read.add(os.fsdecode(name))
            return get_item(mapping, name)

        def watched_iterate(mapping: Any) -> Any:
            if _is_the_users_call():
                self.reads_all = True
            return iterate(mapping)

        environ.__getitem__, environ.__iter__ = watched_item, watched_iterate

    def names(self) -> list[str]:
        """Without those that the run set, which running the notebook sets in the kernel too."""
        changed = {name for name, _ in os.environ.items() ^ self._at_start.items()}
        if self.reads_all:
            return ["=".join([ALL_VARIABLES, *sorted(changed)])]
        return sorted(self._read - changed - {CHANNEL_VARIABLE})


def _is_copying() -> bool:
    """Libraries copy all the variables to start a program, without looking at them."""
    caller = sys._getframe(2)
    is_mapping = caller.f_globals.get("__name__") in _MAPPING_MODULES
    return is_mapping and caller.f_code.co_name in ("copy", "__iter__")


def _is_the_users_call() -> bool:
    caller = sys._getframe(2)
    while caller.f_back and caller.f_globals.get("__name__") in _MAPPING_MODULES:
        caller = caller.f_back
    file = caller.f_code.co_filename
    return not file.startswith(_LIBRARIES) and set(SITE_FOLDERS).isdisjoint(Path(file).parts)
