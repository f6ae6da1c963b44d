"""Parse a call's arguments. Truncated ones are requested again, never completed by guessing."""

import json
from typing import Any

from reasonix_nb.errors import ReasonixError
from reasonix_nb.llm.messages import Json, ToolCall

_STOPPED_EARLY = ("length", "content_filter", "insufficient_system_resource")


def is_cut_off(call: ToolCall, finish_reason: str) -> bool:
    """Whether the reply was stopped before this call's arguments closed."""
    if finish_reason not in _STOPPED_EARLY:
        return False
    try:
        DECODER.decode(call.arguments)
    except (ValueError, RecursionError):
        return True
    return False


def parse_arguments(call: ToolCall) -> Json:
    try:
        value = DECODER.decode(call.arguments.strip() or "{}")
        if isinstance(value, str) and value.lstrip().startswith("{"):
            # Some gateways encode the object twice.
            value = DECODER.decode(value)
    except json.JSONDecodeError as error:
        near = error.doc[max(error.pos - 30, 0) : error.pos + 30]
        problem = f"are not complete, valid JSON ({error.msg}: near {near!r})"
    except (ValueError, RecursionError) as error:
        problem = f"cannot be read ({error})"
    else:
        if isinstance(value, dict):
            return value
        problem = "are not a JSON object"
    raise ReasonixError(
        f"The arguments of `{call.name}` {problem}. Nothing ran. Make the whole call again."
    )


def reject_conflicting_keys(pairs: list[tuple[str, Any]]) -> Json:
    """Build a JSON object, raising if one key has two different values."""
    members: Json = {}
    for key, value in pairs:
        if members.setdefault(key, value) is not value and members[key] != value:
            raise ValueError(f"`{key}` is given twice")
    return members


DECODER = json.JSONDecoder(object_pairs_hook=reject_conflicting_keys, strict=False)
"""Accepts a raw line break in a string, since its meaning is unambiguous."""
