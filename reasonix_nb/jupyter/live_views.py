"""Redraws what is on screen about one notebook when its cells change."""

from collections import deque
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING

from reasonix_nb.errors import NothingToDo
from reasonix_nb.hosts.live import LiveDocument
from reasonix_nb.jupyter.actions import Actions
from reasonix_nb.jupyter.output import Output
from reasonix_nb.jupyter.screen import Bundle

if TYPE_CHECKING:
    from reasonix_nb.jupyter.panel import Panel

_MOST_OUTPUTS = 20


class LiveViews:
    """The panel, and the newest outputs that say that something is applied, same or stale."""

    def __init__(self, live: LiveDocument | None, actions: Actions) -> None:
        self.panel: Panel | None = None
        self._live = live
        self._ticket = actions.register(self._cells_changed)
        self._outputs: deque[tuple[Output, Callable[[Bundle], None]]] = deque(maxlen=_MOST_OUTPUTS)

    def __bool__(self) -> bool:
        return bool(self.panel or self._outputs)

    def follow(self, output: Output, redraw: Callable[[Bundle], None]) -> None:
        if self._live and output.has_claims:
            self._outputs.append((output, redraw))

    def after_cell(self, *, is_action: bool) -> None:
        if self._live and not is_action:
            # The page may have been closed during a long run, so it asks rather than being read.
            self._live.bridge.tell("watch", button=f"{self._ticket} changed 0")
            return
        with self._live.frozen() if self._live else nullcontext():
            if self.panel:
                self.panel.refresh()
            for output, redraw in self._outputs:
                if output.is_outdated:
                    redraw(output.bundle())

    def _cells_changed(self, verb: str, number: int, text: str) -> Bundle:
        """`after_cell` follows every action, and redraws. A refusal ends the page's reports."""
        if not self:
            raise NothingToDo("Nothing on screen follows the cells.")
        return {}
