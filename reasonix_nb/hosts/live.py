"""A notebook that is open in JupyterLab or Notebook 7, unsaved edits included."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import structs

from reasonix_nb.hosts import ipykernel_quirks as quirks
from reasonix_nb.hosts.bridge import Bridge
from reasonix_nb.hosts.ipykernel_quirks import Message
from reasonix_nb.hosts.saved import write_copy
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.notebook.revision import Revision


class LiveDocument:
    language = "python"
    writable = True

    def __init__(self, bridge: Bridge) -> None:
        self.bridge = bridge
        self._cells: dict[str, Cell] = {}
        self._version = ""
        self._is_frozen = False
        self._edits: dict[tuple[str, str], tuple[int, str]] = {}
        """By page and cell id: the page's count of our writes at that edit, and the new source."""
        self._ran_early: set[str] = set()
        quirks.before_each_execution(bridge.channel.kernel, self._bring_up_to_date)

    @property
    def path(self) -> Path:
        return path_of(self.bridge.stamp)

    @property
    def prompt_cell(self) -> str:
        return str(self.bridge.stamp.get("cell") or "")

    @property
    def files(self) -> Sequence[Path]:
        return [self.path]

    def cells(self) -> list[Cell]:
        if not self._is_frozen:
            self._take(self.bridge.call("list", version=self._version))
        return list(self._cells.values())

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """List the cells once for a block that only reads. A page that is drawing answers late."""
        self.cells()
        self._is_frozen = True
        try:
            yield
        finally:
            self._is_frozen = False

    def in_full(self, cells: Sequence[Cell]) -> list[Cell]:
        if not cells:
            return []
        return [_cell(data) for data in self.bridge.call("full", ids=[cell.id for cell in cells])]

    def check(self, cells: Sequence[Cell]) -> None:
        pass

    def write(self, cells: Sequence[Cell]) -> list[Cell]:
        old, page = self._cells, self.bridge.page
        kept = {cell.id for cell in cells}
        changed = [cell for cell in cells if old.get(cell.id) != cell]
        gone = [cell_id for cell_id in old if cell_id not in kept]
        reply = self.bridge.call(
            "write",
            page=page,
            was=list(old),
            expect={
                key: old[key].source for key in (*gone, *(c.id for c in changed)) if key in old
            },
            cells=[_data(cell, old.get(cell.id)) for cell in changed],
            order=[cell.id for cell in cells],
            moved=Revision.between(list(old.values()), cells).moved,
            version=self._version,
        )
        self._take(reply)
        sources = {cell.id: cell.source for cell in changed} | dict.fromkeys(gone, "")
        self._edits |= {(page, key): (reply["writes"], text) for key, text in sources.items()}
        return list(self._cells.values())

    def keep_outputs(self, cells: Sequence[Cell]) -> None:
        pass

    def copy(self, cells: Sequence[Cell], to: Path) -> None:
        write_copy(self.path, cells, to)

    def offer(self, sources: Sequence[str]) -> None:
        pass

    @contextmanager
    def borrow(self, cell: Cell, count: int) -> Iterator[Message]:
        """The header of a request whose outputs land in `cell`."""
        begun = self.bridge.call("begin", id=cell.id)
        if begun["queued"]:
            self._ran_early.add(begun["header"]["msg_id"])
        try:
            yield begun["header"]
        finally:
            self.bridge.tell("end", id=cell.id, count=count, queued=begun["queued"])

    def _take(self, listing: Message) -> None:
        """The page sends only the cells that changed since the version that we hold."""
        cells = self._cells | {data["id"]: _cell(data) for data in listing["changed"]}
        self._cells = {key: cells[key] for key in listing.get("order", self._cells)}
        self._version = listing["version"]

    def _bring_up_to_date(self, request: Message) -> None:
        """Run All queued this request with the source that the cell had before we edited it."""
        with suppress(LookupError, TypeError):
            stamp = request["metadata"]["reasonix_nb"]
            if request["header"]["msg_id"] in self._ran_early:
                kernel = self.bridge.channel.kernel
                kernel.session.send(kernel.iopub_socket, "clear_output", {"wait": False}, request)
            written_at, source = self._edits[stamp["page"], request["metadata"]["cellId"]]
            if stamp["writes"] < written_at:
                request["content"]["code"] = source


def path_of(stamp: Message) -> Path:
    return (Path(stamp["root"]).expanduser() / str(stamp["path"])).resolve()


def _cell(data: Message) -> Cell:
    outputs, count = tuple(data.get("outputs", ())), data.get("execution_count")
    cell = Cell(data["id"], data["cell_type"], data["source"], outputs, count)
    extra = {key: data[key] for key in ("metadata", "attachments") if data.get(key)}
    return structs.replace(cell, extra=extra) if extra else cell


def _data(cell: Cell, old: Cell | None) -> Message:
    data = {"id": cell.id, "cell_type": cell.kind, "source": cell.source}
    ran = {"outputs": cell.outputs, "execution_count": cell.count}
    untouched = old is not None and (old.outputs, old.count) == (cell.outputs, cell.count)
    return cell.extra | data | (ran if cell.kind == "code" and not untouched else {})
