"""The difference between two prompts, segment by segment."""

from collections.abc import Iterator
from difflib import SequenceMatcher, unified_diff
from html import escape
from itertools import groupby, islice

from reasonix_nb.cache_model.breaks import find_break, shared_length
from reasonix_nb.cache_model.encoder import END
from reasonix_nb.cache_model.segments import Segment, segments
from reasonix_nb.cache_model.template import spelled
from reasonix_nb.lab.analysis.pictures import Picture, framed
from reasonix_nb.llm.messages import Json

_MOST_LINES = 80
_MOST_COMPARED = 2000
_FEW = 4
_LINE = 90
_TINTS = {"-": "rgba(230,70,60,.18)", "+": "rgba(50,170,80,.18)"}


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
    lines = list(islice(_lines(old[:-1], new[:-1]), _MOST_LINES + 1))
    if len(lines) > _MOST_LINES:
        lines[-1] = "… and more; prefix() has every segment's text"
    tinted = "\n".join(
        f'<span style="background-color:{_TINTS[line[0]]}">{escape(line)}</span>'
        if line[0] in _TINTS
        else escape(line)
        for line in lines
    )
    return Picture(
        "\n".join([title, *lines]),
        framed(f'<b>{escape(title)}</b><pre style="margin:4px 0;font-size:12px">{tinted}</pre>'),
    )


def _lines(old: list[Segment], new: list[Segment]) -> Iterator[str]:
    matcher = SequenceMatcher(None, [part.text for part in old], [part.text for part in new])
    for action, i, i_end, j, j_end in matcher.get_opcodes():
        gone, come = old[i:i_end], new[j:j_end]
        if action == "equal":
            yield f"  same     {come[0].name}" + f" to {come[-1].name}" * (len(come) > 1)
            continue
        while gone and come and gone[0].role == come[0].role:
            yield f"  changed  {come[0].name}"
            changed = _changed(spelled(gone.pop(0).text), spelled(come.pop(0).text))
            for sign, lines in groupby(changed, key=lambda line: line[0]):
                yield from _few(sign, list(lines))
        for sign, word, parts in (("-", "dropped", gone), ("+", "added", come)):
            yield from _few(sign, [f"{sign} {word:<8} {_summary(part)}" for part in parts])


def _summary(part: Segment) -> str:
    start = " ".join(spelled(part.text[:_LINE].removesuffix(END)).split())
    return f"{part.name} {part.role}: {_clipped(start, 0, 60)}"


def _few(sign: str, lines: list[str]) -> list[str]:
    if len(lines) <= _FEW + 1:
        return lines
    return [*lines[:_FEW], f"{sign}          … and {len(lines) - _FEW} more"]


def _changed(before: str, after: str) -> Iterator[str]:
    old, new = before.split("\n"), after.split("\n")
    start = shared_length(old, new)
    old, new = old[start : start + _MOST_COMPARED], new[start : start + _MOST_COMPARED]
    # A tool's schema is one long line, so show it from just before the change.
    skip = max(shared_length("".join(old[:1]), "".join(new[:1])) - _LINE // 2, 0)
    for line in islice(unified_diff(old, new, n=0, lineterm=""), 2, None):
        if not line.startswith("@@"):
            first = line[1:] in (*old[:1], *new[:1])
            yield f"{line[0]}          {_clipped(line[1:], skip * first, _LINE)}"


def _clipped(text: str, start: int, length: int) -> str:
    return "…" * bool(start) + text[start : start + length] + "…" * (len(text) > start + length)
