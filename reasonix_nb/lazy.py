"""Lets a package import each of its public names only when that name is first used."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def exports(modules: dict[str, str]) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A module's `__getattr__` and `__dir__`. `modules` gives each name's module."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"There is no `{name}` here. There are: {', '.join(modules)}.")
        return getattr(import_module(f"reasonix_nb.{modules[name]}"), name)

    return find, lambda: list(modules)
