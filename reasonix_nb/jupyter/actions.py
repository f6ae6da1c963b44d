"""Actions from the page: the one way in which a click, or a change to the cells, gets here.

The extension runs `%reasonix --action` with a button's value as data. That value holds a random
ticket which only this kernel knows, so a button that was saved with a notebook, or forged, does
nothing. Nothing from the page is ever run as code.
"""

import secrets
from collections.abc import Callable
from typing import Any

from reasonix_nb.errors import ReasonixError
from reasonix_nb.hosts import ipykernel_quirks as quirks

FLAG = "--action"
_ANSWER = "application/vnd.reasonix-nb.click+json"
_LONGEST_TEXT = 10_000

Handler = Callable[[str, int, str], dict[str, str]]
"""Takes a verb, a number and any typed text, and returns the output redrawn."""


def requested(shell: Any) -> dict[str, Any] | None:
    """The action that the current request asks for, if it is one."""
    request = quirks.request(shell.kernel) if hasattr(shell, "kernel") else {}
    action = request.get("metadata", {}).get("reasonix_action")
    return action if isinstance(action, dict) else None


class Actions:
    def __init__(self) -> None:
        self._handlers: dict[str, Handler] = {}

    def register(self, handler: Handler) -> str:
        """Returns the ticket. A button's value is `TICKET VERB NUMBER`."""
        self._handlers[ticket := secrets.token_hex(12)] = handler
        return ticket

    def answer(self, shell: Any) -> None:
        """Carry out the current request's action, and tell the page how it went."""
        action = requested(shell) or {}
        reply: dict[str, object]
        try:
            reply = {"bundle": self._carry_out(str(action.get("button")), str(action.get("text")))}
        except (ReasonixError, KeyboardInterrupt) as error:
            reply = {"refused": str(error) or "Stopped."}
        shell.display_pub.publish({_ANSWER: reply}, {})

    def _carry_out(self, button: str, text: str) -> dict[str, str]:
        ticket, _, rest = button.partition(" ")
        verb, _, number = rest.partition(" ")
        if ticket not in self._handlers or not number.isdecimal():
            raise ReasonixError("These buttons are from an earlier kernel. Run the cell again.")
        if len(text) > _LONGEST_TEXT:
            raise ReasonixError(f"That is over the limit of {_LONGEST_TEXT:,} characters.")
        return self._handlers[ticket](verb, int(number), text)
