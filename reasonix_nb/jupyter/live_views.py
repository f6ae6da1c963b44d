"""Redraws what is on screen about one notebook when its cells change."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from reasonix_nb.errors import NothingToDo
from reasonix_nb.hosts.bridge import Bridge
from reasonix_nb.jupyter.actions import Actions
from reasonix_nb.jupyter.output import Output
from reasonix_nb.jupyter.screen import Bundle

if TYPE_CHECKING:
    from reasonix_nb.jupyter.panel import Panel


class LiveViews:
    """The panel, and the outputs that show a verdict on a draft which is still waiting."""

    def __init__(self, bridge: Bridge | None, actions: Actions) -> None:
        self.panel: Panel | None = None
        self._bridge = bridge
        self._ticket = actions.register(self._cells_changed)
        self._outputs: dict[Output, tuple[Callable[[Bundle], None], Bundle]] = {}

    def __bool__(self) -> bool:
        return bool(self.panel or self._outputs)

    def follow(self, output: Output, shown: Bundle, redraw: Callable[[Bundle], None]) -> None:
        if self._bridge and output.awaits_decision:
            self._outputs[output] = redraw, shown

    def after_cell(self, *, is_action: bool) -> None:
        if self._bridge and not is_action:
            # The page may have been closed during a long run, so it asks rather than being read.
            self._bridge.tell("watch", button=f"{self._ticket} changed 0")
            return
        if self.panel:
            self.panel.refresh()
        outputs, self._outputs = self._outputs, {}
        for output, (redraw, shown) in outputs.items():
            if output.is_current:
                if (bundle := output.bundle()) != shown:
                    redraw(bundle)
                self.follow(output, bundle, redraw)

    def _cells_changed(self, verb: str, number: int, text: str) -> Bundle:
        """`after_cell` follows every action, and redraws. A refusal ends the page's reports."""
        if not self:
            raise NothingToDo("Nothing on screen follows the cells.")
        return {}
