"""Opens a turn in the journal, runs it, and closes it however it ends."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from reasonix_nb.agent import checklist, choices, switching
from reasonix_nb.agent.harvest import harvest
from reasonix_nb.agent.limits import Paused
from reasonix_nb.agent.loop import Loop
from reasonix_nb.agent.turn import Turn, reasoning_in
from reasonix_nb.errors import Conflict, ReasonixError
from reasonix_nb.event_buffer import EventBuffer
from reasonix_nb.events import Notice, Status, TurnFinished, TurnStarted, Verdict
from reasonix_nb.gate import Refused
from reasonix_nb.interrupts import uninterrupted
from reasonix_nb.store.records import TurnClosed, TurnOpened
from reasonix_nb.tools import review
from reasonix_nb.tools.run import run_cells

_HOW_TO_ALLOW = (
    "Nobody was there to approve, so nothing more was run or written. To allow it, ask in auto "
    'mode: `%%reasonix auto`, `--mode auto` on the command line, or `mode="auto"` in Python.'
)
_NOT_VERIFIED = (
    "The edits were not shown to keep every result, so they wait for a person. "
    "`%reasonix apply` or `agent.apply()` applies them."
)


@dataclass
class Task:
    prompt: str
    mode: str
    attachments: Sequence[str] = ()
    rerun: str = ""
    """A failed cell, to be run again once it is mended."""
    harvest: bool = False
    carries_out: int = 0
    """The turn whose checklist this one works through."""


def conduct(loop: Loop, task: Task, buffer: EventBuffer, ticker: checklist.Ticker | None) -> Turn:
    """`buffer` fills with the events that the loop emits."""
    model, context = loop.model, loop.context
    started, conversation = time.monotonic(), model.conversation
    status: Status = "failed"
    text = ""
    verdict: Verdict | None = None
    interrupted, chosen = False, choices.untold(conversation)
    task.attachments = [*chosen, *task.attachments]
    try:
        opened = TurnOpened(model.turn, time.time(), loop.thread.name, task.mode, task.prompt)
        conversation.record(opened)
        context.emit(TurnStarted(model.turn, task.prompt, task.mode, model.client.endpoint.model))
        if switch := switching.cold_start(model.settings, loop.thread):
            context.emit(Notice(switch))
        if ticker:
            ticker.show()
        ended, text = _carry_out(loop, task)
        if task.mode == "plan" and ended == "answered":
            checklist.draw_up(loop, text)
        if offer := switching.offer_pro(model.settings, loop.thread, loop.toolbox.failures):
            context.emit(Notice(offer))
        if checked := context.checks.verdict():
            verdict = checked.verdict
        if task.mode != "chat":
            review.show_pending(context)
        interrupted = task.harvest and not _harvest(loop, buffer)
        status = ended
    except KeyboardInterrupt:
        status = "stopped"
        raise
    finally:
        with uninterrupted():
            if status in ("stopped", "failed") and context.workspace.has_draft:
                context.emit(Notice("The draft is kept: `%reasonix diff`, `apply` or `reject`."))
            if chosen and any(chosen[0] in message.content for message in loop.thread.log):
                choices.mark_told(conversation)
            seconds = time.monotonic() - started
            context.emit(TurnFinished(status, model.totals(), seconds, model.server_notice))
            events = buffer.events
            if conversation.turns and conversation.turns[-1].number == model.turn:
                conversation.close_turn(TurnClosed(model.turn, status, text, verdict, events))
    return Turn(model.turn, status, text, verdict, events, conversation, interrupted)


def _harvest(loop: Loop, buffer: EventBuffer) -> bool:
    """Never fails the turn. False if it was stopped."""
    try:
        harvest(loop.model, reasoning_in(buffer.events))
    except ReasonixError as error:
        loop.context.emit(Notice(f"No plan was harvested. {error}"))
    except KeyboardInterrupt:
        loop.context.emit(Notice("The harvest was stopped."))
        return False
    return True


def _carry_out(loop: Loop, task: Task) -> tuple[Status, str]:
    context, answer = loop.context, ""
    status: Status
    try:
        if context.must_verify:
            context.checks.start_early()
        answer = loop.run(task.prompt, task.attachments)
        if task.mode in ("code", "auto"):
            if task.rerun and (context.workspace.has_draft or context.workspace.applied()):
                _rerun(loop, task.rerun)
            review.conclude(context)
            review.note_stale(context)
        return "answered", answer
    except Refused as refusal:
        if refusal.decision.answer == "nobody":
            waiting = refusal.approval.needs_person and refusal.approval.verdict
            status, words = "unapproved", _NOT_VERIFIED if waiting else _HOW_TO_ALLOW
        elif refusal.decision.note:
            return _carry_out(loop, Task(refusal.decision.note, task.mode, rerun=task.rerun))
        else:
            status, words = "refused", "You said no, so that step was not taken."
    except (Paused, Conflict) as pause:
        status, words = "paused", str(pause)
    context.emit(Notice(words, warning=status != "refused"))
    return status, f"{answer}\n\n{words}".strip()


def _rerun(loop: Loop, failed: str) -> None:
    workspace = loop.context.workspace
    if not workspace.document.writable or (failed in loop.context.ran and not workspace.has_draft):
        return
    cells = workspace.cells()
    due = {failed, *workspace.draft(cells).new}
    if handles := [cell.id for cell in workspace.drafted(cells) if cell.id in due and cell.code]:
        run_cells(loop.context, handles)
