"""What an agent keeps between actions, and the two ways in: reading, and acting under the lock."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from reasonix_nb.agent import masking
from reasonix_nb.agent.model import Model
from reasonix_nb.checks import open_verifier, remove_expired_runs
from reasonix_nb.editing.draft import Draft
from reasonix_nb.editing.stale import KernelState
from reasonix_nb.editing.workspace import Workspace
from reasonix_nb.errors import ReasonixError
from reasonix_nb.events import Event, Listener
from reasonix_nb.gate import Approver, Gate
from reasonix_nb.hosts.protocols import Host
from reasonix_nb.llm.endpoint import resolve
from reasonix_nb.notebook.handles import fingerprint
from reasonix_nb.settings import KEYS, Settings, load
from reasonix_nb.store.conversation import Conversation
from reasonix_nb.store.index import NAMELESS, ConversationIndex
from reasonix_nb.tools.capabilities.registry import Registry
from reasonix_nb.tools.context import ToolContext

if TYPE_CHECKING:
    from reasonix_nb.llm.client import Client
    from reasonix_nb.verification import Verifier

T = TypeVar("T")
Presenter = Callable[[], AbstractContextManager[tuple[Listener, Approver]]]
"""Gives each action the listener that shows it, and the approver that answers its questions."""


class Session:
    """Private to `Agent`."""

    def __init__(
        self, host: Host, presenter: Presenter, keywords: dict[str, Any], *, resume: bool
    ) -> None:
        self.host = host
        self.keywords = keywords
        self.registry = Registry()
        self._presenter = presenter
        self._listeners: list[Listener] = []
        self._resume = resume
        self._busy = threading.Lock()
        self._slot = "file" if host.kernel.is_managed else "open"
        self._nameless = Path.cwd() / NAMELESS
        self._index = ConversationIndex(self.settings.folder, self._path())
        self._is_located = False
        self._conversation: Conversation | None = None
        self._kernel_state = KernelState(host.kernel)
        self._client: tuple[object, Client] | None = None

    @property
    def settings(self) -> Settings:
        """Read afresh, so that a change to the environment or the config needs no restart."""
        return load(**self.keywords)

    @property
    def is_busy(self) -> bool:
        return self._busy.locked()

    @property
    def index(self) -> ConversationIndex:
        index, document = self._index, self.host.document
        if index.notebook != self._path():
            index.follow(self._path())
        if self._conversation and not self.is_busy and not index.owns(self._conversation):
            # A copy took it while this notebook's old name stood empty.
            self._conversation, self._is_located = None, False
        # A kernel's input history says nothing of which notebook it is.
        if not self._is_located and (document.path or self._resume):
            index.locate(fingerprint(document.cells()))
        self._is_located = True
        return index

    @property
    def conversation(self) -> Conversation:
        if self.is_busy and self._conversation:
            return self._conversation
        index, conversation = self.index, self._conversation
        if not conversation and self._resume:
            conversation = index.current(self._slot)
        if not conversation or conversation.is_deleted:
            conversation = index.new()
        self._use(conversation)
        return conversation.catch_up()

    def read(self, conversation: Conversation | None = None) -> Draft:
        """The draft and, through it, the notebook. It takes no lock and writes nothing."""
        return Draft(self._workspace(conversation or self.conversation), _no_verifier)

    @contextmanager
    def action(
        self,
        mode: str = "code",
        settings: Settings | None = None,
        *,
        is_turn: bool = False,
        verify: bool = False,
        conversation: Conversation | None = None,
    ) -> Iterator[ToolContext]:
        """One turn or command. Only a turn stores a new conversation, or makes one current."""
        self.require_idle()
        conversation, index = conversation or self.conversation, self.index
        settings = settings or self.settings
        with ExitStack() as stack:
            listener, approver = stack.enter_context(self._presenter())
            stack.enter_context(self._busy)
            stack.enter_context(self.watched(masking.listener(conversation, listener)))
            if has_lock := bool(is_turn or conversation.opened or conversation.problem):
                index.claim(conversation, self._slot if is_turn else "")
                stack.enter_context(conversation.locked())
            keys = [getattr(settings, name) for name in KEYS]
            conversation.redactor.learn(keys, (each.api_key_env for each in settings.providers))
            turn = len(conversation.turns) + 1 if is_turn else 0
            workspace = self._workspace(conversation, has_lock=has_lock, turn=turn)
            gate = Gate(mode, masking.MaskedApprover(conversation, approver))

            @cache
            def verifier(kernel_name: str) -> "Verifier":
                environment = self.host.kernel.environment(settings)
                opened = open_verifier(
                    workspace.folder,
                    environment,
                    gate,
                    index,
                    settings,
                    self.emit,
                    conversation=conversation.folder,
                )
                return stack.enter_context(closing(opened))

            try:
                yield ToolContext(
                    Draft(workspace, verifier, verify=verify), gate, settings, self.registry
                )
            finally:
                if has_lock and index.owns(conversation):
                    index.claim(conversation, "", fingerprint(workspace.last_read))
                remove_expired_runs(settings)

    def switch_to(self, conversation: Conversation) -> None:
        self.require_idle()
        self.index.claim(conversation, self._slot)
        if not conversation.problem:
            with conversation.locked():
                pass  # This stores a new one.
        self._use(conversation)

    def model(self, context: ToolContext, turn: int) -> Model:
        conversation, client = context.workspace.conversation, self.client(context.settings)
        conversation.redactor.learn([client.endpoint.key])
        client.identify()
        return Model(client, conversation, context.settings, turn, self.emit)

    def client(self, settings: Settings) -> "Client":
        """Kept between turns, and with it the open connection."""
        wanted = resolve(settings), settings.timeout, settings.retries
        wanted[0].require_key()
        if not self._client or self._client[0] != wanted:
            from reasonix_nb.llm.client import Client

            self._close_client()
            self._client = wanted, Client(*wanted)
        return self._client[1]

    def masked(self, value: T) -> T:
        """It reads no file, so it works even if the conversation will not open."""
        return (self._conversation or Conversation(Path())).masked(value)

    def emit(self, event: Event) -> None:
        for listener in self._listeners:
            listener(event)

    @contextmanager
    def watched(self, listener: Listener) -> Iterator[None]:
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    def require_idle(self) -> None:
        if self.is_busy:
            raise ReasonixError("A turn is already running; one cannot begin inside another.")

    def close(self) -> None:
        self.host.kernel.close()
        self.registry.close()
        self._close_client()

    def _use(self, conversation: Conversation) -> None:
        if conversation is not self._conversation:
            self._conversation, self._kernel_state = conversation, KernelState(self.host.kernel)

    def _workspace(self, conversation: Conversation, **options: Any) -> Workspace:
        # Handles mean nothing outside their conversation.
        is_current = self._conversation and conversation.id == self._conversation.id
        state = self._kernel_state if is_current else KernelState(self.host.kernel)
        return Workspace(self.host, conversation, state, self.emit, **options)

    def _path(self) -> Path:
        return self.host.document.path or self._nameless

    def _close_client(self) -> None:
        if self._client:
            self._client[1].close()
            self._client = None


def _no_verifier(kernel_name: str) -> NoReturn:
    raise AssertionError("Verifying is an action, not a read.")
