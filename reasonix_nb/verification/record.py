"""What a side is asked to run, and what it sends back. Plain data: nothing here is pickled."""

from typing import Annotated

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=0)]

CHANNEL_VARIABLE = "REASONIX_VERIFY_CHANNEL"
"""Names the folder that holds the files `job`, `events`, `blobs` and `record`."""

INDEX, COLUMNS = "(index)", "(columns)"


class Blob(Struct, frozen=True, array_like=True):
    """A stretch of the run's blob file."""

    form: str
    """`lines` (one item a line), `text`, `bytes`, `pixels` (RGBA), or a numpy dtype."""
    shape: tuple[Count, ...]
    digest: str
    size: Count
    offset: Count | None
    """None when only the digest was kept."""


class Node(Struct, frozen=True, array_like=True):
    """A value, as a tree. Equal digests mean equal trees."""

    kind: str
    digest: str
    text: str
    parts: dict[str, "Node"]
    blob: Blob | None


class Shown(Struct, array_like=True):
    cell: Count
    value: Node
    text: str = ""
    """How it was printed, where display options can change that."""


class Local(Struct, array_like=True):
    """A variable of an edited function, as one call left it."""

    function: str
    name: str
    value: Node


class Failure(Struct):
    cell: Count
    error: str


class Record(Struct):
    """Cells are counted among those that run, from 0."""

    failure: Failure | None = None
    stdout: str = ""
    stderr: str = ""
    stdout_ends: list[Count] = []
    """The size of stdout in bytes after each cell."""
    displays: list[Shown] = []
    figures: list[Shown] = []
    variables: dict[str, Node] = {}
    set_in: dict[str, Count] = {}
    locals: list[Local] = []
    earlier: dict[str, list[str]] = {}
    """The digests that a name held before it was reused for something else."""
    files: dict[str, Node] = {}
    opaque: list[str] = []
    warnings: list[str] = []
    failed_commands: dict[str, str] = {}
    """Shell commands that ended badly, each with the end of its output."""
    network: list[str] = []
    inputs: dict[str, str] = {}
    unknown_inputs: str = ""
    """Why `inputs` may be incomplete."""
    read_outside_copy: str = ""
    """An edited file that it read as it is on disk, instead of in this side's version."""
    ran: set[int] = set()


class Watch(Struct):
    """The edited parts of one cell or file, by the keys of `statements.units`."""

    marks: dict[str, int] = {}
    functions: set[str] = set()


class Place(Struct):
    """Where a side runs, as the side itself sees it."""

    folder: str
    written: dict[str, str]
    """Folders in which writes land, each with the path that the notebook knows it by."""
    mirror: tuple[str, str] = ("", "")
    """A copy's root and the root that it stands for."""
    copied: list[str] = []
    network_cut: bool = False

    def real(self, text: str) -> str:
        """The text with paths into the copy turned into the user's own."""
        return text.replace(*self.mirror) if self.mirror[0] else text

    def own(self, path: str) -> str:
        """The side's own version of one of the user's paths."""
        return self.mirror[0] + path.removeprefix(self.mirror[1])


class Job(Struct):
    cells: list[str]
    files: dict[str, str | None] = {}
    cell_watches: dict[int, Watch] = {}
    file_watches: dict[str, Watch] = {}
    keep_earlier: bool = False
