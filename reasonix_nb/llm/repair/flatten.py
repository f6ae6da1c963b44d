"""Show a wide or deep argument schema with dotted keys, and nest the arguments again."""

import copy
from collections import deque
from typing import Any, NamedTuple

from reasonix_nb.llm.messages import Json

MAX_LEAVES = 10
MAX_LEVELS = 2

_MAX_KEYS = 500
"""Shared definitions can multiply without bound; past this, objects stay nested."""
_COMPLEX_KEYWORDS = ("anyOf", "oneOf", "allOf", "patternProperties", "if", "enum", "const")


class _Field(NamedTuple):
    path: tuple[str, ...]
    schema: Any
    required: bool
    ancestors: tuple[Json, ...]
    """The object schemas that contain it, outermost first."""


def flatten(schema: Json) -> Json:
    leaves, _ = _fields(schema)
    levels = max((len(leaf.path) for leaf in leaves.values()), default=0)
    if levels < 2 or (len(leaves) <= MAX_LEAVES and levels <= MAX_LEVELS):
        return schema
    flat = {key: value for key, value in schema.items() if key not in ("$ref", *_COMPLEX_KEYWORDS)}
    return flat | {
        "type": "object",
        "properties": {key: _leaf_schema(leaf) for key, leaf in leaves.items()},
        "required": [key for key, leaf in leaves.items() if leaf.required],
    }


def nest(arguments: Json, schema: Json) -> Json:
    """Nest `arguments` to match the original `schema`. Unknown keys are kept."""
    leaves, expanded = _fields(schema)
    paths = {key: field.path for key, field in (expanded | leaves).items()}
    nested: Json = {}
    for key in sorted(arguments, key=lambda key: len(paths.get(key, ()))):
        *parents, name = paths.get(key, (key,))
        parent = _ensure_parent(nested, parents)
        if parent is None:
            nested[key] = arguments[key]
        else:
            parent[name] = copy.deepcopy(arguments[key])
    if flatten(schema) is not schema:
        # The model cannot name a required object whose members are all optional.
        for field in expanded.values():
            if field.required:
                _ensure_parent(nested, list(field.path))
    return nested


def _ensure_parent(nested: Any, parents: list[str]) -> Json | None:
    for name in parents:
        nested = nested.setdefault(name, {})
        if not isinstance(nested, dict):
            return None
    return nested  # type: ignore[no-any-return]


def _fields(root: Json) -> tuple[dict[str, _Field], dict[str, _Field]]:
    """The leaves, and the objects that were expanded to reach them, by dotted key."""
    leaves = _members(_Field((), root, True, ()), root)
    expanded: dict[str, _Field] = {}
    pending = deque(leaves)
    while pending and len(leaves) + len(expanded) < _MAX_KEYS:
        key = pending.popleft()
        members = _members(leaves[key], root)
        if members and not any(name in leaves or name in expanded for name in members):
            expanded[key] = leaves.pop(key)
            leaves |= members
            pending += members
    return leaves, expanded


def _members(field: _Field, root: Json) -> dict[str, _Field]:
    node = _resolve(field.schema, root)
    if not isinstance(node, dict) or not isinstance(node.get("properties"), dict):
        return {}
    is_open = isinstance(node.get("additionalProperties"), dict)
    is_cycle = any(node is outer for outer in field.ancestors)
    if is_open or is_cycle or any(key in node for key in _COMPLEX_KEYWORDS):
        return {}
    listed = node["required"] if isinstance(node.get("required"), list) else []
    members = {}
    for name, schema in node["properties"].items():
        marked = isinstance(schema, dict) and schema.get("required") is True
        required = field.required and (marked or name in listed)
        path = (*field.path, name)
        members[".".join(path)] = _Field(path, schema, required, (*field.ancestors, node))
    return members


def _resolve(node: Any, root: Json) -> Any:
    """Follow local references, and unwrap a union of one schema and null."""
    for _ in range(20):
        if not isinstance(node, dict) or "properties" in node:
            break
        reference = node.get("$ref")
        choices = node.get("anyOf") or node.get("oneOf") or node.get("allOf")
        if isinstance(reference, str) and reference.startswith("#"):
            node = root
            for step in reference.split("/")[1:]:
                name = step.replace("~1", "/").replace("~0", "~")
                node = node.get(name) if isinstance(node, dict) else None
        elif isinstance(choices, list):
            non_null = [choice for choice in choices if choice != {"type": "null"}]
            node = non_null[0] if len(non_null) == 1 else None
        else:
            break
    return node


def _leaf_schema(leaf: _Field) -> Any:
    if not isinstance(leaf.schema, dict):
        return leaf.schema
    schema = dict(leaf.schema)
    if isinstance(schema.get("required"), bool):
        del schema["required"]
    if leaf.ancestors[1:] and "description" in leaf.ancestors[-1]:
        schema.setdefault("description", leaf.ancestors[-1]["description"])
    return schema
