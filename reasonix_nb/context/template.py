"""The fixed text of DeepSeek's prompts, as deepseek-recipe 0.2 (DeepSeek, MIT) renders it.

A special token is held as one Unicode noncharacter, so that a message which merely spells one
stays plain text, as it does on the server.
"""

import json
from functools import lru_cache
from typing import Any

from reasonix_nb.llm.messages import Json

BEGIN, END, SYSTEM, USER, ASSISTANT, THINK, THOUGHT, DSML, IMAGE = map(chr, range(0xFDD0, 0xFDD9))
SPELLINGS = {
    BEGIN: "<｜begin▁of▁sentence｜>",
    END: "<｜end▁of▁sentence｜>",
    SYSTEM: "<｜System｜>",
    USER: "<｜User｜>",
    ASSISTANT: "<｜Assistant｜>",
    THINK: "<think>",
    THOUGHT: "</think>",
    DSML: "｜DSML｜",
    IMAGE: "<｜image｜>",
}

_FLASH_EFFORTS = {"low": 50, "high": 75, "max": 100}
_PRO_EFFORTS = {
    "low": "",
    "high": "Reasoning Effort: Absolute maximum with no shortcuts permitted.\n"
    "You MUST be very thorough in your thinking and comprehensively decompose the problem to "
    "resolve the root cause, rigorously stress-testing your logic against all potential paths, "
    "edge cases, and adversarial scenarios.\nExplicitly write out your entire deliberation "
    "process, documenting every intermediate step, considered alternative, and rejected "
    "hypothesis to ensure absolutely no assumption is left unchecked.\n\n",
    "max": "Reasoning Effort: Beyond maximum — exhaustive, relentless, and uncompromising.\n"
    "You MUST reason with the utmost depth and rigor, leaving absolutely nothing to chance: "
    "exhaustively decompose the problem into its most fundamental components, trace every causal "
    "chain to its root, and resolve the underlying cause rather than any surface symptom.\nDo not "
    "stop reasoning until you have independently verified the solution from multiple angles and "
    "are certain that no assumption remains unchecked and no error remains undiscovered.\n\n",
}


def spelled(text: str) -> str:
    for mark, spelling in SPELLINGS.items():
        text = text.replace(mark, spelling)
    return text


def effort_line(effort: str, pro: bool) -> str:
    if effort == "none":
        return ""
    if pro:
        return _PRO_EFFORTS[effort]
    return (
        f"Reasoning Effort: {_FLASH_EFFORTS[effort]} "
        "(range 1-100, the higher the value, the more thorough the reasoning)\n\n"
    )


def json_format(pro: bool) -> str:
    if pro:
        return (
            "\n\nYou are a helpful assistant designed to output JSON.\n"
            "## Response Format:\n\nReply with JSON object ONLY."
        )
    return (
        "\n\n## Response Format:\n\nYou MUST strictly adhere to the following schema to reply:\n"
        '{"type": "json_object"}'
    )


def tool_block(tools: list[Json], pro: bool) -> str:
    calls, invoke, parameter = _tags(pro)
    schemas = "\n".join(map(_dumps, tools))
    return f"""

## Tools

You have access to a set of tools to help answer the user's question. You can invoke tools by \
writing a "<{calls}>" block like the following:

<{calls}>
<{invoke} name="$TOOL_NAME">
<{parameter} name="$PARAMETER_NAME" string="true|false">$PARAMETER_VALUE</{parameter}>
...
</{invoke}>
<{invoke} name="$TOOL_NAME2">
...
</{invoke}>
</{calls}>

String parameters should be specified as is and set `string="true"`. For all other types \
(numbers, booleans, arrays, objects), pass the value in JSON format and set `string="false"`.

If thinking_mode is enabled (triggered by {THINK}), you MUST output your complete reasoning \
inside {THINK}...{THOUGHT} BEFORE any tool calls or final response.

Otherwise, output directly after {THOUGHT} with tool calls or final response.

### Available Tool Schemas

{schemas}

You MUST strictly follow the above defined tool name and parameter schemas to invoke tool calls.
"""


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
        lines += [f'<{invoke} name="{name}">', *(parameters or [""] * (not pro)), f"</{invoke}>"]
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
