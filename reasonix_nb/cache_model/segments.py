"""A request as the model reads it: one text, in named segments."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from reasonix_nb.cache_model import template
from reasonix_nb.cache_model.encoder import (
    ASSISTANT,
    BEGIN,
    END,
    IMAGE,
    SYSTEM,
    THINK_END,
    THINK_START,
    USER,
    has_encoder,
)
from reasonix_nb.cache_model.tokens import Tokens, count, encode
from reasonix_nb.errors import ReasonixError
from reasonix_nb.llm.messages import Json
from reasonix_nb.settings import PRO

_EFFORTS = {"none": "none", "minimal": "low", "low": "low", "max": "max", "ultra": "max"}
_SYSTEM_ROLES = ("system", "developer")
_STARTS_A_RUN = (SYSTEM, USER, ASSISTANT)


class Segment(Struct, frozen=True, gc=False):
    """One part of a prompt: a message, or text that the chat template adds."""

    role: str
    """A message's role, or header, tools, format, or reply for the opening of the answer."""
    text: str
    separator: str = ""
    """What joins it to the segment before: a special token or a blank line."""
    index: int | None = None
    """Its index in the request's `messages`."""

    @property
    def name(self) -> str:
        return self.role if self.index is None else f"messages[{self.index}]"


def effort_of(body: Json) -> str:
    """none, low, high or max, as DeepSeek reads `thinking` and `reasoning_effort` together."""
    effort = _EFFORTS.get(body.get("reasoning_effort") or "", "high")
    switch = (body.get("thinking") or {}).get("type")
    if switch == "disabled":
        return "none"
    return "high" if switch == "enabled" and effort == "none" else effort


def tools_of(body: Json) -> list[Json]:
    """The tools that reach the prompt, with the fields that do."""
    choice = body.get("tool_choice")
    functions = [tool["function"] for tool in body.get("tools") or () if choice != "none"]
    return [
        {
            "name": function["name"],
            "description": function.get("description") or "",
            "parameters": function.get("parameters") or {},
        }
        for function in functions
        if not isinstance(choice, dict) or choice["function"]["name"] == function["name"]
    ]


def text_of(message: Json, image: str = "") -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n\n".join(part.get("text", image) for part in content)


def segments(body: Json) -> list[Segment]:
    try:
        return list(_segments(body))
    except (AttributeError, KeyError, TypeError) as error:
        problem = f"it has no {error}" if isinstance(error, KeyError) else error
        raise ReasonixError(
            f"This is not a chat-completions request ({problem}). "
            'Expected {"model": ..., "messages": [{"role": ..., "content": ...}]}.'
        ) from None


def reply_text(body: Json, reply: Json) -> str:
    """What the model wrote after the prompt of `body` to give the message `reply`."""
    return _assistant_text(reply, effort_of(body) != "none", body.get("model") == PRO)


def prompt_tokens(parts: Sequence[Segment], exact: bool) -> Tokens:
    return b"".join([encode(run, exact) for run in _runs(parts)])


def token_ends(parts: Sequence[Segment], exact: bool) -> list[int]:
    """How many tokens the prompt holds at the end of each segment."""
    ends: list[int] = []
    start, run = 0, ""
    for part in parts:
        if part.separator in _STARTS_A_RUN:
            start, run = ends[-1], ""
        run += part.separator + part.text
        ends.append(start + count(encode(run, exact)))
    return ends


