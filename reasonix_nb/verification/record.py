"""What a side is asked to run, and what it sends back. Plain data: nothing here is pickled.

A side has only `json` for it. The verifier decodes with msgspec, which checks the types.
"""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from typing import NamedTuple

CHANNEL_VARIABLE = "REASONIX_VERIFY_CHANNEL"
"""Names the folder that holds the files `job`, `events`, `blobs` and `record`."""

INDEX, COLUMNS = "(index)", "(columns)"


class Blob(NamedTuple):
    """A stretch of the run's blob file."""

    form: str
    """`lines` (one item a line), `text`, `bytes`, `pixels` (RGBA), or a numpy dtype."""
    shape: tuple[int, ...]
    digest: str
    size: int
    offset: int | None
    """None when only the digest was kept."""


class Node(NamedTuple):
    """A value, as a tree. Equal digests mean equal trees."""

    kind: str
    digest: str
    text: str
    parts: dict[str, Node]
    blob: Blob | None


@dataclass
class Output:
    cell: int
    value: Node
    text: str = ""
    """How it was printed, where display options can change that."""
    is_fit_echo: bool = False
    """It is the model that a cell's closing `fit` returned."""


@dataclass
class Local:
    """A variable of an edited function, as one call left it."""

    function: str
    name: str
    value: Node


@dataclass
class Failure:
    cell: int
    error: str


@dataclass
class Record:
    """Cells are counted among those that run, from 0."""

    failure: Failure | None = None
    stdout: str = ""
    stderr: str = ""
    stdout_ends: list[int] = field(default_factory=list)
    """The size of stdout in bytes after each cell."""
    displays: list[Output] = field(default_factory=list)
    figures: list[Output] = field(default_factory=list)
    errors: list[Output] = field(default_factory=list)
    """What the cells that may fail raised."""
    variables: dict[str, Node] = field(default_factory=dict)
    set_in: dict[str, int] = field(default_factory=dict)
    locals: list[Local] = field(default_factory=list)
    earlier: dict[str, list[str]] = field(default_factory=dict)
    """The digests that a name held before it was reused for something else."""
    files: dict[str, Node] = field(default_factory=dict)
    opaque: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    failed_commands: dict[str, str] = field(default_factory=dict)
    """Shell commands that ended badly, each with the end of its output."""
    network: list[str] = field(default_factory=list)
    inputs: dict[str, str] = field(default_factory=dict)
    read: list[str] = field(default_factory=list)
    """The files among `inputs` whose content it read before it wrote any."""
    written: list[str] = field(default_factory=list)
    """The files and folders that it made, changed or deleted."""
    modules: list[str] = field(default_factory=list)
    """The top-level modules that it had loaded at its end."""
    environment: list[str] = field(default_factory=list)
    """The environment variables that it read."""
    unknown_inputs: str = ""
    """Why `inputs` may be incomplete."""
    read_outside_copy: str = ""
    """An edited file that it read as it is on disk, instead of in this side's version."""
    ran: set[int] = field(default_factory=set)

    def to_json(self) -> str:
        return json.dumps(self, default=lambda part: [*part] if type(part) is set else vars(part))


@dataclass
class Instrumentation:
    """The edited parts of one cell or file, by the keys of `statements.units`."""

    marks: dict[str, int] = field(default_factory=dict)
    functions: list[str] = field(default_factory=list)


@dataclass
class Layout:
    """Where a side runs, as the side itself sees it."""

    folder: str
    written: dict[str, str]
    """Folders in which writes land, each with the path that the notebook knows it by."""
    mirror: tuple[str, str] = ("", "")
    """A copy's root and the root that it stands for."""
    copied: list[str] = field(default_factory=list)
    network_cut: bool = False
    aliases: dict[str, str] = field(default_factory=dict)
    """Folders of the draft, each with the original's that it stands for."""

    @classmethod
    def from_json(cls, text: str) -> Layout:
        fields = json.loads(text)
        return cls(**fields | {"mirror": tuple(fields["mirror"])})

    def real(self, text: str) -> str:
        """The text as a run in the original's own folder would have it."""
        text = self.on_disk(text)
        if not any(folder in text for folder in self.aliases):
            return text
        folders = "|".join(map(re.escape, sorted(self.aliases, key=len, reverse=True)))
        return re.sub(rf"(?:{folders})(?![\w-]|\.\w)", lambda found: self.aliases[found[0]], text)

    def on_disk(self, text: str) -> str:
        """The text with paths into the copy turned into the user's own."""
        return text.replace(*self.mirror) if self.mirror[0] else text

    def own(self, path: str) -> str:
        """The side's own version of one of the user's paths."""
        return self.mirror[0] + path.removeprefix(self.mirror[1])


@dataclass
class Job:
    cells: list[str]
    files: dict[str, str | None] = field(default_factory=dict)
    may_fail: list[int] = field(default_factory=list)
    """The cells whose error is a result, after which the run goes on."""
    instrumented_cells: dict[int, Instrumentation] = field(default_factory=dict)
    instrumented_files: dict[str, Instrumentation] = field(default_factory=dict)
    keep_earlier: bool = False

    @classmethod
    def from_json(cls, text: bytes) -> Job:
        job = cls(**(fields := json.loads(text)))
        job.instrumented_cells = {
            int(n): Instrumentation(**w) for n, w in fields["instrumented_cells"].items()
        }
        job.instrumented_files = {
            path: Instrumentation(**w) for path, w in fields["instrumented_files"].items()
        }
        return job
