"""What DeepSeek puts around the messages of a prompt.

The text comes from its encoder. Without the encoder, a placeholder of the same length is used.
"""

import json
from functools import cache, lru_cache
from typing import Any

from reasonix_nb.cache_model.encoder import (
    BEGIN,
    DSML,
    SPECIAL_TOKENS,
    SYSTEM,
    USER,
    has_encoder,
    render,
)
from reasonix_nb.llm.messages import Json
from reasonix_nb.settings import FLASH, PRO

TOOL_TEXT_TOKENS = 215

_PROBE = "json probe"
_PROBE_TOOL = {"name": "probe", "description": "probe", "parameters": {"type": "object"}}
_PRO_EFFORT_TOKENS = {"low": 0, "high": 79, "max": 92}


def expand_markers(text: str) -> str:
    """Replace each marker with the text of its special token."""
    for marker, token in SPECIAL_TOKENS.items():
        text = text.replace(marker, token)
    return text


@cache
def effort_line(effort: str, pro: bool) -> str:
    if effort == "none":
        return ""
    if not has_encoder():
        return _placeholder(f"effort {effort}", _PRO_EFFORT_TOKENS[effort] if pro else 25)
    return _around_system(pro, reasoning_effort=effort)[0]


@cache
def json_format(pro: bool) -> str:
    if not has_encoder():
        return _placeholder("JSON mode", 22)
    return _around_system(pro, response_format={"type": "json_object"})[1]


def tool_block(tools: list[Json], pro: bool) -> str:
    return "\n".join(map(_dumps, tools)).join(_around_tools(pro))


@cache
def _around_tools(pro: bool) -> tuple[str, str]:
    if not has_encoder():
        return _placeholder("how to call tools", TOOL_TEXT_TOKENS), "\n"
    block = _around_system(pro, tools=[{"type": "function", "function": _PROBE_TOOL}])[1]
    before, _, after = block.partition(_dumps(_PROBE_TOOL))
    return before, after


def _around_system(pro: bool, **options: Any) -> tuple[str, str]:
    messages = [{"role": "system", "content": _PROBE}, {"role": "user", "content": ""}]
    prompt = render({"model": PRO if pro else FLASH, "messages": messages, **options})
    before, _, after = prompt.partition(USER)[0].partition(_PROBE)
    return before.lstrip(BEGIN + SYSTEM), after


def _placeholder(subject: str, tokens: int) -> str:
    return f"\n[DeepSeek's text on {subject}:{' etc' * (tokens - 12)}]\n" if tokens else ""


def calls_opening(pro: bool) -> str:
    return f"\n\n<{_tags(pro)[0]}>\n"


@lru_cache(maxsize=8192)
def calls_block(calls: tuple[tuple[str, str], ...], pro: bool) -> str:
    """`calls` holds each tool's name and its arguments as JSON."""
    wrapper, invoke, parameter = _tags(pro)
    lines = []
    for name, arguments in calls:
        parameters = [
            f'<{parameter} name="{key}" string="true">{value}</{parameter}>'
            if isinstance(value, str)
            else f'<{parameter} name="{key}" string="false">{_dumps(value)}</{parameter}>'
            for key, value in parse_arguments(arguments).items()
        ]
        if not parameters and not pro:
            parameters = [""]
        lines += [f'<{invoke} name="{name}">', *parameters, f"</{invoke}>"]
    return calls_opening(pro) + "\n".join([*lines, f"</{wrapper}>"])


def _tags(pro: bool) -> tuple[str, str, str]:
    if pro:
        return f"{DSML}tool_calls", f"{DSML}invoke", f"{DSML}parameter"
    return f"{DSML} calls", f"{DSML} invoke", f"{DSML} parameter"


def parse_arguments(arguments: str) -> Json:
    try:
        parsed = json.loads(arguments)
    except (ValueError, RecursionError):
        parsed = None
    return parsed if isinstance(parsed, dict) else {"arguments": arguments}


def _dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
