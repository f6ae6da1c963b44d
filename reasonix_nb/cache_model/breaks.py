"""Where one request stops extending another, and why. Needs no tokenizer."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import islice

from msgspec import Struct

from reasonix_nb.cache_model.cache import model_of
from reasonix_nb.cache_model.encoder import THINK, THOUGHT
from reasonix_nb.cache_model.segments import Segment, effort_of, tools_of
from reasonix_nb.cache_model.template import parse_arguments, spelled
from reasonix_nb.llm.messages import Json

_CONTEXT = 40
_REALIGNMENTS = 16
_NEED_NO_PLACE = ("changed tool", "tool order", "response format", "new conversation")
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_DAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? +)?"
_VOLATILE = {
    "timestamp": re.compile(
        rf"{_DAY}(?:\d{{4}}[-/年]\d\d?[-/月]\d\d?|\d\d?[/.]\d\d?[/.]\d{{4}}"
        rf"|{_MONTH} +\d\d?\b(?:,? \d{{4}})?|\d\d? {_MONTH} \d{{4}})"
        r"|\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M| \d{4}\b)?|\b1[5-9]\d{8}(?:\d{3}|\.\d+)?\b"
    ),
    "random id": re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{12,}", re.I),
}


class Break(Struct, frozen=True):
    cause: str
    segment: str
    """Named as in the later request; a dropped message, as in the earlier one."""
    place: int = 0
    """How many segments the two requests share."""
    offset: int = 0
    """Characters into the segment's text."""
    before: str = ""
    after: str = ""

    @property
    def phrase(self) -> str:
        is_placed = self.place and self.cause not in _NEED_NO_PLACE
        return f"{self.cause} in {self.segment}" if is_placed else self.cause


def find_break(
    old_body: Json, old: Sequence[Segment], new_body: Json, new: Sequence[Segment]
) -> Break | None:
    """None when the new request only adds to the old one. `old` and `new` are their segments."""
    for cause, field, read in (
        ("model switch", "model", model_of),
        ("user switch", "user_id", lambda body: str(body.get("user_id") or "")),
        ("effort switch", "header", effort_of),
    ):
        if read(old_body) != read(new_body):
            return Break(cause, field, before=read(old_body), after=read(new_body))

    # Past the checks above, headers differ only because a later segment came or went.
    for place in range(1, len(old) - 1):
        was, now = old[place], new[place]
        if was.text != now.text or was.role != now.role:
            cause, segment = _cause(old_body, old[place:-1], new_body, new[place:])
            before, after = spelled(was.text), spelled(now.text)
            offset = shared_length(before, after)
            near = slice(max(offset - _CONTEXT, 0), offset + _CONTEXT)
            return Break(cause, segment.name, place, offset, before[near], after[near])
    return None


def shared_length(a: Sequence[str], b: Sequence[str]) -> int:
    """The length of the longest common prefix, found by halving so that slices do the work."""
    return bisect_left(range(min(len(a), len(b))), True, key=lambda n: a[: n + 1] != b[: n + 1])


def _cause(
    old_body: Json, old: Sequence[Segment], new_body: Json, new: Sequence[Segment]
) -> tuple[str, Segment]:
    """`old` and `new` begin at the first segment that differs."""
    was, now = old[0], new[0]
    if "system" not in (was.role, now.role):
        for part in (now, was):
            if part.role == "tools":
                return _tool_cause(tools_of(old_body), tools_of(new_body)), part
        for part in (now, was):
            if part.role == "format":
                return "response format", part
    if was.role == now.role and (cause := _volatile(was.text, now.text)):
        return cause, now
    if now.text == THINK + THOUGHT + was.text.partition(THOUGHT)[2] and was.role == "assistant":
        return "dropped reasoning", now
    if was.role != "system" and now.role == "system" and (now.index or 0) > (was.index or 0) + 1:
        return "late system message", now
    if now.role == "user" and sum(m["role"] != "system" for m in new_body["messages"]) == 1:
        return "new conversation", now
    cause = _realign([part.text for part in old], [part.text for part in new[:-1]])
    if cause == "edited message" and was.role != now.role:
        cause = "dropped message"
    elif cause == "edited message" and now.role == "assistant":
        cause = "key order" if _only_reordered(old_body, was, new_body, now) else cause
    return cause, was if cause == "dropped message" else now


def _volatile(before: str, after: str) -> str:
    start = max(shared_length(before, after) - _CONTEXT, 0)
    before, after = before[start:], after[start:]
    for cause, pattern in _VOLATILE.items():
        if pattern.sub("", before) == pattern.sub("", after):
            return cause
    return ""


def _tool_cause(old: list[Json], new: list[Json]) -> str:
    if old == new:
        return "key order"
    if len(old) == len(new) and all(tool in new for tool in old):
        return "tool order"
    return _volatile(str(old), str(new)) or "changed tool"


def _only_reordered(old_body: Json, was: Segment, new_body: Json, now: Segment) -> bool:
    """Whether two assistant messages differ only in the order of their calls' arguments."""

    def parsed(body: Json, part: Segment) -> object:
        message = body["messages"][part.index]
        calls = [call["function"] for call in message.get("tool_calls") or ()]
        arguments = [(call["name"], parse_arguments(call["arguments"])) for call in calls]
        return message.get("content") or "", message.get("reasoning_content") or "", arguments

    return parsed(old_body, was) == parsed(new_body, now)


def _realign(old: list[str], new: list[str]) -> str:
    """Name the change after which the two run on together for longest."""
    if not new:
        return "dropped message"

    def together(i: int, j: int) -> int:
        return shared_length(old[i:], new[j:])

    def places(texts: list[str], wanted: list[str], start: int) -> list[int]:
        found = (i for i in range(start, len(texts)) if [texts[i]] == wanted)
        return list(islice(found, _REALIGNMENTS))

    options = [
        (together(1, 1), "edited message"),
        *((together(i, 0), "dropped message") for i in places(old, new[:1], 1)),
        *((together(0, j), "inserted message") for j in places(new, old[:1], 1)),
        *((together(i, 1), "replaced history") for i in places(old, new[1:2], 2)),
    ]
    length, cause = max(options, key=lambda option: option[0])
    return "replaced history" if not length and len(new) < len(old) else cause
