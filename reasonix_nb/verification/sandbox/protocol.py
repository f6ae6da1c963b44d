"""The interface of a sandbox."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from reasonix_nb.verification.record import Layout

CHANNEL_FILES = ("job", "events", "blobs", "record")


class Launch(Struct):
    command: list[str]
    """Goes in front of the interpreter."""
    environment: dict[str, str]
    layout: Layout
    is_contained: bool = False
    """Whether all of the run's processes end with the command, and the command with us."""


class Sandbox(Protocol):
    @property
    def name(self) -> str:
        """For `Report.protection`."""

    def launch(self, scratch: Path, heartbeat: Callable[[], None]) -> Launch:
        """Set up one run in `scratch`, which holds the channel's files."""
