"""Tells which front end made the current request, without asking it anything."""

import os
import sys
from pathlib import Path
from typing import Any, Literal, NamedTuple

from reasonix_nb.hosts import ipykernel_quirks as quirks
from reasonix_nb.hosts.bridge import PROTOCOL, stamp
from reasonix_nb.hosts.live import path_of

Kind = Literal["lab", "lab without the extension", "vscode", "colab", "client", "terminal"]


class FrontEnd(NamedTuple):
    kind: Kind
    path: Path | None
    can_ask: bool
    cell_id: str = ""
    twin: str = ""
    """Where ids are not saved, which of the cells with this same text it is."""


def detect(shell: Any) -> FrontEnd:
    if not (kernel := getattr(shell, "kernel", None)):
        return FrontEnd("terminal", None, sys.stdin is not None and sys.stdin.isatty())
    can_ask = quirks.allows_input(kernel)
    metadata = quirks.request(kernel).get("metadata", {})
    cell_id = str(metadata.get("cellId") or "")
    if (found := stamp(kernel)).get("protocol") == PROTOCOL:
        return FrontEnd("lab", path_of(found), can_ask, cell_id, str(found.get("twin", "")))
    if "google.colab" in sys.modules:
        return FrontEnd("colab", None, can_ask, str(metadata.get("colab", {}).get("cell_id", "")))
    if isinstance(name := shell.user_ns.get("__vsc_ipynb_file__"), str):
        # VS Code's cell ids are URIs that are numbered afresh each time the notebook is opened.
        return FrontEnd("vscode", Path(name).resolve(), can_ask, cell_id)
    if (name := os.environ.get("JPY_SESSION_NAME", "")).endswith(".ipynb"):
        return FrontEnd("lab without the extension", Path(name).resolve(), can_ask, cell_id)
    return FrontEnd("client", None, can_ask, cell_id)
