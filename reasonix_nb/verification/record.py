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

# Not a seed that a notebook would choose, or deleting its own `seed(...)` would go unseen.
SEED = 1_583_920_647

INDEX, COLUMNS = "(index)", "(columns)"
FALLBACK = "(fallback)"
"""The scope of a `Binding` that tells what a branch would give."""
TAKEN = "(taken)"
"""The operation that takes a value from a container or an object."""
HANDLE = "handle"
"""The kind of a value that is no result: a plot's part, a file, a timer, a progress bar, a pool."""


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
    is_echo: bool = False
    """A cell's closing call returned it, and was made for its effect: `fit`, `xlim`, `hist`."""


class Opaque(NamedTuple):
    """A value that could not be read, or not all of it."""

    name: str
    what: str
    cell: int | None
    """Set for a displayed value."""


class Binding(NamedTuple):
    """A name was seen to hold a value."""

    name: str
    function: str
    """Empty for the notebook's own variables."""
    how: str
    """`assigned`, `derived` from its own last value, `discarded` unread, or just `read`."""
    value: str
    """Its fingerprint."""
    contents: dict[str, str]
    """For a variable of the notebook, what `fingerprints.contents` gives."""
    kind: str
    site: int
    statement: int
    """Counts the notebook's top-level statements as they run."""
    output: tuple[int, int]
    """How many bytes had been printed, and how many values and figures shown."""


@dataclass
class Trace:
    """The values that a run computed on its way, by their fingerprints."""

    uses: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each, how often it went into each operation, such as `.head` or `print(0)`."""
    first_seen: dict[str, int] = field(default_factory=dict)
    """In order, each with the top-level statement that computed it."""
    bindings: list[Binding] = field(default_factory=list)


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
    stderr_ends: list[int] = field(default_factory=list)
    exited_in: int | None = None
    """The cell that ended the run with `sys.exit(0)`."""
    displays: list[Output] = field(default_factory=list)
    figures: list[Output] = field(default_factory=list)
    errors: list[Output] = field(default_factory=list)
    """What the cells that may fail raised."""
    variables: dict[str, Node] = field(default_factory=dict)
    set_in: dict[str, int] = field(default_factory=dict)
    trace: Trace = field(default_factory=Trace)
    randomness: dict[str, str] = field(default_factory=dict)
    """How far it drew from each generator that it had not seeded."""
    test_failure: str = ""
    files: dict[str, Node] = field(default_factory=dict)
    opaque: list[Opaque] = field(default_factory=list)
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
    """The marks to put in one cell or file, by the keys of `statements.units`."""

    marks: dict[str, int] = field(default_factory=dict)
    iterations: dict[str, int] = field(default_factory=dict)
    """Marks that are set when the statement iterates over a set."""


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
    tests: list[str] = field(default_factory=list)
    """Test files to run once the notebook has ended."""
    traced_kinds: list[str] = field(default_factory=list)
    """The kinds of value to keep a `Trace` of."""
    traced_lengths: list[int] = field(default_factory=list)
    """A large value is traced only if it has one of these."""
    reverse_sets: bool = False
    is_repeat: bool = False
    """It is not to be answered by the first run of the same job."""
    real_clock: bool = False
    now: float = field(default=0, repr=False, compare=False)
    """When the notebook's clock starts. A run that reads it is not cached."""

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
