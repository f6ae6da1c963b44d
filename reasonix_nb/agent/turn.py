"""One turn from start to end: send the prompt, carry out the calls, offer the draft, close."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from reasonix_nb.agent import checklist, compaction, harvest, repair, switching
from reasonix_nb.agent.limits import Limits, Paused
from reasonix_nb.agent.notes import context_notes, variable_notes
from reasonix_nb.agent.prompts import PROMPTS, prefix
from reasonix_nb.agent.result import Turn, last_verdict, reasoning_in
from reasonix_nb.agent.session import Session
from reasonix_nb.cache_model.tokens import estimate_tokens
from reasonix_nb.errors import Conflict, ReasonixError
from reasonix_nb.event_buffer import EventBuffer
from reasonix_nb.events import Notice, Retracted, Said, Status, TurnFinished, TurnStarted, Verified
from reasonix_nb.gate import Refused
from reasonix_nb.interrupts import uninterrupted
from reasonix_nb.llm.messages import Message, Reply
from reasonix_nb.notebook.cells import runnable
from reasonix_nb.store.conversation import STOPPED
from reasonix_nb.store.records import TurnClosed, TurnOpened
from reasonix_nb.tools import review
from reasonix_nb.tools.context import ToolContext
from reasonix_nb.tools.run import run_cells
from reasonix_nb.tools.tags import note
from reasonix_nb.tools.toolbox import Stuck, Toolbox

_CUT_SHORT = {
    "length": "The answer reached the output limit and is cut off.",
    "content_filter": "The service's content filter cut the answer off.",
}
_LOOPED = "The model's reply was repeating itself, so it was cut off."
_INCOMPLETE = (
    "One of the model's edits failed, so the others wait for a person. "
    "`%reasonix diff` shows them, and `%reasonix apply` or `agent.apply()` applies them."
)
_NOBODY = (
    "Nobody was there to approve, so nothing more was run or written. To allow it, ask in auto "
    'mode: `%%reasonix auto`, `--mode auto` on the command line, or `mode="auto"` in Python.'
)
_NOT_VERIFIED = (
    "The edits were not shown to keep every result, so they wait for a person. "
    "`%reasonix apply` or `agent.apply()` applies them."
)


@dataclass
class Task:
    """What a turn is asked to do."""

    prompt: str
    mode: str = ""
    attachments: Sequence[str] = ()
    rerun: str = ""
    """A failed cell, to be run again once it is fixed."""
    carries_out: int = 0
    """The turn whose checklist this one works through."""
    is_apart: bool = False
    """It gets a thread of its own, with none of the conversation so far."""


class TurnRunner:
    """`run` is the whole turn."""

    def __init__(self, session: Session, context: ToolContext, task: Task) -> None:
        self._session, self._context, self._task = session, context, task
        self._draft, self._conversation = context.draft, context.workspace.conversation
        self._number = context.workspace.turn
        self._model = session.model(context, self._number)
        is_chat = task.mode == "chat"
        name = f"run {self._number}" if task.is_apart else "chat" if is_chat else "main"
        self._thread = self._conversation.thread(name, prefix(context.settings, chat=is_chat))
        context.view.known = self._thread.known
        self._toolbox, self._limits = Toolbox(context), Limits(self._model, context.gate)
        self._events = EventBuffer()
        self._has_tools = bool(self._thread.prefix.tools)
        self._may_compact = self._may_nudge = True

    def run(self) -> Turn:
        task, context = self._task, self._context
        choices = harvest.choice_notes(self._conversation)
        attachments = [*choices, *task.attachments, *variable_notes(context, task.prompt)]
        status: Status = "failed"
        text, started, interrupted = "", time.monotonic(), False
        with ExitStack() as listening:
            listening.enter_context(self._session.watched(self._events.add))
            try:
                self._open(listening)
                ending, text = self._work([*attachments, task.prompt])
                self._report(ending, text)
                interrupted = context.settings.harvest and not self._harvest()
                status = ending
            except KeyboardInterrupt:
                status = "stopped"
                raise
            finally:
                closed = self._close(status, text, time.monotonic() - started, choices)
        fields = closed.number, closed.status, closed.text, closed.verdict, closed.events
        return Turn(*fields, self._conversation, interrupted)

    def _work(self, request: Sequence[str]) -> tuple[Status, str]:
        """Get the model's answer and have the draft approved. Returns how that ended."""
        context, answer = self._context, ""
        status: Status
        try:
            answer = self._converse(request)
            if self._task.mode in ("code", "auto"):
                self._rerun_failed_cell()
                review.offer_draft(context)
            return "answered", answer
        except Refused as refusal:
            if refusal.decision.note:
                return self._work([refusal.decision.note])
            status, reason = self._explain(refusal)
        except Stuck:
            status, reason = "paused", "Stopped, because the model kept repeating itself."
        except (Paused, Conflict) as pause:
            status, reason = "paused", str(pause)
        context.emit(Notice(reason, warning=status != "refused"))
        return status, f"{answer}\n\n{reason}".strip()

    def _converse(self, request: Sequence[str]) -> str:
        """Send the request, and carry out tool calls until the model answers."""
        self._make_room(sum(map(estimate_tokens, request)))
        self._send(*request)
        while calls := (reply := self._next_reply(request)).message.tool_calls:
            for call_id, result in self._toolbox.run(calls, reply.finish_reason):
                self._log(Message("tool", result.text, call_id=call_id, images=result.images))
                if result.answer:
                    self._context.emit(Said(result.answer))
                    return result.answer
        if warning := _CUT_SHORT.get(reply.finish_reason):
            self._context.emit(Notice(warning, warning=True))
        return reply.message.content

    def _next_reply(self, request: Sequence[str]) -> Reply:
        emit = self._context.emit
        self._limits.check()
        if self._make_room():
            self._send(note(PROMPTS["carry_on"]), *request)
        reply = self._reply_without_loop()
        if self._has_tools:
            reply = repair.repaired(reply, emit)
        self._log(message := reply.message)
        is_empty = not (message.content.strip() or message.tool_calls)
        may_act = self._has_tools and self._task.mode != "plan"
        stops_short = may_act and repair.stops_short(
            message, has_edits=self._has_edits(), edit_failed=self._draft.is_incomplete
        )
        if self._may_nudge and (is_empty or stops_short):
            self._may_nudge = False
            self._log(repair.nudge(message, emit, has_tools=self._has_tools))
            return self._next_reply(request)
        # Edits are shown whatever the model says, so they do without an answer.
        if is_empty and not self._has_edits():
            raise Paused("The model gave no answer, even when asked again. Try rewording it.")
        return reply

    def _has_edits(self) -> bool:
        """This turn has drafted or applied something."""
        is_drafted = self._draft and self._conversation.draft_turn == self._number
        return bool(is_drafted or self._context.workspace.edits_written())

    def _reply_without_loop(self) -> Reply:
        """A reply that loops is never logged: sent back, it would breed the next loop."""
        for is_last in (False, True):
            reply = self._model.reply(self._thread, "turn")
            if reply.finish_reason != "echo":
                return reply
            self._context.emit(Retracted(_LOOPED if is_last else f"{_LOOPED} Trying once more."))
            self._log(Message("assistant", STOPPED))
            if not is_last:
                self._log(Message("user", note(PROMPTS["looped"])))
        raise Paused(
            "The model kept repeating itself. Try rewording the prompt, or another effort."
        )

    def _make_room(self, adding: int = 0) -> bool:
        """Compact the log if it is nearly full. True if that was done."""
        if not self._may_compact or not compaction.is_full(
            self._thread, self._context.window, adding
        ):
            return False
        self._may_compact = compaction.compact(self._model, self._thread)
        return self._may_compact

    def _send(self, *parts: str) -> None:
        notes = context_notes(self._context) if self._has_tools else []
        self._log(Message("user", "\n\n".join([*notes, *parts])))

    def _log(self, message: Message) -> None:
        told, self._context.view.told = self._context.view.told, {}
        self._conversation.log(self._thread, message, told)

    def _rerun_failed_cell(self) -> None:
        """After `fix`, run the cell that failed and those edited, unless the model has."""
        workspace, failed = self._context.workspace, self._task.rerun
        if not failed or not workspace.document.writable:
            return
        cells = workspace.cells()
        if not (self._draft or workspace.edits_written()):
            return
        outdated = {cell.id for cell in workspace.outdated_outputs.among(cells)}
        if self._draft or failed in outdated or any(c.has_failed for c in cells if c.id == failed):
            due = {failed, *self._draft.changes(cells).new}
            if handles := [c.id for c in runnable(self._draft.cells(cells)) if c.id in due]:
                run_cells(self._context, handles)

    def _explain(self, refusal: Refused) -> tuple[Status, str]:
        answer, approval = refusal.decision.answer, refusal.approval
        if answer == "no":
            return "refused", "You said no, so that step was not taken."
        if answer == "reloaded":
            return "paused", "The page was reloaded before you answered, so nothing more was done."
        if approval.applies and self._draft.is_incomplete:
            return "unapproved", _INCOMPLETE
        is_unproved = (
            approval.needs_person and approval.verdict and approval.verdict.verdict != "same"
        )
        return "unapproved", _NOT_VERIFIED if is_unproved else _NOBODY

    def _open(self, listening: ExitStack) -> None:
        task, context, thread = self._task, self._context, self._thread
        opened = TurnOpened(self._number, time.time(), thread.name, task.mode, task.prompt)
        self._conversation.record(opened)
        model = self._model.client.endpoint.model
        context.emit(TurnStarted(self._number, task.prompt, task.mode, model))
        if price := switching.cold_start(context.settings, thread):
            context.emit(Notice(price))
        if task.carries_out:
            tracker = checklist.StepTracker(context, thread, task.carries_out)
            listening.enter_context(self._session.watched(tracker))
            tracker.show()
        if task.mode == "auto":
            self._draft.set_aside()
        if self._draft.must_verify and task.mode in ("code", "auto"):
            self._draft.start_verifying()

    def _report(self, status: Status, answer: str) -> None:
        """Say what the turn leaves behind: a plan, stale cells, a lapsed verdict, a draft."""
        context, mode = self._context, self._task.mode
        if mode == "plan" and status == "answered":
            checklist.record_checklist(context, answer)
        if self._draft.is_incomplete and not self._has_edits():
            context.emit(Notice("No edit went through, so nothing has changed.", warning=True))
        review.show_stale(self._draft)
        if offer := switching.offer_more(context.settings, self._thread, self._toolbox.failures):
            context.emit(Notice(offer))
        if self._verdict():
            self._draft.announce_lapse()
        if mode != "chat":
            review.show_pending(self._session.read())  # Also one that was set aside.
        if mode == "plan" and self._draft.changes():
            has_plan = self._number in self._conversation.checklists
            then = " first, and the plan next" if has_plan else ""
            context.emit(Notice(f"`%reasonix apply` applies this draft{then}."))

    def _harvest(self) -> bool:
        """Never fails the turn. False if it was stopped."""
        try:
            harvest.harvest(self._model, reasoning_in(self._events.events))
        except ReasonixError as error:
            self._context.emit(Notice(f"No plan was harvested. {error}"))
        except KeyboardInterrupt:
            self._context.emit(Notice("The harvest was stopped."))
            return False
        return True

    def _close(self, status: Status, text: str, seconds: float, choices: list[str]) -> TurnClosed:
        conversation, model, emit = self._conversation, self._model, self._context.emit
        with uninterrupted():
            is_cut_short = status in ("stopped", "failed")
            if is_cut_short and self._draft:
                emit(Notice("The draft is kept: `%reasonix diff`, `apply` or `reject`."))
            if choices and any(choices[0] in message.content for message in self._thread.log):
                harvest.mark_choices_sent(conversation)
            emit(TurnFinished(status, model.totals(), seconds, model.server_notice))
            verdict = last.verdict if (last := self._verdict()) and not is_cut_short else None
            closed = TurnClosed(self._number, status, text, verdict, self._events.events)
            if len(conversation.turns) == self._number:
                conversation.close_turn(closed)
        return closed

    def _verdict(self) -> Verified | None:
        return last_verdict(self._events.events)
