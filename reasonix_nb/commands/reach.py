"""The commands that manage what stands behind `use`."""

from collections.abc import Callable

COMMANDS: dict[str, tuple[str, Callable[..., object]]] = {}
"""By name: what may follow it, and a function of the agent and that pattern's groups."""
