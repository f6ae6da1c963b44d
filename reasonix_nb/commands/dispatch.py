"""Carries out one parsed line or cell."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from reasonix_nb.agent.turn import Turn
from reasonix_nb.commands import capabilities, page
from reasonix_nb.commands.parser import CHOICES, Request, parse
from reasonix_nb.commands.replay import Replay
from reasonix_nb.errors import NothingToDo, ReasonixError
from reasonix_nb.events import Edited, Event, Harvested, Notice
from reasonix_nb.jupyter.registry import seat
from reasonix_nb.jupyter.screen import UnderCell
from reasonix_nb.llm.failures import NoKey
from reasonix_nb.notebook.outputs import error_line
from reasonix_nb.settings import KEYS
from reasonix_nb.ui import markup, render_html

_TABLES = ("usage", "stats", "checkpoints", "conversations", "lint")
_OPTIONS = ("verify", "pro", "harvest")
_ONCE = ("reject", "undo", "redo", "new", "compact")


def run(shell: Any, line: str, cell: str | None) -> Any:
    try:
        if line.startswith(page.FLAGS):
            return page.answer(seat(shell), line)
        return Command(shell, parse(line, cell)).run()
    except KeyboardInterrupt:
        # Still an error, so that Stop also ends a Run All.
        raise ReasonixError("Stopped.") from None


class Command:
    def __init__(self, shell: Any, request: Request) -> None:
        self.request = request
        self.seat = seat(shell)
        self.agent = self.seat.agent()
        self.options: dict[str, Any] = {flag: f"--{flag}" in request.flags for flag in _OPTIONS}

    def run(self) -> Any:
        name = self.request.command or "ask"
        self.agent.session.require_idle()
        try:
            if name in _TABLES:
                return getattr(self.agent, name)()
            if name in capabilities.COMMANDS:
                result = capabilities.COMMANDS[name][1](self.agent, *self.request.arguments)
                return self._say(result) if isinstance(result, str) else result
            if name in _ONCE:
                return self._once(getattr(self.agent, name))
            return getattr(self, name)(*self.request.arguments)
        except (NoKey, NothingToDo) as missing:
            # Not an error, so that Run All goes on for a reader who has no key.
            return self._say(str(missing))

    def ask(self) -> None:
        request = self.request
        self._once(lambda: self.agent.ask(request.prompt, mode=request.mode, **self.options))

    def fix(self) -> None:
        failed = self.agent.last_failed()
        error = error_line(failed.error) if failed and failed.error else ""
        self._once(lambda: self.agent.fix(**self.options), error)

    def refactor(self) -> None:
        self._once(
            lambda: self.agent.refactor(pro=self.options["pro"], harvest=self.options["harvest"])
        )

    def apply(self, to: str | None = None) -> None:
        self._once(lambda: self.agent.apply(to and to.strip("'\""), **self.options))

    def harvest(self, which: str = "") -> None:
        if which in CHOICES["harvest"]:
            self.agent.set(harvest=which == "on")
            self._say(f"Harvesting is {which}.")
            return
        again = "--again" in self.request.flags
        self._once(lambda: self.agent.harvest(int(which) if which else None, again=again))

    def diff(self) -> None:
        diffs = self.agent.diff()
        self._show(Edited("pending", diffs) if diffs else Notice("There is no draft."))

    def refresh(self) -> None:
        self.agent.refresh()

    def verify(self) -> None:
        self.agent.verify()

    def prefix(self, *arguments: str) -> Any:
        number = int(arguments[0]) if arguments and arguments[0] != "--sent" else -1
        if "--sent" not in arguments:
            return self.agent.prefix(number)
        print(markup.visible(json.dumps(self.agent.request(number), indent=1, ensure_ascii=False)))
        return None

    def resume(self, conversation: str) -> None:
        self.agent.resume(conversation)
        self._say(f"Resumed {self.agent.session.conversation.id}.")

    def pro(self) -> None:
        self._say(f"The next turn goes to Pro. {self.agent.pro()}")

    def mode(self, mode: str = "") -> None:
        if mode == "run":
            raise ReasonixError("`run` is for one task at a time: use `%%reasonix run`.")
        self.agent.set(**{"mode": mode} if mode else {})
        self._say(f"The mode is {self.agent.settings.mode}.")

    def preset(self, name: str = "") -> None:
        if not name:
            raise ReasonixError(f"Choose a preset: {', '.join(CHOICES['preset'])}.")
        self._say(f"The preset is {name}. {self.agent.preset(name)}")

    def set(self, name: str = "", value: str | None = None) -> Any:
        if not name:
            from reasonix_nb.agent import tables

            return tables.settings(self.agent.settings.shown())
        if name in KEYS:
            way = "Use `%reasonix login`" if name == "api_key" else "Put it in config.toml"
            raise ReasonixError(
                f"A key typed into a cell is saved with the notebook. {way}, and delete this cell."
            )
        notice = "" if value is None else self.agent.set(**{name: value.strip("'\"")})
        return self._say(f"`{name}` is {self.agent.settings.shown()[name]}. {notice}")

    def login(self) -> None:
        import getpass

        from reasonix_nb.agent.login import login

        if not self.seat.front_end.can_ask:
            self._say("There is nobody to type a key here. Set DEEPSEEK_API_KEY instead.")
        else:
            self._say(login(self.agent.settings, getpass.getpass("API key (not shown): ")))

    def panel(self) -> None:
        if self.seat.front_end.kind in ("terminal", "client"):
            self._say("The panel needs a notebook's page. `%reasonix stats` has its figures.")
        else:
            UnderCell().live(self.seat.panel(self.agent).widget, "The Reasonix panel")

    def doctor(self) -> None:
        from reasonix_nb.commands import doctor

        self._display(doctor.bundle(doctor.examine(self.agent.settings, self.seat.front_end.kind)))

    def help(self) -> None:
        text = Path(__file__).with_name("help.md").read_text("utf-8")
        self._display({"text/markdown": text, "text/plain": text})

    def _once(self, act: Callable[[], object], error: str = "") -> None:
        """Act unless this cell already has. An `act` that returns False does not count."""
        replay = Replay(self.seat, self.agent, self.request, error)
        outcome: object = replay.earlier()
        if isinstance(outcome, Turn):
            self.agent.pro_next = False
            only_plan = self.request.command == "harvest"
            events = [e for e in outcome.events if isinstance(e, Harvested) or not only_plan]
            above = "The recorded answer. Add `--again` to ask afresh."
            if outcome.conversation is self.agent.session.conversation:
                self._display(self.seat.bundle(self.agent, events, above))
            else:
                self._display(render_html.bundle(events, above=above))
        elif outcome:
            self._say(
                "This cell has already acted, so it does nothing. Add `--again` to repeat it."
            )
        elif (outcome := act()) is not False:
            replay.keep(outcome if isinstance(outcome, Turn) else None)
            if self.request.command == "new":
                self._say("This is a new conversation.")
        if isinstance(outcome, Turn) and self.request.to:
            self.seat.shell.user_ns[self.request.to] = outcome.text
        if isinstance(outcome, Turn) and outcome.interrupted:
            raise KeyboardInterrupt

    def _say(self, text: str) -> None:
        self._show(Notice(text.strip()))

    def _show(self, event: Event) -> None:
        self._display(render_html.bundle([event]))

    def _display(self, bundle: dict[str, str]) -> None:
        self.seat.shell.display_pub.publish(bundle, {})
