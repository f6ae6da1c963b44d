"""Holds a notebook's settings, conversation and listeners, and lays out one action at a time."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reasonix_nb.editing.workspace import Workspace
from reasonix_nb.errors import ReasonixError
from reasonix_nb.events import Event, Listener, Stale
from reasonix_nb.gate import Approver, Gate
from reasonix_nb.hosts.protocols import Host
from reasonix_nb.llm.endpoint import resolve
from reasonix_nb.notebook.handles import fingerprint
from reasonix_nb.settings import KEYS, Settings, load
from reasonix_nb.store.conversation import Conversation
from reasonix_nb.store.index import ConversationIndex
from reasonix_nb.tools.capabilities.registry import Registry
from reasonix_nb.tools.checks import Checks
from reasonix_nb.tools.context import ToolContext
from reasonix_nb.tools.view import View

if TYPE_CHECKING:
    from reasonix_nb.llm.client import Client


Stage = Callable[[], AbstractContextManager[tuple[Listener, Approver]]]
"""Who watches one action, and who answers its questions."""


class Session:
    def __init__(self, host: Host, stage: Stage, keywords: dict[str, Any], *, resume: bool) -> None:
        self.host = host
        self.stage = stage
        self.keywords = keywords
        self.listeners: list[Listener] = []
        self.registry = Registry()
        self.stale: list[str] = []
        """The cells that `refresh` would run."""
        self._resume = resume
        self._busy = threading.Lock()
        self._seat = "file" if host.kernel.is_managed else "open"
        self._nameless = Path.cwd() / "(input history)"
        self._shelf = ConversationIndex(self.settings.folder, self._notebook())
        self._conversation: Conversation | None = None
        self._client: tuple[object, Client] | None = None

    @property
    def settings(self) -> Settings:
        """Read afresh, so that a change to the environment or the config needs no restart."""
        return load(**self.keywords)

    @property
    def is_busy(self) -> bool:
        return self._busy.locked()

    @property
    def shelf(self) -> ConversationIndex:
        if self._shelf.notebook != self._notebook():
            self._shelf.follow(self._notebook())
        return self._shelf

    @property
    def conversation(self) -> Conversation:
        if not self._conversation and self._resume:
            marks = fingerprint(self.host.document.cells())
            self._conversation = self.shelf.current(self._seat, marks)
        if not self._conversation or (self._conversation.is_deleted and not self.is_busy):
            self._conversation = self.shelf.new()
        return self._conversation if self.is_busy else self._conversation.catch_up()

    def switch_to(self, conversation: Conversation) -> None:
        self.require_idle()
        with conversation.held():
            self._conversation, self.stale = conversation, []
            self.shelf.keep(self._seat, conversation, ())

    def emit(self, event: Event) -> None:
        if isinstance(event, Stale):
            self.stale = list(dict.fromkeys([*self.stale, *event.handles]))
        for listener in self.listeners:
            listener(event)

    def client(self, settings: Settings) -> "Client":
        """Kept between turns, and with it the open connection."""
        wanted = resolve(settings), settings.timeout, settings.retries
        wanted[0].require_key()
        if not self._client or self._client[0] != wanted:
            from reasonix_nb.llm.client import Client

            self.close_client()
            self._client = wanted, Client(*wanted)
        return self._client[1]

    def close_client(self) -> None:
        if self._client:
            self._client[1].close()
            self._client = None

    @contextmanager
    def context(
        self, settings: Settings, mode: str, *, verify: bool = False
    ) -> Iterator[ToolContext]:
        conversation, endpoint = self.conversation, resolve(settings)
        with ExitStack() as stack:
            self.require_idle()
            audience, approver = stack.enter_context(self.stage())
            stack.enter_context(self._busy)
            stack.enter_context(self.watched(audience))
            stack.enter_context(conversation.held())
            providers = (provider.api_key_env for provider in settings.providers)
            conversation.redactor.learn(
                [endpoint.key, *(getattr(settings, k) for k in KEYS)], providers
            )
            self.shelf.keep(self._seat, conversation, ())
            workspace = Workspace(self.host, conversation, self.emit, verify=verify)
            gate = Gate(mode, approver)
            checks = stack.enter_context(closing(Checks(workspace, gate, self.shelf, settings)))
            parts = workspace, self.host.kernel, gate, checks, settings, self.emit, View({})
            context = ToolContext(*parts, self.registry, endpoint.window)
            try:
                yield context
            finally:
                self.stale = [] if context.ran.issuperset(self.stale) else self.stale
                self.shelf.keep(self._seat, conversation, fingerprint(workspace.last_read))

    @contextmanager
    def watched(self, listener: Listener) -> Iterator[None]:
        self.listeners.append(listener)
        try:
            yield
        finally:
            self.listeners.remove(listener)

    def require_idle(self) -> None:
        if self.is_busy:
            raise ReasonixError("A turn is already running; one cannot begin inside another.")

    def _notebook(self) -> Path:
        return self.host.document.path or self._nameless
