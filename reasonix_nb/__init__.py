"""A DeepSeek agent that runs inside the Jupyter kernel. Start with `%load_ext reasonix_nb`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from reasonix_nb import lazy

if TYPE_CHECKING:
    from reasonix_nb.agent.agent import Agent as Agent
    from reasonix_nb.batch import run_many as run_many
    from reasonix_nb.checks import lint as lint
    from reasonix_nb.checks import verify as verify
    from reasonix_nb.errors import ReasonixError as ReasonixError
    from reasonix_nb.gate import Nobody as Nobody
    from reasonix_nb.jupyter.registry import current as current
    from reasonix_nb.tools.capabilities.functions import tool as tool

# Each name is imported when first used, so that loading the extension costs next to nothing.
_MODULES = {
    "Agent": "agent.agent",
    "Nobody": "gate",
    "ReasonixError": "errors",
    "current": "jupyter.registry",
    "lint": "checks",
    "run_many": "batch",
    "tool": "tools.capabilities.functions",
    "verify": "checks",
}
__all__ = list(_MODULES)
__getattr__, __dir__ = lazy.exports(_MODULES)


def load_ipython_extension(shell: Any) -> None:
    import_module(f"{__name__}.magics").register(shell)
