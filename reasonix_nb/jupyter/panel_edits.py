"""The panel's draft, with a choice for each cell, and its checkpoints."""

from collections.abc import Callable

import ipywidgets as widgets

from reasonix_nb.agent.agent import BaseAgent
from reasonix_nb.editing.history import History
from reasonix_nb.errors import ReasonixError
from reasonix_nb.notebook.revision import Revision
from reasonix_nb.store.conversation import Conversation
from reasonix_nb.ui import markup
from reasonix_nb.ui.review import Picks, push_button, row
from reasonix_nb.ui.transcript import discard, html

Act = Callable[[], object]

_CHECKPOINTS_IN_VIEW = 5


class Edits:
    def __init__(self, agent: BaseAgent, submit: Callable[[Act], None], *, can_write: bool) -> None:
        self._agent, self._submit, self._can_write = agent, submit, can_write
        self._state: object = None
        self.widget = widgets.VBox(layout={"margin": "0 4px"})

    def refresh(self) -> None:
        if (state := self._now()) == self._state:
            return
        conversation, old, self._state = (
            self._agent.session.conversation,
            self.widget.children,
            state,
        )
        self.widget.children = [*self._waiting(conversation), *self._checkpoints(conversation)]
        for widget in old:
            discard(widget)

    def _now(self) -> object:
        conversation = self._agent.session.conversation
        return conversation, conversation.draft_number, len(conversation.closed)

    def _waiting(self, conversation: Conversation) -> list[widgets.Widget]:
        agent = self._agent
        if agent.has_plan():
            return [
                row(self._button("Carry out the plan", agent.apply, primary=True))
            ] * self._can_write
        if not (conversation.draft and conversation.draft.revision):
            return []
        draft = conversation.fetch(conversation.draft.revision, Revision)
        picks = Picks(draft.diffs(agent.session.host.document.language), agent.draft_verdict())

        def apply() -> None:
            agent.reject() if picks.only == () else agent.apply(only=picks.only)

        buttons = [self._button("Apply the ticked", apply, primary=True)] if self._can_write else []
        buttons.append(self._button("Reject all", agent.reject))
        return [html(_heading("Draft")), picks.widget, row(*buttons)]

    def _checkpoints(self, conversation: Conversation) -> list[widgets.Widget]:
        history = History(conversation)
        states = [(steps[0].turn, "applied") for steps in history.applied]
        states += [(step.turn, "undone") for step, _ in reversed(history.undone)]
        if not states:
            return []
        prompts = {turn.number: turn.prompt for turn in conversation.turns}
        lines = [
            markup.div(
                "font-size:12.5px", f"Turn {turn} · <b>{state}</b> · {_start(prompts[turn])}"
            )
            for turn, state in reversed(states)
        ]
        if older := lines[_CHECKPOINTS_IN_VIEW:]:
            lines[_CHECKPOINTS_IN_VIEW:] = [markup.folded(f"{len(older)} earlier", "".join(older))]
        listing = html(_heading("Checkpoints") + "".join(lines))
        listing.layout.flex, listing.layout.min_width = "1 1 200px", "0"
        undo, redo = self._button("Undo", self._agent.undo), self._button("Redo", self._agent.redo)
        undo.disabled = not (history.applied and self._can_write)
        redo.disabled = not (history.undone and self._can_write)
        return [row(listing, undo, redo)]

    def _button(self, label: str, act: Act, *, primary: bool = False) -> widgets.Button:
        state = self._state

        def if_unchanged() -> None:
            # A click waits for a busy kernel, and must not land on a draft that was never seen.
            if self._now() != state:
                raise ReasonixError("The draft has changed since that click, so nothing was done.")
            act()

        button = push_button(label, primary=primary)
        button.on_click(lambda _: self._submit(if_unchanged))
        return button


def _start(prompt: str) -> str:
    return markup.plain(prompt if len(prompt) <= 60 else prompt[:59] + "…")


def _heading(text: str) -> str:
    return markup.div("font-weight:600;font-size:12.5px;margin:8px 0 2px", text)
