"""A report as HTML that needs no script, style sheet or trust."""

import base64
from collections.abc import Iterable
from html import escape

from reasonix_nb.verification.report import Difference, Report, counted

_TINTS = {"same": "46,160,67", "changed": "218,54,51", "unchecked": "210,153,34"}
_CELL = "text-align:left;padding:3px 10px;vertical-align:top;overflow-wrap:anywhere"
_CODE = "font-family:monospace;white-space:pre-wrap"
_HEADINGS = ("Cell", "Variable", "Column", "First row", "Before", "After", "")
_MAX_ROWS = 50


def page(report: Report) -> str:
    tint = _TINTS[report.verdict]
    parts = [
        f'<div style="padding:6px 10px;border-left:4px solid rgba({tint},1);'
        f'background-color:rgba({tint},0.12)"><b>{report.verdict.capitalize()}</b>: '
        f"{escape(report.reason)}"
        f'<div style="opacity:0.75">Protection: {escape(report.protection)}</div></div>',
        *(f'<div style="margin-top:6px">{escape(line)}</div>' for line in report.stops()),
        _causes(report.causes),
        *map(_figures, report.differences),
    ]
    for title, items in report.remarks():
        entries = "".join(f"<li>{escape(item)}</li>" for item in items[:_MAX_ROWS])
        parts.append(
            f'<div style="margin-top:8px"><b>{title}</b><ul style="margin:2px 0">{entries}</ul>'
            f"{_more(len(items))}</div>"
        )
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _more(total: int) -> str:
    return f"<div>and {total - _MAX_ROWS} more</div>" if total > _MAX_ROWS else ""


def _causes(causes: list[tuple[Difference, list[Difference]]]) -> str:
    if not causes:
        return ""
    rows = []
    for cause, consequences in causes[:_MAX_ROWS]:
        rows.append(_row(cause))
        if consequences:
            inner = _table(map(_row, consequences[:_MAX_ROWS])) + _more(len(consequences))
            title = f"{counted(len(consequences), 'difference')} in this value or computed from it"
            rows.append(
                f'<tr><td></td><td colspan="{len(_HEADINGS) - 1}" style="{_CELL}"><details>'
                f'<summary style="cursor:pointer">{title}</summary>{inner}</details></td></tr>'
            )
    return _table(rows) + _more(len(causes))


def _table(rows: Iterable[str]) -> str:
    head = "".join(f'<th style="{_CELL};white-space:nowrap">{name}</th>' for name in _HEADINGS)
    return (
        '<table style="margin:8px 0;border-collapse:collapse;table-layout:auto">'
        f"<thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
    )


def _row(difference: Difference) -> str:
    cell = difference.cell.name().removeprefix("cell ") if difference.cell else ""
    row = "" if difference.row is None else str(difference.row)
    values = (difference.variable, difference.column, row, difference.before, difference.after)
    code = "".join(f'<td style="{_CELL};{_CODE}">{escape(value)}</td>' for value in values)
    return (
        f'<tr><td style="{_CELL}">{cell}</td>{code}'
        f'<td style="{_CELL}">{escape(difference.remarks)}</td></tr>'
    )


def _figures(difference: Difference) -> str:
    if not difference.images:
        return ""
    title = difference.variable + (f", {difference.cell.name()}" if difference.cell else "")
    panes = []
    for side, image in zip(("Before", "After"), difference.images, strict=True):
        caption = escape(f"{side}: {title}")
        source = "data:image/png;base64," + base64.b64encode(image).decode()
        picture = f'<img src="{source}" alt="{caption}" style="max-width:100%">'
        panes.append(
            '<div style="display:inline-block;width:48%;margin-right:1%;vertical-align:top">'
            f"<div>{caption}</div>{picture if image else '(none)'}</div>"
        )
    return f'<div style="margin-top:8px">{"".join(panes)}</div>'
