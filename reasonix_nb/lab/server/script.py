"""The practice server's scripted replies and faults, and how a request selects one."""

import json
import re
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from reasonix_nb.cache_model.segments import text_of
from reasonix_nb.errors import ReasonixError
from reasonix_nb.llm.messages import Json

HTTP_FAULTS = {
    "content_risk": (400, "invalid_request_error", "Content Exists Risk"),
    "bad_key": (401, "authentication_error", "Authentication Fails, Your api key is invalid"),
    "no_balance": (402, "unknown_error", "Insufficient Balance"),
    "rate_limit": (429, "rate_limit_error", "Too many requests. Please lower your concurrency."),
    "server_error": (500, "internal_error", "Internal Server Error"),
    "busy": (503, "service_unavailable_error", "Service is too busy."),
}
STREAM_FAULTS = (
    "error_in_200",
    "keep_alive",
    "silence",
    "cut",
    "empty_body",
    "insufficient_system_resource",
)
_NOTES = re.compile(r"(?:\s*<([a-z_]+)(?: [^>\n]*)?>.*?</\1>)*\s*", re.DOTALL)


@dataclass(frozen=True)
class Call:
    """A scripted tool call, with its arguments as JSON text."""

    name: str
    arguments: str


def call(name: str, /, *, raw: str | None = None, **arguments: Any) -> Call:
    """A scripted tool call. `raw` is sent in place of the arguments, valid or not."""
    return Call(name, json.dumps(arguments, ensure_ascii=False) if raw is None else raw)


class Say:
    """A scripted reply. `reasoning=None` leaves the field out; `delay` spaces the chunks."""

    def __init__(
        self,
        text: str | Call = "",
        *calls: Call,
        reasoning: str | None = "",
        finish_reason: str | None = None,
        delay: float = 0.0,
    ) -> None:
        self.text, self.calls = (text, calls) if isinstance(text, str) else ("", (text, *calls))
        self.reasoning = reasoning
        self.finish_reason = finish_reason or ("tool_calls" if self.calls else "stop")
        self.delay = delay


class Fault:
    """A scripted failure. `say` is the reply in progress when a stream fault interrupts it.

    `after` is how many chunks of it get through: half, unless given.
    """

    def __init__(
        self,
        kind: str,
        say: Say | str | None = None,
        *,
        after: int | None = None,
        retry_after: float | None = None,
    ) -> None:
        if kind not in (kinds := (*HTTP_FAULTS, *STREAM_FAULTS)):
            raise ReasonixError(f"There is no fault `{kind}`. Choose one of {', '.join(kinds)}.")
        self.kind = kind
        self.say = Say(say) if isinstance(say, str) else say
        self.after = after
        self.retry_after = retry_after


Step = str | Call | Say | Fault | Callable[[Json], "Step"]

NEEDS_A_KEY = Say(
    "The practice server has no script for this prompt, so this needs a key. "
    "Get one at platform.deepseek.com, restart the kernel and run `%reasonix login`."
)


class Script:
    """Chooses each request's step: a queued one, else one matching the prompt, else the default."""

    def __init__(self, otherwise: Step) -> None:
        self._queue: deque[Step] = deque()
        self._by_words: dict[str, list[Step]] = {}
        self._consecutive_faults = 0
        self._otherwise = _validate_steps([otherwise])[0]

    def add(self, steps: Iterable[Step]) -> None:
        self._queue.extend(_validate_steps(steps))

    def on(self, words: str, steps: Iterable[Step]) -> None:
        self._by_words.pop(words.casefold(), None)
        self._by_words[words.casefold()] = _validate_steps(steps)

    def next(self, body: Json) -> Step:
        if self._queue:
            return self._queue.popleft()
        prompt, replies = latest_prompt(body)
        for words, steps in reversed(self._by_words.items()):
            if words in prompt.casefold():
                return self._resume(steps, replies)
        return self._otherwise

    def _resume(self, steps: list[Step], replies: int) -> Step:
        """The request shows how many replies arrived, but not how many faults came since."""
        starts = [0, *(i + 1 for i, step in enumerate(steps) if not isinstance(step, Fault))]
        remaining = (
            steps[starts[replies] + self._consecutive_faults :] if replies < len(starts) else []
        )
        step = remaining[0] if remaining else self._otherwise
        self._consecutive_faults = self._consecutive_faults + 1 if isinstance(step, Fault) else 0
        return step


def resolve(step: Step, body: Json) -> Say | Fault:
    while callable(step):
        step = _validate_steps([step(body)])[0]
    return Say(step) if isinstance(step, str | Call) else step


def latest_prompt(body: Json) -> tuple[str, int]:
    """The last thing that the user typed, without the agent's notes, and the replies since."""
    replies = 0
    for message in reversed(body["messages"]):
        replies += message["role"] == "assistant"
        if message["role"] == "user" and (prompt := _NOTES.sub("", text_of(message), count=1)):
            return prompt, replies
    return "", replies


def _validate_steps(steps: Iterable[Step]) -> list[Step]:
    steps = list(steps)
    for step in steps:
        if not (isinstance(step, str | Call | Say | Fault) or callable(step)):
            raise ReasonixError(
                f"A step is text, call(), Say(), Fault() or a function, not {type(step).__name__}."
            )
    return steps
