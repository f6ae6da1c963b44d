"""What a tool has to work with during one turn, and what it gives back."""

from dataclasses import dataclass, field
from functools import cached_property

from msgspec import Struct

from reasonix_nb.editing.draft import Draft
from reasonix_nb.editing.workspace import Workspace
from reasonix_nb.events import Event
from reasonix_nb.gate import Gate
from reasonix_nb.hosts.protocols import Kernel
from reasonix_nb.llm.endpoint import resolve
from reasonix_nb.notebook.outputs import clip
from reasonix_nb.settings import Settings
from reasonix_nb.store.redaction import Redactor
from reasonix_nb.tools.capabilities.registry import Registry
from reasonix_nb.tools.view import View

_LONGEST_RESULT = 16_000


class Result(Struct, frozen=True):
    """A tool's reply to the model."""

    text: str
    ok: bool = True
    answer: str = ""
    """Ends the turn without another request, if this is the reply's last call and all went well."""
    images: tuple[str, ...] = ()


@dataclass
class ToolContext:
    """The first argument of every tool."""

    draft: Draft
    gate: Gate
    settings: Settings
    registry: Registry
    view: View = field(default_factory=lambda: View({}))
    received: View = field(default_factory=lambda: View({}))
    """What the model knew when it wrote this reply: no result of the reply's own reads."""
    last_inserted: dict[str, str] = field(default_factory=dict)
    """By anchor, the last cell that this reply inserted after it."""

    @property
    def workspace(self) -> Workspace:
        return self.draft.workspace

    @property
    def kernel(self) -> Kernel:
        return self.workspace.kernel

    @property
    def redactor(self) -> Redactor:
        return self.workspace.conversation.redactor

    @cached_property
    def window(self) -> int:
        """The model's context window, in tokens."""
        return resolve(self.settings).window

    @property
    def room(self) -> int:
        """Characters in one result: a small share of the window, however small that is."""
        return min(_LONGEST_RESULT, self.window // 4)

    def emit(self, event: Event) -> None:
        self.workspace.emit(event)

    def bounded(self, text: str, limit: int = 0, hint: str = "") -> str:
        # Masked first, as half a secret would no longer be recognised.
        return clip(self.redactor.mask(text), limit or self.room, hint)