def segment_rows(
    body: Json, hit_tokens: int | None, prompt_tokens: int | None = None
) -> list[dict[str, Any]]:
    """A row per segment, in prompt order. `cached` is true when all of it was a hit.

    Given the server's `prompt_tokens`, counts that do not add up to it are scaled until they do.
    """
    parts, exact = segments(body), has_encoder()
    ends = token_ends(parts, exact)
    if prompt_tokens and prompt_tokens != ends[-1]:
        ends, exact = [end * prompt_tokens // ends[-1] for end in ends], False
    rows, zone = [], "prefix"
    for part, start, end in zip(parts, [0, *ends], ends, strict=False):
        if part.role not in ("header", "system", "tools", "format"):
            zone = "log"
        text = template.expand_markers(part.separator + part.text)
        data = text.encode(errors="replace")
        hits = None if hit_tokens is None else max(min(hit_tokens, end) - start, 0)
        rows.append(
            {
                "segment": part.name,
                "zone": zone,
                "role": part.role,
                "bytes": len(data),
                "tokens": end - start,
                "digest": hashlib.sha256(data).hexdigest()[:12],
                "cached": None if hit_tokens is None else end <= hit_tokens,
                "hit_tokens": hits,
                "estimated": not exact,
                "text": text,
            }
        )
    return rows


def _runs(parts: Sequence[Segment]) -> list[str]:
    """Split at special tokens. No token spans one, so each run can be encoded once and cached."""
    runs = [""]
    for part in parts:
        if part.separator in _STARTS_A_RUN:
            runs.append(part.separator + part.text)
        else:
            runs[-1] += part.separator + part.text
    return runs


def _segments(body: Json) -> Iterator[Segment]:
    pro, effort, tools = body.get("model") == PRO, effort_of(body), tools_of(body)
    image = "[Unsupported Image]" if pro else IMAGE
    system, log = _in_prompt_order(body["messages"], pro)
    wants_json = (body.get("response_format") or {}).get("type") == "json_object"
    has_system = not pro and (system or tools or wants_json or effort != "none")
    start = BEGIN + SYSTEM if has_system else BEGIN
    yield Segment("header", start + template.effort_line(effort, pro))

    between_system = "\n\n" if pro else SYSTEM
    system_segments = [
        Segment("system", text_of(message), between_system if position else "", index)
        for position, (index, message) in enumerate(system)
    ]
    first = len(system_segments) if pro else 1
    yield from system_segments[:first]
    if tools:
        yield Segment("tools", template.tool_block(tools, pro))
    if wants_json:
        yield Segment("format", template.json_format(pro))
    yield from system_segments[first:]

    has_reasoning, last_role, blank = bool(tools) and effort != "none", "", False
    for index, message in log:
        role = message["role"]
        if role == "assistant":
            text = (THINK_START if has_reasoning else THINK_END) + _assistant_text(
                message, has_reasoning, pro
            )
            yield Segment(role, text, ASSISTANT, index)
        elif role in _SYSTEM_ROLES:
            yield Segment("system", text_of(message), SYSTEM, index)
        else:
            text = text_of(message, image)
            text = f"<tool_result>{text}</tool_result>" if role == "tool" else text
            separator = "\n\n" if last_role in ("user", "tool") else USER
            # Pro merges user messages that follow each other, and skips the empty ones.
            merges = pro and role == last_role == "user"
            yield Segment(role, text, "" if merges and (blank or not text) else separator, index)
            blank = not text and (blank or not merges)
        last_role = role

    forced = tools and (body.get("tool_choice") or "auto") != "auto"
    opener = THINK_END if effort == "none" else THINK_START
    yield Segment("reply", opener + (template.calls_opening(pro) if forced else ""), ASSISTANT)


def _assistant_text(message: Json, has_reasoning: bool, pro: bool) -> str:
    text = text_of(message)
    if has_reasoning:
        text = (message.get("reasoning_content") or "") + THINK_END + text
    if calls := message.get("tool_calls"):
        pairs = [(call["function"]["name"], call["function"]["arguments"]) for call in calls]
        text += template.calls_block(tuple(pairs), pro)
    return text + END


_IndexedMessages = list[tuple[int, Json]]


def _in_prompt_order(messages: list[Json], pro: bool) -> tuple[_IndexedMessages, _IndexedMessages]:
    """Pro moves every system message to the top. Both models put tool results in call order."""
    system: _IndexedMessages = []
    log: _IndexedMessages = []
    ids: list[str] = []
    results = 0
    for entry in enumerate(messages):
        message = entry[1]
        role = message["role"]
        if role in _SYSTEM_ROLES and not text_of(message):
            continue
        (system if role in _SYSTEM_ROLES and (pro or not log) else log).append(entry)
        if role == "assistant":
            ids, results = [call.get("id") for call in message.get("tool_calls") or ()], 0
        elif role == "tool" and (results := results + 1) == len(ids) > 1:
            order = {call_id: position for position, call_id in enumerate(ids)}
            log[-results:] = sorted(
                log[-results:], key=lambda pair: order.get(pair[1].get("tool_call_id", ""), 0)
            )
    return system, log
