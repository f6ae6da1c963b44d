"""Formats external JSON schemas for the model, and nests its flattened arguments again."""

import json
from typing import Any

from reasonix_nb.events import Repaired
from reasonix_nb.llm.messages import Json
from reasonix_nb.llm.repair.flatten import flatten, nest
from reasonix_nb.tools.context import ToolContext

_NAME_MAP_KEYWORDS = ("properties", "patternProperties", "$defs", "definitions")
_LITERAL_KEYWORDS = ("default", "const", "enum", "examples")


def describe(name: str, description: str | None, schema: Json) -> str:
    shown = _without_titles(flatten(schema))
    if "$ref" not in json.dumps(shown.get("properties")) and "properties" in shown:
        shown.pop("$defs", None)
    text = json.dumps(shown, ensure_ascii=False, separators=(",", ":"))
    return f"{name}: {(description or '').strip()}".rstrip(": ") + f"\n{text}"


def nest_arguments(context: ToolContext, arguments: Json, schema: Json) -> Json:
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
        if key in _NAME_MAP_KEYWORDS and isinstance(value, dict):
            kept[key] = {name: _without_titles(each) for name, each in value.items()}
        elif key not in ("title", "$schema"):
            kept[key] = value if key in _LITERAL_KEYWORDS else _without_titles(value)
    return kept
