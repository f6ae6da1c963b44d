"""A DeepSeek agent that runs inside the Jupyter kernel. Start with `%load_ext reasonix_nb`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reasonix_nb.api import Agent as Agent
    from reasonix_nb.api import lint as lint
    from reasonix_nb.api import verify as verify
    from reasonix_nb.errors import ReasonixError as ReasonixError
    from reasonix_nb.inkernel import current as current
    from reasonix_nb.tools.capabilities.functions import tool as tool

# Each name is imported when first used, so that loading the extension costs next to nothing.
_HOMES = {
    "Agent": "api",
    "ReasonixError": "errors",
    "current": "inkernel",
    "lint": "api",
    "tool": "tools.capabilities.functions",
    "verify": "api",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


def load_ipython_extension(shell: Any) -> None:
    import_module(f"{__name__}.magics").register(shell)
