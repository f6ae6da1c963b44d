"""Detect a model that repeats itself: in one reply, across steps, or in its streamed text."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from typing import Literal

from reasonix_nb.errors import ReasonixError
from reasonix_nb.llm.messages import ToolCall
from reasonix_nb.llm.repair.truncation import parse_arguments

WARN_AT = 3
STOP_AT = 5

_MAX_PHRASE = 400
_WINDOW = 4 * _MAX_PHRASE
_STRIDE = 200
_PROSE_THRESHOLD = 2_400
_DATA_THRESHOLD = 100_000
"""Identical rows, zeros and ruled lines do occur in data, so their threshold is far higher."""

_LITERAL = re.compile(r"(?i)\b(?:nan|nat|n/?a|none|null|true|false|inf|pass)\b")
_SENTENCE = re.compile(r"(?:\b[^\W\d_]+,? ){3}[^\W\d_]|[^\W\d_a-zA-Z]{2}[，。！？]")
_NOT_PROSE = re.compile(r"""[=()\[\]{}<>"\d_]|\B'|'\B|,\S""")


def merge_duplicates(calls: Iterable[ToolCall]) -> tuple[ToolCall, ...]:
    """Drop consecutive duplicate calls. A repeat after another call may be intended."""
    return tuple(next(same) for _, same in groupby(calls, _signature))


def _signature(call: ToolCall) -> tuple[str, str]:
    try:
        return call.name, json.dumps(parse_arguments(call), sort_keys=True)
    except ReasonixError:
        return call.name, call.arguments


class Storm:
    """Detects repeated calls in one turn. Any new call, or new result, resets the count."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._since_progress: Counter[int] = Counter()

    def observe(self, call: ToolCall, result: str) -> Literal["fine", "warn", "stop"]:
        step = hash((_signature(call), result))
        if step not in self._seen:
            self._seen.add(step)
            self._since_progress.clear()
        self._since_progress[step] += 1
        times = self._since_progress[step]
        return "stop" if times >= STOP_AT else "warn" if times >= WARN_AT else "fine"


class RepetitionDetector:
    """Watches one stream of text for a short phrase that repeats without end."""

    def __init__(self) -> None:
        self._window = ""
        self._pending = ""
        self._repeated_chars = _WINDOW
        self._detected = False

    def feed(self, delta: str) -> bool:
        text = self._pending + delta
        consumed = len(text) - len(text) % _STRIDE
        self._pending = text[consumed:]
        for start in range(0, consumed, _STRIDE):
            self._window = (self._window + text[start : start + _STRIDE])[-_WINDOW:]
            phrase = _repeating_phrase(self._window)
            self._repeated_chars = self._repeated_chars + _STRIDE if phrase else _WINDOW
            if self._repeated_chars >= _PROSE_THRESHOLD:
                self._detected |= self._repeated_chars >= _DATA_THRESHOLD or _is_prose(phrase)
        return self._detected


def _repeating_phrase(window: str) -> str:
    """The repeating phrase, if a full window consists of one; otherwise empty."""
    period = window.find(window[:_MAX_PHRASE], 1, 2 * _MAX_PHRASE)
    if len(window) == _WINDOW and period > 0 and window[period:] == window[:-period]:
        return window[:period]
    return ""


def _is_prose(phrase: str) -> bool:
    # The window may start mid-word, so rotate the phrase to a word boundary.
    boundary = re.search(r"\W", phrase)
    if not boundary:
        return not phrase.isascii()
    text = _LITERAL.sub("", phrase[boundary.start() :] + phrase[: boundary.start()]) * 2
    if "|" in text or "\t" in text or 2 * sum(map(str.isalpha, text)) < len(text.strip()):
        return False
    return bool(_SENTENCE.search(text) or (text.strip() and not _NOT_PROSE.search(text)))
