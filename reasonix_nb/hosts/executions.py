"""What has run in this kernel, and what failed."""

import time
import traceback
from functools import cache
from typing import Any, NamedTuple

from reasonix_nb.notebook.cells import Cell, Output


class Run(NamedTuple):
    at: float
    origin: str
    """The front end's id for the cell, if it sent one."""
    cell: Cell


class Executions:
    def __init__(self, shell: Any) -> None:
        self.runs: list[Run] = []
        self.history: list[Cell] = []
        """The same runs, each under the front end's id for its cell if there is one."""
        self._outcomes: dict[str, bool] = {}
        """By source, whether its last run ended without an error."""
        last = shell.last_execution_result
        for count, source in enumerate(shell.history_manager.input_hist_raw[:-1]):
            failed = last and last.execution_count == count
            self._add(source, "", count, failure(last) if failed else ())
        shell.events.register("post_run_cell", self._after)

    @staticmethod
    @cache
    def of(shell: Any) -> "Executions":
        return Executions(shell)

    def has_run(self, cell: Cell) -> bool:
        ran_cleanly = self._outcomes.get(cell.source.strip())
        return ran_cleanly is not None and (ran_cleanly or cell.may_fail)

    def _after(self, result: Any) -> None:
        # ipykernel leaves the count unset on the result of a request that is empty or silent.
        if result and result.info.store_history and result.execution_count:
            origin = str(getattr(result.info, "cell_id", None) or "")
            self._add(result.info.raw_cell, origin, result.execution_count, failure(result))

    def _add(self, source: str, origin: str, count: int, outputs: tuple[Output, ...]) -> None:
        if source.strip():
            cell = Cell(f"in-{count}", "code", source, outputs, count)
            self.runs.append(Run(time.time(), origin, cell))
            self.history.append(Cell(origin or cell.id, "code", source, outputs))
            self._outcomes[source.strip()] = not outputs


def failure(result: Any) -> tuple[Output, ...]:
    """An execution's error as an output, in the shape of IPython's own tracebacks."""
    error = result.error_before_exec or result.error_in_exec
    if error is None:
        return ()
    frames = [
        f"File {frame.filename}:{frame.lineno}, in {frame.name}\n--> {frame.lineno} {frame.line}"
        for frame in traceback.extract_tb(error.__traceback__)
        if "IPython" not in frame.filename
    ]
    *_, value = "".join(traceback.format_exception_only(error)).strip().partition(": ")
    output = {"ename": type(error).__name__, "evalue": value, "traceback": frames}
    return ({"output_type": "error", **output},)
