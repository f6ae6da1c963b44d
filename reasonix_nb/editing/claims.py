"""Brings what a past turn said about the notebook up to date: applied, same, stale."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from reasonix_nb.editing import verdicts
from reasonix_nb.editing.draft import Draft
from reasonix_nb.editing.history import History
from reasonix_nb.events import Diff, Edited, Event, Notice, Outcome, Stale, Verified
from reasonix_nb.notebook.cells import Cell

_OFFERED = "`%reasonix apply` applies them again."


class Claims:
    """Reads the notebook at most once, and only if an event makes a claim about it."""

    def __init__(self, draft: Draft) -> None:
        self._draft, self._workspace = draft, draft.workspace
        self._conversation = draft.workspace.conversation

    def restated(self, events: Sequence[Event], turn: int) -> tuple[Event, ...]:
        """`turn` is 0 for the events of a command."""
        restated = [new for event in events for new in self._restate(event, turn)]
        last = max(
            (n for n, event in enumerate(restated) if isinstance(event, Verified)), default=0
        )
        # A lapsed verdict that a later one follows is worth showing only for what it found.
        return tuple(
            event
            for n, event in enumerate(restated)
            if not (n < last and isinstance(event, Verified) and event.lapsed and not event.html)
        )

    def verdict(self, verdict: Verified) -> Verified:
        cells, changes = self._cells, self._draft.changes(self._cells)
        states = [(cells, {}), *([(changes.onto(cells), changes.files)] if changes else [])]
        if any(verdicts.holds(self._workspace, verdict, *state) for state in states):
            return verdict
        return verdicts.lapsed(verdict)

    def _restate(self, event: Event, turn: int) -> Iterator[Event]:
        match event:
            case Verified() if event.digest or turn:
                yield self.verdict(event)
            case Stale():
                if self._stale and set(event.handles).intersection(self._stale.handles):
                    yield self._stale
            case Edited(outcome="pending") if turn and self._is_pending(turn):
                yield Edited("pending", self._workspace.diffs(self._draft.changes(self._cells)))
            case Edited(outcome="pending" | "applied") if turn:
                yield from self._edits(event, turn)
            case _:
                yield event

    def _is_pending(self, turn: int) -> bool:
        is_its_own = self._conversation.draft_turn <= turn and not self._draft.restores
        return is_its_own and bool(self._draft.changes(self._cells))

    def _edits(self, event: Edited, turn: int) -> Iterator[Event]:
        groups: dict[Outcome, list[Diff]] = {}
        for diff in event.diffs:
            state = self._history.edit(turn, diff.key, was_pending=event.outcome == "pending")
            groups.setdefault("reverted" if state == "undone" else state or "dropped", []).append(
                diff
            )
        for outcome, diffs in groups.items():
            yield Edited(outcome, tuple(diffs))
            if outcome == "missing" and turn in self._draft.restores:
                yield Notice(_OFFERED)

    @cached_property
    def _cells(self) -> list[Cell]:
        return self._workspace.cells()

    @cached_property
    def _history(self) -> History:
        return History(self._workspace, self._cells)

    @cached_property
    def _stale(self) -> Stale | None:
        return self._workspace.stale()
