"""The one tool behind which every other capability stands."""

from reasonix_nb.errors import ReasonixError
from reasonix_nb.llm.messages import Json
from reasonix_nb.tools.bench import Bench, Result


def use(bench: Bench, name: str, arguments: Json) -> Result:
    """Call a capability that a note names."""
    raise ReasonixError(f"There is no capability `{name}`.")


def notes(bench: Bench) -> list[str]:
    """What the model has not yet been told of capabilities, instructions and memory."""
    return []
