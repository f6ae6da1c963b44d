"""A magic's line and body, parsed."""

from msgspec import Struct


class Request(Struct):
    command: str = ""
    """Empty for a prompt."""
    arguments: tuple[str, ...] = ()
    prompt: str = ""
    mode: str = ""
    flags: frozenset[str] = frozenset()
    to: str = ""
