"""The agents behind the magics: one for each notebook that this kernel serves."""

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from reasonix_nb.agent.agent import BaseAgent
from reasonix_nb.agent.session import Session, Stage
from reasonix_nb.errors import ReasonixError
from reasonix_nb.events import Event, Listener
from reasonix_nb.gate import Approver, Nobody
from reasonix_nb.hosts import ipykernel_quirks as quirks
from reasonix_nb.hosts.bridge import Bridge, Channel, stamp
from reasonix_nb.hosts.executions import Executions
from reasonix_nb.hosts.front_end import FrontEnd, detect
from reasonix_nb.hosts.live import LiveDocument
from reasonix_nb.hosts.protocols import Host
from reasonix_nb.hosts.saved import ColabDocument, SavedDocument
from reasonix_nb.hosts.this_kernel import ThisKernel
from reasonix_nb.jupyter.actions import Clicks
from reasonix_nb.jupyter.screen import Bundle, Screen, UnderCell
from reasonix_nb.ui import render_html
from reasonix_nb.ui.terminal import Printer, typed_at

if TYPE_CHECKING:
    from reasonix_nb.jupyter.panel import Panel


def current() -> BaseAgent:
    """The agent behind the magics."""
    from IPython.core.getipython import get_ipython

    if not (shell := get_ipython()):
        raise ReasonixError("There is no IPython here. For a file, use `Agent(path)`.")
    return seat(shell).agent()


@cache
def seat(shell: Any) -> "AgentRegistry":
    return AgentRegistry(shell)


class AgentRegistry:
    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.front_end = detect(shell)
        self._kernel = getattr(shell, "kernel", None)
        self._keywords: dict[str, Any] = {}
        """What `set` has changed. It lasts for the kernel, so its agents share it."""
        self._agents: list[BaseAgent] = []
        self._by_page: dict[str, BaseAgent] = {}
        self._channel: Channel | None = None
        self._elsewhere: Stage | None = None
        self.clicks = Clicks()
        self.panels: dict[BaseAgent, Panel] = {}

    def agent(self) -> BaseAgent:
        """For the notebook that made the current request; for a click, the last one."""
        request = quirks.request(self._kernel) if self._kernel else {}
        clicked = request.get("header", {}).get("msg_type", "").startswith("comm_")
        if self._agents and (clicked or any(agent.session.is_busy for agent in self._agents)):
            return self._agents[-1]
        self.front_end = detect(self.shell)
        agent = self._live() if self.front_end.kind == "lab" else self._saved(self.front_end)
        self._agents = [*(each for each in self._agents if each is not agent), agent]
        return agent

    def bridge(self, agent: BaseAgent) -> Bridge | None:
        document = agent.session.host.document
        return document.bridge if isinstance(document, LiveDocument) else None

    def panel(self, agent: BaseAgent) -> "Panel":
        from reasonix_nb.jupyter.panel import Panel

        if agent not in self.panels:
            self.panels[agent] = Panel(self, agent)
            self.shell.events.register("post_run_cell", self.panels[agent].refresh)
        return self.panels[agent]

    def bundle(self, agent: BaseAgent, events: Sequence[Event], above: str = "") -> Bundle:
        """Finished output, with buttons where there is an extension to report clicks on them."""
        if self.bridge(agent):
            return self.clicks.offer(agent, events, above).bundle()
        return render_html.bundle(events, above=above)

    @contextmanager
    def staged(self, stage: Stage) -> Iterator[None]:
        """Have this block's actions watched and approved somewhere other than under a cell."""
        self._elsewhere = stage
        try:
            yield
        finally:
            self._elsewhere = None

    def _stage(self) -> AbstractContextManager[tuple[Listener, Approver]]:
        return (self._elsewhere or self._under_cell)()

    @contextmanager
    def _under_cell(self) -> Iterator[tuple[Listener, Approver]]:
        """Each action is drawn under the cell that asked for it, by magic or from Python."""
        if threading.current_thread() is not threading.main_thread():
            raise ReasonixError("Reasonix works on the kernel's main thread only, where Stop does.")
        agent = self.agent()
        link, front_end = self.bridge(agent), self.front_end
        with ExitStack() as stack:
            if front_end.kind == "terminal":
                printer = Printer(sys.stdout, sys.stdout)
                yield printer, typed_at(printer) if front_end.can_ask else Nobody()
                return
            finished, has_widgets = partial(self.bundle, agent), front_end.kind != "client"
            screen = Screen(UnderCell(), link, finished, has_widgets=has_widgets)
            stack.enter_context(closing(screen))
            if link and (cell := link.stamp.get("cell")):
                stack.enter_context(self._keeping_count(link, cell))
            yield screen, screen if front_end.can_ask else Nobody()

    @contextmanager
    def _keeping_count(self, link: Bridge, cell: str) -> Iterator[None]:
        inputs = self.shell.history_manager.input_hist_raw
        count = len(inputs) - 1
        try:
            yield
        finally:
            if len(inputs) - 1 != count:
                link.tell("keep_count", id=cell, count=count)

    def _live(self) -> BaseAgent:
        stamped = stamp(self._kernel)
        # A known page under a new path was renamed; a new page on a known path was reloaded.
        agent = self._by_page.get(stamped["page"]) or self._find(self.front_end, live=True)
        if not agent:
            self._channel = self._channel or Channel(self._kernel)
            document = LiveDocument(Bridge(self._channel))
            document.bridge.attend(stamped)
            kernel = ThisKernel(self.shell, Executions.of(self.shell), document.borrow)
            agent = self._new(Host(document, kernel))
        if link := self.bridge(agent):
            link.attend(stamped)
        self._by_page[stamped["page"]] = agent
        return agent

    def _saved(self, front_end: FrontEnd) -> BaseAgent:
        if agent := self._find(front_end, live=False):
            return agent
        executions = Executions.of(self.shell)
        kind = ColabDocument if front_end.kind == "colab" else SavedDocument
        document = kind(self.shell, executions, front_end.path)
        return self._new(Host(document, ThisKernel(self.shell, executions)))

    def _find(self, front_end: FrontEnd, *, live: bool) -> BaseAgent | None:
        same = (a for a in self._agents if a.session.host.document.path == front_end.path)
        return next((agent for agent in same if bool(self.bridge(agent)) == live), None)

    def _new(self, host: Host) -> BaseAgent:
        # With no path there is no telling which notebook an earlier conversation was about.
        known = host.document.path is not None or self.front_end.kind == "colab"
        return BaseAgent(Session(host, self._stage, self._keywords, resume=known))
