"""What the two ways of protecting files have in common."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from reasonix_nb.verification.record import Place

CHANNEL_FILES = ("job", "events", "blobs", "record")


class Launch(Struct):
    command: list[str]
    """Goes in front of the interpreter."""
    environment: dict[str, str]
    place: Place


class Sandbox(Protocol):
    @property
    def name(self) -> str:
        """The protection, in the words of the verdict."""

    def launch(self, scratch: Path, tick: Callable[[], None]) -> Launch:
        """Set up one run in `scratch`, which holds the channel's files."""
