"""Give both sides the same clock, so that timers and timestamps do not differ between them.

Only the notebook's own code sees it. It moves by one tick for each reading, and by each sleep.
"""

from __future__ import annotations

import ast
import datetime
import logging
import sys
import time
import timeit
from collections import Counter
from collections.abc import Callable
from typing import Any

from ..statements import callee
from . import hooks
from .origin import is_users_file

# Exact in binary, and unlike any number that a notebook would compute.
TICK = 2**-4 + 2**-20
_COUNTERS = ("perf_counter", "monotonic", "process_time")
_TAKE_SECONDS = ("localtime", "gmtime", "ctime")
_TAKE_STRUCT = {"asctime": 0, "strftime": 1}


class Clock:
    def __init__(self, now: float, on_date_read: Callable[[], None]) -> None:
        self._start = now // TICK * TICK
        self._on_date_read = on_date_read
        self._ticks: Counter[str] = Counter()
        self._slept = 0

    def read(self, name: str) -> float:
        """Each function counts its own readings, so that dropping a timer moves no timestamp."""
        self._ticks[name] += 1
        elapsed = (self._ticks[name] + self._slept) * TICK
        if name in _COUNTERS:
            return elapsed
        self._on_date_read()
        return self._start + elapsed

    def sleep(self, seconds: float) -> None:
        self._slept += int(seconds // TICK)

    def gave(self, number: float) -> bool:
        """Whether it is a reading, or the time between two."""
        longest = (max(self._ticks.values(), default=0) + self._slept) * TICK
        is_near = 0 < abs(number) <= longest or 0 < number - self._start <= longest
        return is_near and number % TICK == 0


clock: Clock | None = None
"""None in the notebook's worker processes, which keep the real time."""


class _Replaced:
    """A function of `time` that answers the notebook's own code from `clock`."""

    def __init__(self, name: str, answer: Callable[..., Any]) -> None:
        self.__name__, self.__wrapped__, self._answer = name, getattr(time, name), answer
        setattr(time, name, self)

    def __call__(self, *arguments: Any) -> Any:
        if clock and is_users_file(sys._getframe(1).f_code.co_filename):
            return self._answer(clock, self, *arguments)
        return self.__wrapped__(*arguments)

    def __reduce__(self) -> Any:
        return eval, (f"__import__('time').{self.__name__}", {})


def _reading(clock: Clock, function: _Replaced) -> float:
    name = function.__name__.removesuffix("_ns")
    return clock.read(name) if name == function.__name__ else int(clock.read(name) * 1e9)


def _sleep(clock: Clock, function: _Replaced, seconds: float) -> None:
    function.__wrapped__(seconds)
    clock.sleep(seconds)


def _from_seconds(clock: Clock, function: _Replaced, seconds: float | None = None) -> Any:
    return function.__wrapped__(clock.read("date") if seconds is None else seconds)


def _from_struct(clock: Clock, function: _Replaced, *arguments: Any) -> Any:
    if len(arguments) == _TAKE_STRUCT[function.__name__]:
        arguments = (*arguments, time.localtime(clock.read("date")))
    return function.__wrapped__(*arguments)


def replace_functions() -> None:
    """Before anything imports them by name."""
    for name in ("time", *_COUNTERS):
        _Replaced(name, _reading)
        _Replaced(f"{name}_ns", _reading)
    for name in _TAKE_SECONDS:
        _Replaced(name, _from_seconds)
    for name in _TAKE_STRUCT:
        _Replaced(name, _from_struct)
    _Replaced("sleep", _sleep)
    timeit.default_timer = time.perf_counter
    make_record = logging.getLogRecordFactory()

    def timeless_record(*arguments: Any, **options: Any) -> logging.LogRecord:
        record = make_record(*arguments, **options)
        vars(record).update(created=1e9, msecs=0, relativeCreated=0, process=0, thread=0)
        return record

    logging.setLogRecordFactory(timeless_record)


def fix_fit_times(validation: Any) -> None:
    """scikit-learn times each fit, perhaps in a worker, and gathers the times in this function."""
    if not (gather := getattr(validation, "_aggregate_score_dicts", None)):
        return

    def timeless(scores: Any) -> Any:
        timed = ("fit_time", "score_time")
        return gather([{k: TICK if k in timed else v for k, v in s.items()} for s in scores])

    validation._aggregate_score_dicts = timeless


@hooks.hook
def dated(method: str, moment: Any) -> Any:
    if not clock or not isinstance(moment, datetime.datetime):
        return moment
    zone = datetime.timezone.utc if method == "utcnow" else moment.tzinfo
    return type(moment).fromtimestamp(clock.read("date"), zone).replace(tzinfo=moment.tzinfo)


def expression(node: ast.expr) -> ast.expr:
    """`datetime` is compiled, so its methods are followed in the code instead of replaced."""
    is_method = isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
    if isinstance(node, ast.Call) and is_method and callee(node) in ("now", "utcnow", "today"):
        return hooks.call(dated, node, callee(node), node)
    return node
