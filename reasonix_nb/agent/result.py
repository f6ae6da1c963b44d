"""A finished turn: its answer, its bill and the events that redraw it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from msgspec import structs

from reasonix_nb.events import (
    Checklist,
    Edited,
    Event,
    Harvested,
    Status,
    Thought,
    Totals,
    TurnFinished,
    Verdict,
    Verified,
)
from reasonix_nb.store.conversation import Conversation

if TYPE_CHECKING:
    from reasonix_nb.agent.plan_state import PlanState


@dataclass(frozen=True)
class Turn:
    """What `Agent.ask` returns. Its verdict is about the notebook at that moment."""

    number: int
    status: Status
    text: str
    verdict: Verdict | None
    events: tuple[Event, ...] = field(repr=False)
    conversation: Conversation = field(repr=False, compare=False)
    interrupted: bool = field(default=False, repr=False)
    """Stop came during the harvest, when the turn itself was already done."""

    @property
    def plan(self) -> "PlanState | None":
        """The harvested plan with the user's choices so far; None until there is one."""
        if self.number not in self.conversation.plans:
            return None
        from reasonix_nb.agent.plan_state import PlanState

        return PlanState.of(self.conversation.plans[self.number])

    @property
    def totals(self) -> Totals:
        finished = (event for event in self.events if isinstance(event, TurnFinished))
        return next((event.totals for event in finished), Totals())

    @property
    def cost(self) -> float | None:
        """In the `currency` setting. None if the price or the usage is unknown."""
        return self.totals.cost

    @property
    def reasoning(self) -> str:
        return reasoning_in(self.events)

    def summary(self) -> dict[str, Any]:
        """The turn as plain data."""
        edits = [event for event in self.events if isinstance(event, Edited)]
        return {
            "status": self.status,
            "text": self.text,
            "verdict": self.verdict,
            **structs.asdict(self.totals),
            "edits": [
                {"outcome": event.outcome, "where": diff.label, "diff": "\n".join(diff.unified())}
                for event in edits
                for diff in event.diffs
            ],
            "plan": plan.model_dump() if (plan := self.plan) else None,
            "notice": next(
                (e.server_notice for e in self.events if isinstance(e, TurnFinished)), ""
            ),
        }


def last_verdict(events: Sequence[Event]) -> Verified | None:
    return next((event for event in reversed(events) if isinstance(event, Verified)), None)


def reasoning_in(events: Sequence[Event]) -> str:
    return "\n\n".join(event.text for event in events if isinstance(event, Thought))


def with_current_plans(
    events: Sequence[Event], conversation: Conversation, turn: int
) -> tuple[Event, ...]:
    """The events with the turn's plan and checklist as they stand now, after any clicks."""
    kept: list[Event] = [
        structs.replace(event, items=conversation.checklists[turn])
        if isinstance(event, Checklist) and event.turn
        else event
        for event in events
        if not isinstance(event, Harvested)
    ]
    if turn in conversation.plans:
        finished = bool(kept) and isinstance(kept[-1], TurnFinished)
        kept.insert(len(kept) - finished, Harvested(turn, conversation.plans[turn]))
    return tuple(kept)
