"""Notice a model that repeats itself: in one reply, across steps, or in its streamed text."""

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

_LONGEST_PHRASE = 400
_WINDOW = 4 * _LONGEST_PHRASE
_STEP = 200
_ENDLESS_PROSE = 2_400
_ENDLESS_DATA = 100_000
"""Identical rows, zeros and rules do occur, so they get far longer before they count."""

_LITERAL = re.compile(r"(?i)\b(?:nan|nat|n/?a|none|null|true|false|inf|pass)\b")
_SENTENCE = re.compile(r"(?:\b[^\W\d_]+,? ){3}[^\W\d_]|[^\W\d_a-zA-Z]{2}[，。！？]")
_NOT_PROSE = re.compile(r"""[=()\[\]{}<>"\d_]|\B'|'\B|,\S""")


def merge_duplicates(calls: Iterable[ToolCall]) -> tuple[ToolCall, ...]:
    """Drop a call that repeats the one before it. After any other call, it may mean more."""
    return tuple(next(same) for _, same in groupby(calls, _signature))


def _signature(call: ToolCall) -> tuple[str, str]:
    try:
        return call.name, json.dumps(parse_arguments(call), sort_keys=True)
    except ReasonixError:
        return call.name, call.arguments


class Storm:
    """Watches one turn. Progress is any call, or any result of a call, not seen in it before."""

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
        self._unread = ""
        self._repeated = _WINDOW
        self._endless = False

    def feed(self, delta: str) -> bool:
        text = self._unread + delta
        whole_steps = len(text) - len(text) % _STEP
        self._unread = text[whole_steps:]
        for start in range(0, whole_steps, _STEP):
            self._window = (self._window + text[start : start + _STEP])[-_WINDOW:]
            phrase = _phrase(self._window)
            self._repeated = self._repeated + _STEP if phrase else _WINDOW
            if self._repeated >= _ENDLESS_PROSE:
                self._endless |= self._repeated >= _ENDLESS_DATA or _is_prose(phrase)
        return self._endless


def _phrase(window: str) -> str:
    """What a full window is made of, if it is one short phrase over and over."""
    period = window.find(window[:_LONGEST_PHRASE], 1, 2 * _LONGEST_PHRASE)
    if len(window) == _WINDOW and period > 0 and window[period:] == window[:-period]:
        return window[:period]
    return ""


def _is_prose(phrase: str) -> bool:
    # The window opens anywhere in the phrase, so start it again between two words.
    seam = re.search(r"\W", phrase)
    if not seam:
        return not phrase.isascii()
    text = _LITERAL.sub("", phrase[seam.start() :] + phrase[: seam.start()]) * 2
    if "|" in text or "\t" in text or 2 * sum(map(str.isalpha, text)) < len(text.strip()):
        return False
    return bool(_SENTENCE.search(text) or (text.strip() and not _NOT_PROSE.search(text)))
