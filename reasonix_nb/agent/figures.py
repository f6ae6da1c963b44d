"""The half of the agent that only looks. pandas is imported when a table is first asked for."""

import copy
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from reasonix_nb.agent.session import Session
from reasonix_nb.errors import ReasonixError
from reasonix_nb.events import Edited, Verified
from reasonix_nb.llm.messages import Json
from reasonix_nb.settings import Settings
from reasonix_nb.store.records import Requested
from reasonix_nb.tools.context import ToolContext

if TYPE_CHECKING:
    from pandas import DataFrame

    from reasonix_nb.analysis.lint import Finding


class Figures:
    def __init__(self, session: Session) -> None:
        self.session = session

    @property
    def settings(self) -> Settings:
        return self.session.settings

    def usage(self) -> "DataFrame":
        """A row per request."""
        from reasonix_nb.agent import tables

        return tables.usage(self.session.conversation, self.settings.currency)

    def stats(self) -> "DataFrame":
        """A row per turn."""
        from reasonix_nb.agent import tables

        return tables.stats(self.session.conversation, self.settings.currency)

    def prefix(self, request: int = -1) -> "DataFrame":
        """A row per segment of a request, which is numbered as in `usage()`."""
        from reasonix_nb.agent import tables

        conversation = self.session.conversation
        return tables.prefix(
            conversation, self._request(request) if conversation.requests else None
        )

    def request(self, number: int = -1) -> Json:
        """A request's body, exactly as it was sent."""
        return copy.deepcopy(self.session.conversation.body(self._request(number)))

    def requests(self) -> list[Json]:
        """Every request's body. They share their messages, so copy one before changing it."""
        conversation = self.session.conversation
        return copy.deepcopy([conversation.body(request) for request in conversation.requests])

    def draft_verdict(self) -> Verified | None:
        """The verdict that the last turn reached on the draft that it left."""
        conversation = self.session.conversation
        working = (turn.number for turn in reversed(conversation.turns) if turn.mode != "chat")
        closed = conversation.closed.get(next(working, 0))
        for event in reversed(closed.events if closed and closed.verdict else ()):
            if isinstance(event, Edited) and event.outcome != "pending":
                break
            if isinstance(event, Verified):
                return event if closed and event.verdict == closed.verdict else None
        return None

    def checkpoints(self) -> "DataFrame":
        from reasonix_nb.agent import tables

        return tables.checkpoints(self.session.conversation)

    def conversations(self) -> "DataFrame":
        from reasonix_nb.agent import tables

        shelf, current = self.session.shelf, self.session.conversation.id
        return tables.conversations(map(shelf.open, shelf.names()), self.settings.currency, current)

    def lint(self) -> "DataFrame":
        from reasonix_nb.agent import tables

        return tables.findings(self._findings())

    def _findings(self) -> "list[Finding]":
        from reasonix_nb.analysis.lint import lint
        from reasonix_nb.checks import require_python

        with self._context() as context:
            require_python(context.workspace.document.language)
            names = None if context.kernel.is_managed else context.kernel.inspect("names").split()
            return lint(context.workspace.cells(), names)

    def _context(self, mode: str = "code") -> AbstractContextManager[ToolContext]:
        return self.session.context(self.settings, mode)

    def _request(self, number: int) -> Requested:
        requests = self.session.conversation.requests
        if not -len(requests) <= number < len(requests):
            raise ReasonixError(
                f"There is no request {number}: `usage` has {len(requests)}, counted from 0."
            )
        return requests[number]
