"""The failures that people are meant to read."""


class ReasonixError(Exception):
    """Says what happened and what to do. The faces show it without a traceback."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


class Conflict(ReasonixError):
    """The notebook no longer holds what an edit was made against."""
