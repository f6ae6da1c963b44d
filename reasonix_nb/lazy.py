"""Lets a package import each of its public names only when that name is first used."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def exports(homes: dict[str, str]) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A module's `__getattr__` and `__dir__`. `homes` gives each name's module."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"There is no `{name}` here. There are: {', '.join(homes)}.")
        return getattr(import_module(f"reasonix_nb.{homes[name]}"), name)

    return find, lambda: list(homes)
