"""A cell, as every other module sees it."""

import re
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

Output = dict[str, Any]
"""One output in nbformat 4's shape, with multi-line text joined into one string."""

_MAGIC_LINE = re.compile(
    r"\s*(?:[\w.]+\s*=\s*)?%reasonix\b|\s*%(?:re)?load_ext\s+reasonix_nb\s*(?:#|$)"
)


class Cell(Struct, frozen=True, omit_defaults=True):
    id: str
    """Unique within its notebook. Inside a conversation it is the handle: c1, c2, ..."""
    kind: str
    """`code`, `markdown`, `raw`, or whatever a future format calls it."""
    source: str
    outputs: tuple[Output, ...] = ()
    count: int | None = None
    extra: dict[str, Any] = {}
    """Metadata, attachments and unknown keys as read from a file, so that undo can restore them."""

    @property
    def error(self) -> Output | None:
        return next((out for out in self.outputs if out.get("output_type") == "error"), None)

    @property
    def tags(self) -> tuple[str, ...]:
        metadata = self.extra.get("metadata")
        tags = metadata.get("tags") if isinstance(metadata, dict) else None
        return tuple(map(str, tags)) if isinstance(tags, list) else ()

    @property
    def is_skipped(self) -> bool:
        """Tagged so that nbclient never runs it."""
        return "skip-execution" in self.tags

    @property
    def may_fail(self) -> bool:
        """Tagged so that nbclient goes on after its error."""
        return "raises-exception" in self.tags

    @property
    def has_failed(self) -> bool:
        """It shows an error that its tags do not expect."""
        return self.error is not None and not self.may_fail

    @property
    def is_prompt(self) -> bool:
        """Whether the cell does nothing but drive Reasonix."""
        return self.kind == "code" and self.code != self.source and not _has_code(self.code)

    @property
    def code(self) -> str:
        """What to run or analyse: the source with Reasonix's own lines left blank."""
        if self.kind != "code":
            return ""
        if "reasonix" not in self.source:
            return self.source
        if self.source.lstrip().startswith("%%reasonix"):
            return ""
        return "\n".join(_blank(line) for line in self.source.split("\n"))


def _blank(line: str) -> str:
    if not _MAGIC_LINE.match(line):
        return line
    indent = line[: len(line) - len(line.lstrip())]
    return indent + "pass" if indent else ""


def _has_code(source: str) -> bool:
    return any(line.strip() and not line.lstrip().startswith("#") for line in source.split("\n"))


def runnable(cells: Iterable[Cell]) -> list[Cell]:
    """The code cells that are the user's own work, and that a run from the top executes."""
    return [c for c in cells if c.code.strip() and not (c.is_prompt or c.is_skipped)]
