"""Takes the draft, and any cells to run after it, through verification and the gate."""

from collections.abc import Sequence

from reasonix_nb.editing.draft import NOT_WRITABLE, Draft, conflict_notice
from reasonix_nb.editing.history import History
from reasonix_nb.errors import ReasonixError
from reasonix_nb.events import Code, Edited, Notice
from reasonix_nb.gate import Approval, Decision, Refused
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.store.records import Drafted
from reasonix_nb.tools.context import ToolContext
from reasonix_nb.ui.render_text import counted, listed

_PENDING = "Your draft is not applied yet."
_SET_ASIDE = "An earlier draft waits for the user. It is not in the notebook or in your draft."
_DRAFT_NEWS = {
    "applied": "Your draft was applied.",
    "rejected": "The user rejected your draft.",
    "undone": "The user undid a turn's edits.",
    "redone": "The user restored the undone edits.",
}


def approve_and_apply(context: ToolContext, to_run: Sequence[Cell] = ()) -> None:
    """Get one approval for the draft and for running `to_run` after it, and apply the draft."""
    context.gate.forbid_in_plan()
    draft, workspace = context.draft, context.workspace
    cells = workspace.cells()
    if workspace.document.writable:
        draft.require_no_conflict(cells)
    if not (workspace.document.writable and draft.changes(cells)):
        approve_code(context, to_run)
        return
    if draft.must_verify:
        draft.verify()
    while (decision := _review(context, to_run)).answer == "recheck":
        draft.verify()
    if decision.only and set(decision.only).intersection(draft.conflicts(workspace.cells())):
        draft.keep_only(decision.only)  # The apply will stop, and the choice must outlast that.
    draft.apply(decision.only, whole=decision.only is None)
    stored = workspace.conversation.draft
    if to_run and stored and not stored.left_out:
        draft_news(context)  # The run's result tells it.


def apply_files(context: ToolContext) -> None:
    """Code that is about to run must find the drafted files on disk."""
    if context.workspace.document.writable and context.draft.changes().files:
        require_complete(context)
        approve_and_apply(context)


def require_complete(context: ToolContext) -> None:
    """In `auto` the model gets the chance to finish its draft, before a person is asked."""
    if context.gate.mode == "auto" and context.draft.is_incomplete and context.draft.changes():
        raise ReasonixError(
            "Not run: one of your edits failed. Correct it first. If it is not needed, answer "
            "without a call, and the user will decide."
        )


def approve_code(context: ToolContext, to_run: Sequence[Cell], scratch: str = "") -> None:
    """Get approval to run cells, and then scratch code, with the draft left as it is."""
    code, count = _code(context, to_run), counted(len(to_run), "cell")
    if not scratch:
        context.gate.check(Approval(f"Run {count}?", code=code))
        return
    question = f"Run {count}, then this code?" if to_run else "Run this code?"
    context.gate.check(Approval(question, code=(*code, Code("scratch code", scratch))))


def offer_draft(context: ToolContext) -> None:
    """The end of a turn: `code` asks about the draft, and `auto` applies it if it may."""
    draft, document = context.draft, context.workspace.document
    if not draft:
        return
    cells = context.workspace.cells()
    draft.require_no_conflict(cells)
    if not (changes := draft.changes(cells)):
        return
    if document.writable:
        approve_and_apply(context)
        return
    if draft.must_verify:
        draft.verify()
    inserted = [cell for key, cell in changes.new.items() if key not in changes.old]
    document.offer([cell.source for cell in inserted if cell.kind == "code"])


def show_pending(draft: Draft) -> None:
    workspace = draft.workspace
    if changes := draft.changes():
        workspace.emit(Edited("pending", workspace.diffs(changes)))
        if not workspace.document.writable:
            workspace.emit(Notice(NOT_WRITABLE))
    if draft and (keys := draft.unreported_conflicts(cells := workspace.cells())):
        workspace.emit(conflict_notice(workspace.labels(keys, cells)))


def show_stale(draft: Draft) -> None:
    """Say where what was just written has left the kernel, or a file's outputs, behind."""
    workspace = draft.workspace
    if not workspace.last_action:
        return
    if not workspace.kernel.is_managed or workspace.last_action != "apply":
        if stale := workspace.stale():
            workspace.emit(stale)
        return
    # A managed kernel catches up by itself; what stays behind is what the file shows.
    cells = workspace.cells()
    shown = [cell.id for cell in workspace.outdated_outputs.among(cells) if cell.outputs]
    if shown and not draft.is_proved(cells):
        places = listed(workspace.labels(shown, cells))
        workspace.emit(Notice(f"Not run again, so the saved outputs may be out of date: {places}."))


def draft_news(context: ToolContext) -> str:
    """What became of the draft, unless the model has been told."""
    conversation = context.workspace.conversation
    stored = conversation.draft
    if not stored:
        return ""
    waiting = _PENDING if context.draft else _SET_ASIDE if stored.revision else ""
    # The same draft is set aside in `auto` and not in `code`.
    state = f"{conversation.draft_number}{' aside' if waiting == _SET_ASIDE else ''}"
    if not context.view.mark_seen("draft", state):
        return ""
    return f"{_outcome_news(context, stored)} {waiting}".strip()


def _outcome_news(context: ToolContext, stored: Drafted) -> str:
    conversation = context.workspace.conversation
    if stored.outcome == "applied" and stored.left_out:
        return f"Only part of your draft was applied. Left out: {' '.join(stored.left_out)}."
    if stored.outcome == "applied" and conversation.checkpoints:
        history = History(context.workspace, context.workspace.cells())
        if "missing" in history.edits(conversation.checkpoints[-1].turn).values():
            return "The notebook no longer holds all of the edits that were applied."
    return _DRAFT_NEWS.get(stored.outcome, "")


def _review(context: ToolContext, to_run: Sequence[Cell]) -> Decision:
    draft, workspace = context.draft, context.workspace
    cells = workspace.cells()
    question = "Apply these edits"
    if to_run:
        question += f" and run {counted(len(to_run), 'cell')}"
    origin = "This draft holds edits from an earlier turn. " if draft.is_left_over else ""
    if draft.is_incomplete:
        origin += "One of the model's edits failed, so this draft may be incomplete. "
    approval = Approval(
        f"{origin}{question}?",
        workspace.diffs(draft.changes(cells)),
        _code(context, to_run),
        draft.verdict(cells),
        applies=True,
        needs_person=not draft.auto_may_apply(cells),
    )
    try:
        return context.gate.check(approval)
    except Refused as refusal:
        if refusal.decision.answer == "recheck":
            return refusal.decision
        if refusal.decision.answer == "no" and not refusal.decision.note:
            draft.reject()
        raise


def _code(context: ToolContext, to_run: Sequence[Cell]) -> tuple[Code, ...]:
    if not to_run:
        return ()
    labels = context.workspace.labels((cell.id for cell in to_run), context.draft.cells())
    return tuple(Code(label, cell.code) for label, cell in zip(labels, to_run, strict=True))
