"""JSON schemas from elsewhere, as the model is shown them and as it answers them."""

import json
from typing import Any

from reasonix_nb.events import Repaired
from reasonix_nb.llm.messages import Json
from reasonix_nb.llm.repair.flatten import flatten, nest
from reasonix_nb.tools.context import ToolContext

_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")
_LITERAL = ("default", "const", "enum", "examples")


def described(name: str, description: str | None, schema: Json) -> str:
    shown = _without_titles(flatten(schema))
    if "$ref" not in json.dumps(shown.get("properties")) and "properties" in shown:
        shown.pop("$defs", None)
    text = json.dumps(shown, ensure_ascii=False, separators=(",", ":"))
    return f"{name}: {(description or '').strip()}".rstrip(": ") + f"\n{text}"


def nested(context: ToolContext, arguments: Json, schema: Json) -> Json:
    if (result := nest(arguments, schema)) != arguments:
        context.emit(Repaired("flatten", "Dotted arguments were nested again."))
    return result


def _without_titles(node: Any) -> Any:
    """Generated schemas repeat every name as a title, which only costs tokens."""
    if isinstance(node, list):
        return [_without_titles(each) for each in node]
    if not isinstance(node, dict):
        return node
    kept = {}
    for key, value in node.items():
        if key in _BY_NAME and isinstance(value, dict):
            kept[key] = {name: _without_titles(each) for name, each in value.items()}
        elif key not in ("title", "$schema"):
            kept[key] = value if key in _LITERAL else _without_titles(value)
    return kept
