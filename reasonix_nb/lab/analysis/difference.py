"""The difference between two prompts, segment by segment."""

from collections.abc import Iterator
from difflib import SequenceMatcher, unified_diff
from html import escape
from itertools import groupby, islice

from reasonix_nb.cache_model.breaks import common_prefix_length, find_break
from reasonix_nb.cache_model.encoder import END
from reasonix_nb.cache_model.segments import Segment, segments
from reasonix_nb.cache_model.template import expand_markers
from reasonix_nb.lab.analysis.pictures import Picture, framed
from reasonix_nb.llm.messages import Json

_MAX_LINES = 80
_MAX_COMPARED_LINES = 2000
_LINES_PER_GROUP = 4
_LINE_WIDTH = 90
_COLOURS = {"-": "rgba(230,70,60,.18)", "+": "rgba(50,170,80,.18)"}


def difference(first: int, old_body: Json, second: int, new_body: Json) -> Picture:
    old, new = segments(old_body), segments(new_body)
    if found := find_break(old_body, old, new_body, new):
        where = (
            f", at character {found.offset}" if found.place else f": {found.before} → {found.after}"
        )
        title = f"Request {second} does not extend request {first}: {found.phrase}{where}."
    elif len(old) == len(new):
        title = f"Requests {first} and {second} have the same prompt."
    else:
        title = f"Request {second} extends request {first}."
    lines = list(islice(_segment_diff(old[:-1], new[:-1]), _MAX_LINES + 1))
    if len(lines) > _MAX_LINES:
        lines[-1] = "… and more; prefix() has every segment's text"
    coloured = "\n".join(
        f'<span style="background-color:{_COLOURS[line[0]]}">{escape(line)}</span>'
        if line[0] in _COLOURS
        else escape(line)
        for line in lines
    )
    return Picture(
        "\n".join([title, *lines]),
        framed(f'<b>{escape(title)}</b><pre style="margin:4px 0;font-size:12px">{coloured}</pre>'),
    )


def _segment_diff(old: list[Segment], new: list[Segment]) -> Iterator[str]:
    matcher = SequenceMatcher(None, [part.text for part in old], [part.text for part in new])
    for action, i, i_end, j, j_end in matcher.get_opcodes():
        removed, added = old[i:i_end], new[j:j_end]
        if action == "equal":
            last = f" to {added[-1].name}" if len(added) > 1 else ""
            yield f"  same     {added[0].name}{last}"
            continue
        while removed and added and removed[0].role == added[0].role:
            yield f"  changed  {added[0].name}"
            changed = _line_diff(
                expand_markers(removed.pop(0).text), expand_markers(added.pop(0).text)
            )
            for sign, lines in groupby(changed, key=lambda line: line[0]):
                yield from _abbreviate(sign, list(lines))
        for sign, word, parts in (("-", "dropped", removed), ("+", "added", added)):
            yield from _abbreviate(sign, [f"{sign} {word:<8} {_summary(part)}" for part in parts])


def _summary(part: Segment) -> str:
    start = " ".join(expand_markers(part.text[:_LINE_WIDTH].removesuffix(END)).split())
    return f"{part.name} {part.role}: {_clip(start, 0, 60)}"


def _abbreviate(sign: str, lines: list[str]) -> list[str]:
    if len(lines) <= _LINES_PER_GROUP + 1:
        return lines
    return [
        *lines[:_LINES_PER_GROUP],
        f"{sign}          … and {len(lines) - _LINES_PER_GROUP} more",
    ]


def _line_diff(before: str, after: str) -> Iterator[str]:
    old, new = before.split("\n"), after.split("\n")
    start = common_prefix_length(old, new)
    old, new = old[start : start + _MAX_COMPARED_LINES], new[start : start + _MAX_COMPARED_LINES]
    # A tool's schema is one long line, so show it from just before the change.
    skip = max(common_prefix_length("".join(old[:1]), "".join(new[:1])) - _LINE_WIDTH // 2, 0)
    for line in islice(unified_diff(old, new, n=0, lineterm=""), 2, None):
        if not line.startswith("@@"):
            is_first = line[1:] in (*old[:1], *new[:1])
            yield f"{line[0]}          {_clip(line[1:], skip if is_first else 0, _LINE_WIDTH)}"


def _clip(text: str, start: int, length: int) -> str:
    prefix = "…" if start else ""
    suffix = "…" if len(text) > start + length else ""
    return prefix + text[start : start + length] + suffix
