"""Plan mode's answer as a list of steps, and the ticking of those steps as they are done."""

import re

from reasonix_nb.agent.prompts import PROMPTS
from reasonix_nb.events import Checklist, Edited, Event, Steps, ToolFinished
from reasonix_nb.llm.numbered_list import split
from reasonix_nb.store.records import Listed
from reasonix_nb.store.thread import Thread
from reasonix_nb.tools.context import ToolContext
from reasonix_nb.tools.tags import note

TITLE = "Plan"

_TAG = re.compile(r"(?i)\[steps? ([\d,\s–-]{1,200})\]")
_SPAN = re.compile(r"(\d+)(?:\s*[–-]\s*(\d+))?")


def record_checklist(context: ToolContext, answer: str) -> None:
    if steps := tuple((step, False) for step in split(answer)[1]):
        conversation, turn = context.workspace.conversation, context.workspace.turn
        conversation.record(Listed(turn, steps))
        context.emit(Checklist(TITLE, conversation.checklists[turn], turn))


def as_note(steps: Steps) -> str:
    lines = [f"{n}. {'(done) ' if done else ''}{text}" for n, (text, done) in enumerate(steps, 1)]
    return note("\n".join([PROMPTS["steps"], *lines]))


class StepTracker:
    """Ticks the steps that the model tags its calls with, once those calls have succeeded."""

    def __init__(self, context: ToolContext, thread: Thread, planned_in: int) -> None:
        self._context, self._thread = context, thread
        self._turn = planned_in
        self._steps = context.workspace.conversation.checklists[planned_in]
        self._clean = True
        self._drafted: dict[int, set[str]] = {}
        """The steps that wait for the draft, and the changes that it held at the time."""

    def show(self) -> None:
        self._context.emit(Checklist(TITLE, self._steps))

    def __call__(self, event: Event) -> None:
        if isinstance(event, ToolFinished):
            self._finished(event.ok)
        elif isinstance(event, Edited):
            applied = {diff.key for diff in event.diffs if event.outcome == "applied"}
            self._tick({step for step, keys in self._drafted.items() if keys <= applied})
            self._drafted = {}

    def _finished(self, ok: bool) -> None:
        log, draft = self._thread.log, self._context.draft
        place = next(at for at in reversed(range(len(log))) if log[at].tool_calls)
        reply = log[place]
        self._clean = ok and (self._clean or log[-1] is reply)
        # The log holds the results of the reply's earlier calls, but not yet this one's.
        if not self._clean or len(log) - place < len(reply.tool_calls):
            return
        named = self._named(reply.content + "".join(call.arguments for call in reply.tool_calls))
        if draft:
            keys = draft.changes().keys()
            self._drafted |= dict.fromkeys(named, keys)
        else:
            self._tick(named)

    def _named(self, text: str) -> set[int]:
        spans = [span for tag in _TAG.findall(text) for span in _SPAN.findall(tag)]
        numbers = range(1, len(self._steps) + 1)
        return {n for n in numbers for low, high in spans if int(low) <= n <= int(high or low)}

    def _tick(self, numbers: set[int]) -> None:
        steps = tuple((text, done or n in numbers) for n, (text, done) in enumerate(self._steps, 1))
        if steps != self._steps:
            self._steps = steps
            self._context.workspace.conversation.record(Listed(self._turn, steps))
            self.show()
