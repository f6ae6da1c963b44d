"""The failures that people are meant to read."""


class ReasonixError(Exception):
    """Says what happened and what to do. The entry points show it without a traceback."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


class NothingToDo(ReasonixError):
    """In a notebook this is shown as a notice, so that a leftover cell does not end a Run All."""


class Conflict(ReasonixError):
    """The notebook no longer holds what an edit was made against."""
