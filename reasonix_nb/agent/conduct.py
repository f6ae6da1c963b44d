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
from reasonix_nb.event_buffer import Tape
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


def conduct(loop: Loop, task: Task, tape: Tape, ticker: checklist.Ticker | None) -> Turn:
    """`tape` fills with the events that the loop emits."""
    model, bench = loop.model, loop.bench
    started, conversation = time.monotonic(), model.conversation
    status: Status = "failed"
    text = ""
    verdict: Verdict | None = None
    interrupted, chosen = False, choices.untold(conversation)
    task.attachments = [*chosen, *task.attachments]
    try:
        opened = TurnOpened(model.turn, time.time(), loop.thread.name, task.mode, task.prompt)
        conversation.record(opened)
        bench.emit(TurnStarted(model.turn, task.prompt, task.mode, model.client.endpoint.model))
        if switch := switching.cold_start(model.settings, loop.thread):
            bench.emit(Notice(switch))
        if ticker:
            ticker.show()
        ended, text = _carry_out(loop, task)
        if task.mode == "plan" and ended == "answered":
            checklist.draw_up(loop, text)
        if offer := switching.offer_pro(model.settings, loop.thread, loop.toolbox.failures):
            bench.emit(Notice(offer))
        if checked := bench.checks.verdict():
            verdict = checked.verdict
        if task.mode != "chat":
            review.show_pending(bench)
        interrupted = task.harvest and not _harvest(loop, tape)
        status = ended
    except KeyboardInterrupt:
        status = "stopped"
        raise
    finally:
        with uninterrupted():
            if status in ("stopped", "failed") and bench.workspace.has_draft:
                bench.emit(Notice("The draft is kept: `%reasonix diff`, `apply` or `reject`."))
            if chosen and any(chosen[0] in message.content for message in loop.thread.log):
                choices.mark_told(conversation)
            seconds = time.monotonic() - started
            bench.emit(TurnFinished(status, model.totals(), seconds, model.server_notice))
            events = tape.events
            if conversation.turns and conversation.turns[-1].number == model.turn:
                conversation.close_turn(TurnClosed(model.turn, status, text, verdict, events))
    return Turn(model.turn, status, text, verdict, events, conversation, interrupted)


def _harvest(loop: Loop, tape: Tape) -> bool:
    """Never fails the turn. False if it was stopped."""
    try:
        harvest(loop.model, reasoning_in(tape.events))
    except ReasonixError as error:
        loop.bench.emit(Notice(f"No plan was harvested. {error}"))
    except KeyboardInterrupt:
        loop.bench.emit(Notice("The harvest was stopped."))
        return False
    return True


def _carry_out(loop: Loop, task: Task) -> tuple[Status, str]:
    bench, answer = loop.bench, ""
    status: Status
    try:
        if bench.must_verify:
            bench.checks.start_early()
        answer = loop.run(task.prompt, task.attachments)
        if task.mode in ("code", "auto"):
            if task.rerun and (bench.workspace.has_draft or bench.workspace.applied()):
                _rerun(loop, task.rerun)
            review.conclude(bench)
            review.note_stale(bench)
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
    bench.emit(Notice(words, warning=status != "refused"))
    return status, f"{answer}\n\n{words}".strip()


def _rerun(loop: Loop, failed: str) -> None:
    workspace = loop.bench.workspace
    if not workspace.document.writable or (failed in loop.bench.ran and not workspace.has_draft):
        return
    cells = workspace.cells()
    due = {failed, *workspace.draft(cells).new}
    if handles := [cell.id for cell in workspace.drafted(cells) if cell.id in due and cell.code]:
        run_cells(loop.bench, handles)
