"""What a tool has to work with during one turn, and what it gives back."""

from dataclasses import dataclass, field

from msgspec import Struct

from reasonix_nb.editing.workspace import Workspace
from reasonix_nb.events import Listener
from reasonix_nb.gate import Gate
from reasonix_nb.hosts.protocols import Kernel
from reasonix_nb.notebook.outputs import clip
from reasonix_nb.settings import Settings
from reasonix_nb.store.redaction import Redactor
from reasonix_nb.tools.capabilities.registry import Registry
from reasonix_nb.tools.checks import Checks
from reasonix_nb.tools.view import View

_LONGEST_RESULT = 16_000


class Result(Struct, frozen=True):
    text: str
    ok: bool = True
    answer: str = ""
    """Ends the turn without another request, if this is the reply's last call and all went well."""
    images: tuple[str, ...] = ()


@dataclass
class ToolContext:
    workspace: Workspace
    kernel: Kernel
    gate: Gate
    checks: Checks
    settings: Settings
    emit: Listener
    view: View
    registry: Registry
    window: int
    tails: dict[str, str] = field(default_factory=dict)
    """Where this reply's inserts have got to."""
    ran: set[str] = field(default_factory=set)
    """The cells that have run cleanly since the last apply."""

    @property
    def must_verify(self) -> bool:
        return self.workspace.must_verify

    @property
    def redactor(self) -> Redactor:
        return self.workspace.conversation.redactor

    @property
    def room(self) -> int:
        """Characters in one result: a small share of the window, however small that is."""
        return min(_LONGEST_RESULT, self.window // 4)

    def bounded(self, text: str, limit: int = 0, hint: str = "") -> str:
        # Masked first, as half a secret would no longer be recognised.
        return clip(self.redactor.mask(text), limit or self.room, hint)
