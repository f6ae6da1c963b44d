"""Tell the user's code from the interpreter's, installed packages' and our own."""

from __future__ import annotations

import functools
import os
from pathlib import Path

from ..inputs import SITE_FOLDERS

_NOT_USERS = (str(Path(os.__file__).parent), str(Path(__file__).parents[1]), "<frozen ")


@functools.cache
def is_users_file(name: str) -> bool:
    return not name.startswith(_NOT_USERS) and not set(SITE_FOLDERS).intersection(Path(name).parts)
