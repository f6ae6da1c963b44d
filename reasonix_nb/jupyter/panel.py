"""`%reasonix panel`: chat, controls, the draft, checkpoints and the dashboard in one widget."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from typing import Protocol

import ipywidgets as widgets

from reasonix_nb.agent.agent import MODES, BaseAgent
from reasonix_nb.agent.session import Stage
from reasonix_nb.errors import ReasonixError
from reasonix_nb.events import Event, Listener, Notice, Replied, TurnStarted
from reasonix_nb.gate import Approver, Nobody
from reasonix_nb.hosts.bridge import Bridge
from reasonix_nb.jupyter.panel_chat import Chat
from reasonix_nb.jupyter.panel_edits import Edits
from reasonix_nb.jupyter.screen import Bundle, Screen
from reasonix_nb.llm.endpoint import resolve
from reasonix_nb.settings import PRESETS
from reasonix_nb.ui import markup, render_html
from reasonix_nb.ui.dashboard import dashboard
from reasonix_nb.ui.review import push_button, row
from reasonix_nb.ui.transcript import html

_CUSTOM = "custom"
_ONLY_DRAFTS = (
    "Without the JupyterLab extension the panel runs no code, and its edits stay a draft. "
    "To stop a turn, interrupt the kernel. `%reasonix doctor` says more."
)


class Seated(Protocol):
    def bridge(self, agent: BaseAgent) -> Bridge | None: ...

    def bundle(self, agent: BaseAgent, events: Sequence[Event]) -> Bundle: ...

    def staged(self, stage: Stage) -> AbstractContextManager[None]: ...


class Panel:
    def __init__(self, seat: Seated, agent: BaseAgent) -> None:
        self._seat, self._agent, self._bridge = seat, agent, seat.bridge(agent)
        self._queue: dict[str, Callable[[], object]] = {}
        self._drawing = False
        self._billed: object = None
        self._chat = Chat(agent, partial(seat.bundle, agent))
        self._edits = Edits(agent, self._submit, can_write=self._bridge is not None)
        self._board = html()
        self._mode = self._control("Mode", MODES[:-1], lambda mode: agent.set(mode=mode))
        self._preset = self._control("Preset", tuple(PRESETS), agent.preset)
        self._harvest = widgets.Checkbox(description="Harvest", indent=False, layout=_fit("8px"))
        self._harvest.observe(partial(self._changed, lambda on: agent.set(harvest=on)), "value")
        self._prompt = widgets.Textarea(
            placeholder="Ask about this notebook, or say what to change",
            rows=2,
            layout={"flex": "1 1 200px", "width": "auto"},
        )
        self._send = push_button("Send", primary=True)
        self._send.on_click(self._sent)
        title = html(markup.div("font-weight:600;font-size:15px;margin-left:4px", "Reasonix"))
        title.layout.flex = "1 1 auto"
        limits = [] if self._bridge else [html(render_html.block(Notice(_ONLY_DRAFTS)))]
        self.widget = widgets.VBox(
            [
                row(title, self._mode, self._preset, self._harvest),
                *limits,
                self._chat.widget,
                row(self._prompt, self._send),
                self._edits.widget,
                self._board,
            ],
            layout={"border": markup.EDGE, "padding": "8px"},
        )
        agent.session.listeners.append(self._heard)
        self.refresh()

    def refresh(self, *_: object) -> None:
        """Catch up with whatever the magics, or a click, have done to the conversation."""
        if self._agent.session.is_busy:
            return
        # A broken config or journal is reported by the next command, not after every cell.
        with suppress(ReasonixError):
            self._show_settings()
            self._chat.refresh()
            self._edits.refresh()
            self._show_board()

    def carry_out(self, key: str) -> None:
        if act := self._queue.pop(key, None):
            self._act(act)

    def _submit(self, act: Callable[[], object]) -> None:
        """A widget's callback may be off the main thread, where code cannot be stopped."""
        if not self._bridge:
            self._act(act)
            return
        self._queue[key := secrets.token_hex(8)] = act
        self._bridge.tell("execute", code=f"%reasonix --queued {key}")

    def _act(self, act: Callable[[], object]) -> None:
        self._chat.say("")
        self._send.disabled = True
        try:
            with self._seat.staged(self._stage):
                act()
        except ReasonixError as error:
            self._chat.say(str(error), warning=True)
        except KeyboardInterrupt:
            pass  # The turn itself says that it was stopped.
        finally:
            self._send.disabled = False
            self.refresh()

    @contextmanager
    def _stage(self) -> Iterator[tuple[Listener, Approver]]:
        screen = Screen(self._chat, self._bridge, self._chat.finished, has_widgets=True)
        with closing(screen):
            # `input()` would have no cell to ask in.
            yield screen, screen if self._bridge and self._bridge.channel.tap else Nobody()

    def _sent(self, _: object) -> None:
        if prompt := self._prompt.value.strip():
            self._prompt.value = ""
            self._submit(lambda: self._ask(prompt))

    def _ask(self, prompt: str) -> None:
        unattended = not self._bridge and self._agent.settings.mode == "auto"
        try:
            self._agent.ask(prompt, mode="code" if unattended else None)
        except ReasonixError:
            self._prompt.value = self._prompt.value or prompt
            raise

    def _heard(self, event: Event) -> None:
        if isinstance(event, Replied):
            self._show_board()
        elif isinstance(event, TurnStarted) and self._send.disabled:
            self._chat.begin(event)

    def _control(
        self, name: str, options: Sequence[str], change: Callable[[str], str]
    ) -> widgets.Dropdown:
        style = {"description_width": "initial"}
        control = widgets.Dropdown(
            options=options, description=name, style=style, layout=_fit("6px")
        )
        control.observe(partial(self._changed, change), "value")
        return control

    def _changed(self, change: Callable[..., str], changed: dict[str, object]) -> None:
        if not self._drawing:
            self._chat.say(change(changed["new"]))
            self.refresh()

    def _show_settings(self) -> None:
        settings = self._agent.settings
        chosen = {"model": settings.model, "effort": settings.effort}
        preset = next((name for name, values in PRESETS.items() if values == chosen), _CUSTOM)
        self._drawing = True
        try:
            self._preset.options = tuple(dict.fromkeys([*PRESETS, preset]))
            self._preset.value, self._mode.value = preset, settings.mode
            self._harvest.value = settings.harvest
        finally:
            self._drawing = False

    def _show_board(self) -> None:
        conversation, settings = self._agent.session.conversation, self._agent.settings
        billed = conversation.id, len(conversation.requests), len(conversation.closed), settings
        if billed != self._billed:
            self._billed = billed
            board = dashboard(conversation, settings.currency, resolve(settings).window)
            self._board.value = markup.frame(markup.div("margin-top:6px", board))


def _fit(gap: str) -> dict[str, str]:
    return {"width": "auto", "margin": f"2px 2px 2px {gap}"}
