"""Recover tool calls that the server left in the answer as text.

A false call is worse than a missed one. A model stops writing when it calls, so markup counts
only if it is unquoted, ends the answer, is closed, and names declared tools with their required
arguments.
"""

import json
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from reasonix_nb.llm.messages import Json, ToolCall
from reasonix_nb.llm.repair.truncation import DECODER, without_repeats

_BAR = r" ?(?:[｜|] ?){1,2}"
_DSML = rf"{_BAR}DSML{_BAR}"
_WRAPPER = r"(?:(?:tool_|function_)?calls|tool_use)"


def _token(words: str) -> str:
    return f"<{_BAR}{words.replace(' ', '[▁_ ]')}{_BAR}>"


_OPEN_ALL = rf"<{_DSML}{_WRAPPER} ?>|{_token('tool calls begin')}|<tool_calls>"
_CLOSE_ALL = rf"< ?/{_DSML}{_WRAPPER} ?>|{_token('tool calls end')}|</tool_calls>"
_INVOKE = rf'<{_DSML}invoke +name ?= ?"([^"\n]*+)" ?>'
_PARAMETER = rf'<{_DSML}parameter +name ?= ?"([^"\n]*+)"(?: +string ?= ?"(true|false)")? ?>'
_ANY_TAG = re.compile(rf"< ?/?{_DSML}")
_SPECIAL = _token("tool call begin")
_SEPARATOR = _token("tool sep")
_XML = r"<tool_call\b([^<>]*+)>"
_NAMED_JSON = r'\{\s{0,9}"name" ?:'

_FENCE = re.compile(r"([ \t]*+(?:(?:[-*+]|\d{1,9}[.)]) ++)*+)(`{3,}+(?!.*`)|~{3,}+)(.*)")
_BLOCK_QUOTE = re.compile(r"[ \t]*+(?:(?:[-*+]|\d{1,9}[.)]) ++)*+>")
_HTML_QUOTE = r"<(?P<closes>/?)(?P<tag>think|pre|code|blockquote)>"
_SENTENCE_END = tuple(".!?:。！？：")
_DISCUSSION = re.compile(
    r"(?i)\b(?:examples?|e\.g|for instance|such as|looks? like|like (?:this|so)|would|could|"
    r"syntax|markup|dsml|(?:the|this) format|quot(?:e|es|ed|ing)|says|said|contains|you can|"
    r"(?:not|never|won't|don't) (?:\w+ ){0,2}(?:call|run|execute|use|send))\b|"
    r"例如|比如|示例|格式|语法"
)


def scavenge(text: str, tools: Mapping[str, Sequence[str]]) -> tuple[str, tuple[ToolCall, ...]]:
    """The text without its calls, and the calls. `tools` gives each one's required arguments."""
    names = "|".join(map(re.escape, tools))
    bare = rf"(?<![\w-])({names})(?:[ :]{{0,2}}\r?\n?(?=\{{)|(\()(?=\{{))"
    start = next(_unquoted(text, rf"{_OPEN_ALL}|<{_DSML}|{_SPECIAL}|{_XML}", bare), None)
    if start is None or _is_discussed(text[:start]):
        return text, ()
    try:
        found = _Reader(text, start).calls(bare)
    except (ValueError, RecursionError):
        return text, ()
    if not found or not all(name in tools and set(tools[name]) <= set(a) for name, a in found):
        return text, ()
    return text[:start].rstrip(), tuple(
        ToolCall(f"call_{secrets.token_hex(12)}", name, json.dumps(arguments, ensure_ascii=False))
        for name, arguments in found
    )


def _unquoted(text: str, markup: str, bare: str) -> Iterator[int]:
    """Where a call may start, outside Markdown's and HTML's ways of quoting."""
    marks = re.compile(rf"(?P<ticks>`+)|{_HTML_QUOTE}|{markup}|(?P<bare>{bare}|{_NAMED_JSON})|\n")
    ticks = tag = ""
    for start in _prose_lines(text):
        for mark in marks.finditer(text, start):
            if mark[0] == "\n":
                ticks = ticks if text[start : mark.start()].strip() else ""
                break
            if mark["ticks"]:
                ticks = "" if ticks == mark[0] else ticks or mark[0]
            elif mark["tag"] and not ticks:
                closed = mark["closes"] and tag in ("", mark["tag"])
                tag = "" if closed else tag or mark["tag"]
            elif not (ticks or tag) and (not mark["bare"] or _opens_sentence(text, mark.start())):
                yield mark.start()


