"""Buttons in static outputs. The extension reports a click, and is sent the output redrawn.

A button holds a random ticket that only this kernel knows, so one that was saved with a
notebook, or forged, does nothing. Nothing from the page is ever run as code.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from reasonix_nb.agent.agent import BaseAgent
from reasonix_nb.agent.turn import up_to_date
from reasonix_nb.errors import ReasonixError
from reasonix_nb.events import Checklist, Event, Harvested, Notice, Stale, TurnStarted
from reasonix_nb.store.conversation import Conversation
from reasonix_nb.ui import render_html

_LONGEST_TEXT = 10_000


@dataclass
class Output:
    agent: BaseAgent
    conversation: Conversation
    events: Sequence[Event]
    above: str
    ticket: str

    @property
    def turn(self) -> int:
        for event in self.events:
            if isinstance(event, TurnStarted | Harvested):
                return event.number if isinstance(event, TurnStarted) else event.turn
        return 0

    def bundle(self) -> dict[str, str]:
        events = self.events = up_to_date(self.events, self.conversation, self.turn)
        current = self.conversation is self.agent.session.conversation
        due = set(self.agent.session.stale if current else ())
        events = tuple(e for e in events if not isinstance(e, Stale) or due.intersection(e.handles))
        if self.agent.planned_in() != self.turn:
            events = tuple(map(_no_longer_editable, render_html.without_repeated_steps(events)))
        return render_html.bundle(events, above=self.above, ticket=self.ticket * current)

    def act(self, verb: str, number: int, text: str) -> None:
        agent = self.agent
        if self.conversation is not agent.session.conversation:
            raise ReasonixError("This belongs to another conversation. Run the cell again.")
        if verb == "refresh":
            self._refresh()
        elif verb == "harvest":
            agent.harvest(self.turn)
        elif verb in ("add", "reword", "raise", "remove"):
            self._edit_checklist(verb, number, text)
        else:
            agent.choose(number, "" if verb == "clear" else verb, text, turn=self.turn)

    def _refresh(self) -> None:
        happened: list[Event] = []
        if self.agent.session.stale:
            with self.agent.watched(happened.append):
                self.agent.refresh()
        instead = happened or [Notice("No cell is waiting to be run again.")]
        parts = (instead if isinstance(event, Stale) else [event] for event in self.events)
        self.events = [event for part in parts for event in part]

    def _edit_checklist(self, verb: str, number: int, text: str) -> None:
        if self.agent.planned_in() != self.turn:
            raise ReasonixError("This plan is no longer the one that `apply` would carry out.")
        steps = list(self.agent.checklist())
        shown = (list(e.items) for e in self.events if isinstance(e, Checklist) and e.turn)
        if verb != "add" and (steps not in shown or number >= len(steps)):
            return  # Changed elsewhere, so the number may mean another step. The redraw shows it.
        if verb == "add":
            steps.append((text, False))
        elif verb == "raise":
            steps.insert(number - 1, steps.pop(number))
        else:
            steps[number] = text if verb == "reword" else "", steps[number][1]
        self.agent.set_checklist(steps)


def _no_longer_editable(event: Event) -> Event:
    return Checklist(event.title, event.items) if isinstance(event, Checklist) else event


class Clicks:
    def __init__(self) -> None:
        self._outputs: dict[str, Output] = {}

    def offer(self, agent: BaseAgent, events: Sequence[Event], above: str = "") -> Output:
        ticket = secrets.token_hex(12)
        self._outputs[ticket] = Output(agent, agent.session.conversation, events, above, ticket)
        return self._outputs[ticket]

    def take(self, button: str, text: str) -> Output:
        """Do what the button stands for."""
        ticket, _, rest = button.partition(" ")
        verb, _, number = rest.partition(" ")
        if ticket not in self._outputs or not number.isdecimal():
            raise ReasonixError("These buttons are from an earlier kernel. Run the cell again.")
        if len(text) > _LONGEST_TEXT:
            raise ReasonixError(f"That is over the limit of {_LONGEST_TEXT:,} characters.")
        self._outputs[ticket].act(verb, int(number), text)
        return self._outputs[ticket]
