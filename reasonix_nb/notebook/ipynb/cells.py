"""Between a Cell and its JSON in a notebook file."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from reasonix_nb.notebook.cells import Cell, Output
from reasonix_nb.notebook.ipynb.json_text import Style, lines, read_items

DEPTH = 2
"""A cell sits in a list in the notebook's object."""

_CELL_FIELDS = frozenset({"id", "cell_type", "source", "outputs", "execution_count"})
_JSON_MIME = re.compile(r"application/(?:.*\+)?json$")
_TEXT_MIME = re.compile(r"text/|application/javascript$|image/svg\+xml$")


def to_cell(stored: Any, cell_id: str) -> Cell:
    """Raises ValueError, with the rest of a sentence about the cell, if it is not one."""
    if not isinstance(stored, dict) or not isinstance(stored.get("cell_type"), str):
        raise ValueError("has no `cell_type`")
    source = _joined("", stored.get("source") or "")
    if not isinstance(source, str):
        raise ValueError("has a `source` that is not text")
    outputs = stored.get("outputs") or []
    if not isinstance(outputs, list) or not all(isinstance(out, dict) for out in outputs):
        raise ValueError("has `outputs` that are not a list of objects")
    count = stored.get("execution_count")
    extra = {key: value for key, value in stored.items() if key not in _CELL_FIELDS}
    if not extra.get("metadata"):
        extra.pop("metadata", None)
    return Cell(
        cell_id,
        stored["cell_type"],
        source,
        tuple(_with_text(out, _joined) for out in outputs),
        count if type(count) is int else None,
        extra,
    )


def _with_text(output: Output, convert: Callable[[str, Any], Any]) -> Output:
    output = dict(output)
    if "text" in output:
        output["text"] = convert("text/plain", output["text"])
    if isinstance(output.get("data"), dict):
        output["data"] = {mime: convert(mime, value) for mime, value in output["data"].items()}
    return output


def _joined(mime: str, value: Any) -> Any:
    if not isinstance(value, list) or _JSON_MIME.match(mime):
        return value
    try:
        return "".join(value)
    except TypeError:
        return value


def _split(mime: str, value: Any) -> Any:
    return lines(value) if isinstance(value, str) and _TEXT_MIME.match(mime) else value


def _results(cell: Cell, split_lines: bool) -> dict[str, Any]:
    if cell.kind != "code":
        return {}
    outputs = [_with_text(out, _split) if split_lines else out for out in cell.outputs]
    return {"execution_count": cell.count, "outputs": [dict(sorted(o.items())) for o in outputs]}


def serialize_new(
    cell: Cell, has_id: bool, order: Sequence[str], split_lines: bool, style: Style
) -> str:
    """A cell that is new to the file, with its keys in the `order` that the others have."""
    stored = {
        "metadata": {},
        **cell.extra,
        **({"id": cell.id} if has_id else {}),
        "cell_type": cell.kind,
        "source": lines(cell.source) if split_lines else cell.source,
        **_results(cell, split_lines),
    }
    keys = sorted(stored)
    if list(order) != sorted(order):
        keys.sort(key=lambda key: order.index(key) if key in order else len(order))
    return style.serialize({key: stored[key] for key in keys}, DEPTH)


def has_new_metadata(old: Cell, new: Cell) -> bool:
    """A cell that has no `metadata` key keeps what the file has."""
    return "metadata" in new.extra and new.extra["metadata"] != old.extra.get("metadata", {})


def reserialize(text: str, old: Cell, new: Cell, split_lines: bool, style: Style) -> str:
    """`text`, the JSON of `old`, with only the members that differ in `new` written again."""
    items, _ = read_items(text, 0)
    values = {item.key: text[item.value_start : item.end] for item in items}
    changes: dict[str, str | None] = {}
    if new.source != old.source:
        changes["source"] = style.reserialize_text(
            values.get("source", "[]"), new.source, DEPTH + 1
        )
    if has_new_metadata(old, new):
        changes["metadata"] = style.serialize(new.extra["metadata"], DEPTH + 1)
    if retyped := new.kind != old.kind:
        changes["cell_type"] = style.serialize(new.kind)
        dropped = ["attachments"] if new.kind == "code" else ["execution_count", "outputs"]
        changes |= dict.fromkeys(dropped)
    differs = {"execution_count": new.count != old.count, "outputs": new.outputs != old.outputs}
    for key, value in _results(new, split_lines).items():
        if retyped or differs[key]:
            changes[key] = style.serialize(value, DEPTH + 1)
    members = [
        item.whitespace + text[item.start : item.value_start] + serialized
        for item in items
        if (serialized := changes.get(item.key, values[item.key]))
    ]
    members += [
        f'{style.comma(DEPTH + 1)[1:]}"{key}"{style.colon}{serialized}'
        for key, serialized in changes.items()
        if serialized and key not in values
    ]
    return "{" + ",".join(members) + text[items[-1].end :]