def _prose_lines(text: str) -> Iterator[int]:
    """The start of each line that is not fenced, indented or in a block quote."""
    fence, indent, quoted, start = "", 0, False, 0
    for line in text.split("\n"):
        mark = _FENCE.match(line)
        if fence:
            bare = mark and not (mark[1] + mark[3]).strip()
            if mark and bare and mark[2].startswith(fence) and len(mark[1]) < indent + 4:
                fence = ""
        elif mark:
            fence, indent, quoted = mark[2], len(mark[1]), False
        elif not line.strip():
            quoted = False
            yield start
        elif quoted or _BLOCK_QUOTE.match(line):
            quoted = True
        elif not line[:4].expandtabs(4).startswith("    "):
            yield start
        start += len(line) + 1


def _opens_sentence(text: str, at: int) -> bool:
    before = text[max(at - 12, 0) : at].rstrip(" ")
    return not before or before.endswith(("\n", "</think>", *_SENTENCE_END))


def _is_discussed(before: str) -> bool:
    """Whether the text leads into the markup as something to look at."""
    if not _opens_sentence(before, len(before)):
        return True
    sentence = re.split(r"(?<!e\.g)[.!?]\s|[。！？\n]", before[-400:].rstrip().rstrip("。！？"))[-1]
    return bool(_DISCUSSION.search(sentence))


class _Reader:
    """Reads calls up to the end of the text, or raises ValueError."""

    def __init__(self, text: str, at: int) -> None:
        self.text, self.at = text, at

    def calls(self, bare: str) -> list[tuple[str, Json]]:
        found = []
        while not self.take(rf"(?:{_token('end of sentence')}\s*+)?\Z"):
            wrapped = self.take(_OPEN_ALL)
            found.append(self.call(bare))
            while not self.take(_CLOSE_ALL) and wrapped:
                found.append(self.call(bare))
        return found

    def call(self, bare: str) -> tuple[str, Json]:
        if tag := self.take(_INVOKE):
            return tag[1], self.parameters()
        if self.take(_SPECIAL):
            name = self.need(rf"(?:function{_SEPARATOR}(?!\s*+\{{))?([\w.-]++)(?:{_SEPARATOR})?")[1]
            fenced = self.take("```(?:json)?")
            return name, self.object_until(r"```\s*+" * bool(fenced) + _token("tool call end"))
        if tag := self.take(_XML):
            value = self.object_until("</tool_call>")
            named = re.search(r'\bname="([^"]*)"', tag[1])
            return (named[1], value) if named else _name_and_arguments(value)
        if tag := self.take(bare):
            return tag[1], self.object_until(r"\)" if tag[2] else "")
        return _name_and_arguments(self.object_until(""))

    def parameters(self) -> Json:
        pairs: list[tuple[str, Any]] = []
        while tag := self.take(_PARAMETER):
            # A value that holds markup of its own has no certain end, and fails just below.
            end = _ANY_TAG.search(self.text, self.at)
            self.at = end.start() if end else len(self.text)
            value = self.text[tag.end() : self.at]
            self.need(rf"< ?/{_DSML}parameter ?>")
            pairs.append((tag[1], DECODER.decode(value) if tag[2] == "false" else value))
        self.need(rf"< ?/{_DSML}invoke ?>")
        return without_repeats(pairs)

    def object_until(self, closer: str) -> Json:
        self.need(r"(?=\{)")
        value, self.at = DECODER.raw_decode(self.text, self.at)
        self.need(closer)
        return dict(value)

    def take(self, pattern: str) -> re.Match[str] | None:
        if match := re.compile(rf"\s*+(?:{pattern})").match(self.text, self.at):
            self.at = match.end()
        return match

    def need(self, pattern: str) -> re.Match[str]:
        if match := self.take(pattern):
            return match
        raise ValueError(f"no {pattern} at {self.at}")


def _name_and_arguments(value: Json) -> tuple[str, Json]:
    name, arguments = value.get("name"), value.get("arguments")
    if isinstance(arguments, str):
        arguments = DECODER.decode(arguments)
    if not isinstance(name, str) or not isinstance(arguments, dict):
        raise ValueError("not a call")
    return name, arguments
