"""Where one request stops extending another, and why. Needs no tokenizer."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import islice

from msgspec import Struct

from reasonix_nb.cache_model.cache import model_of
from reasonix_nb.cache_model.encoder import THINK_END, THINK_START
from reasonix_nb.cache_model.segments import Segment, effort_of, tools_of
from reasonix_nb.cache_model.template import expand_markers, parse_arguments
from reasonix_nb.llm.messages import Json

_CONTEXT_CHARS = 40
_MAX_ALIGNMENTS = 16
_CAUSES_WITHOUT_LOCATION = ("changed tool", "tool order", "response format", "new conversation")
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
    """The first point at which a request's prompt differs from an earlier one, and the cause."""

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
        """The cause, with the segment's name where that helps."""
        has_location = self.place and self.cause not in _CAUSES_WITHOUT_LOCATION
        return f"{self.cause} in {self.segment}" if has_location else self.cause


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

    # After the checks above, headers differ only if a later segment was added or removed.
    for index in range(1, len(old) - 1):
        old_part, new_part = old[index], new[index]
        if old_part.text != new_part.text or old_part.role != new_part.role:
            cause, segment = _cause(old_body, old[index:-1], new_body, new[index:])
            before, after = expand_markers(old_part.text), expand_markers(new_part.text)
            offset = common_prefix_length(before, after)
            excerpt = slice(max(offset - _CONTEXT_CHARS, 0), offset + _CONTEXT_CHARS)
            return Break(cause, segment.name, index, offset, before[excerpt], after[excerpt])
    return None


def common_prefix_length(a: Sequence[str], b: Sequence[str]) -> int:
    """The length of the longest common prefix, by binary search over slice comparisons."""
    return bisect_left(range(min(len(a), len(b))), True, key=lambda n: a[: n + 1] != b[: n + 1])


def _cause(
    old_body: Json, old: Sequence[Segment], new_body: Json, new: Sequence[Segment]
) -> tuple[str, Segment]:
    """`old` and `new` begin at the first segment that differs."""
    old_part, new_part = old[0], new[0]
    if "system" not in (old_part.role, new_part.role):
        for part in (new_part, old_part):
            if part.role == "tools":
                return _tool_cause(tools_of(old_body), tools_of(new_body)), part
        for part in (new_part, old_part):
            if part.role == "format":
                return "response format", part
    if old_part.role == new_part.role and (cause := _volatile_cause(old_part.text, new_part.text)):
        return cause, new_part
    if (
        new_part.text == THINK_START + THINK_END + old_part.text.partition(THINK_END)[2]
        and old_part.role == "assistant"
    ):
        return "dropped reasoning", new_part
    if (
        old_part.role != "system"
        and new_part.role == "system"
        and (new_part.index or 0) > (old_part.index or 0) + 1
    ):
        return "late system message", new_part
    if new_part.role == "user" and sum(m["role"] != "system" for m in new_body["messages"]) == 1:
        return "new conversation", new_part
    cause = _classify_edit([part.text for part in old], [part.text for part in new[:-1]])
    if cause == "edited message" and old_part.role != new_part.role:
        cause = "dropped message"
    elif cause == "edited message" and new_part.role == "assistant":
        cause = "key order" if _only_reordered(old_body, old_part, new_body, new_part) else cause
    return cause, old_part if cause == "dropped message" else new_part


def _volatile_cause(before: str, after: str) -> str:
    start = max(common_prefix_length(before, after) - _CONTEXT_CHARS, 0)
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
    return _volatile_cause(str(old), str(new)) or "changed tool"


def _only_reordered(old_body: Json, old_part: Segment, new_body: Json, new_part: Segment) -> bool:
    """Whether two assistant messages differ only in the order of their calls' arguments."""

    def parsed(body: Json, part: Segment) -> object:
        message = body["messages"][part.index]
        calls = [call["function"] for call in message.get("tool_calls") or ()]
        arguments = [(call["name"], parse_arguments(call["arguments"])) for call in calls]
        return message.get("content") or "", message.get("reasoning_content") or "", arguments

    return parsed(old_body, old_part) == parsed(new_body, new_part)


def _classify_edit(old: list[str], new: list[str]) -> str:
    """Classify the edit: pick the alignment after which the two lists match for longest."""
    if not new:
        return "dropped message"

    def match_length(i: int, j: int) -> int:
        return common_prefix_length(old[i:], new[j:])

    def indices_of(texts: list[str], wanted: list[str], start: int) -> list[int]:
        found = (i for i in range(start, len(texts)) if [texts[i]] == wanted)
        return list(islice(found, _MAX_ALIGNMENTS))

    options = [
        (match_length(1, 1), "edited message"),
        *((match_length(i, 0), "dropped message") for i in indices_of(old, new[:1], 1)),
        *((match_length(0, j), "inserted message") for j in indices_of(new, old[:1], 1)),
        *((match_length(i, 1), "replaced history") for i in indices_of(old, new[1:2], 2)),
    ]
    length, cause = max(options, key=lambda option: option[0])
    return "replaced history" if not length and len(new) < len(old) else cause
