"""Checks that an optional dependency is installed."""

from importlib.util import find_spec

from reasonix_nb.errors import ReasonixError

_LIBRARIES = {"mcp": "mcp", "search": "fastembed", "web": "trafilatura"}


def require(extra: str, purpose: str) -> None:
    if not find_spec(_LIBRARIES[extra]):
        raise ReasonixError(f'{purpose} needs an extra: %pip install "reasonix-nb[{extra}]"')
