"""One task on many notebooks: a process for each, under one budget."""

import json
import os
import subprocess
import sys
from collections import deque
from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

from reasonix_nb.agent.agent import Agent
from reasonix_nb.agent.result import Turn
from reasonix_nb.checks import Named
from reasonix_nb.errors import ReasonixError
from reasonix_nb.gate import Nobody
from reasonix_nb.llm.endpoint import resolve
from reasonix_nb.notebook.handles import digest
from reasonix_nb.notebook.ipynb.file import NotebookFile
from reasonix_nb.settings import load
from reasonix_nb.store import ledger

if TYPE_CHECKING:
    from pandas import DataFrame

_TURNS_IN_DEFAULT_BUDGET = 10


class Job(Struct):
    notebook: str
    task: str
    how: dict[str, Any]
    """The keywords of `Agent.ask`."""
    settings: dict[str, Any]
    again: bool
    resume: bool


class Row(Struct):
    notebook: str
    status: str
    """A turn's status, or `skipped` if done before, or `over budget` if never begun."""
    verdict: str | None = None
    requests: int = 0
    cost: float | None = 0.0
    text: str = ""
    dollars: float = 0.0
    """What the budget is charged, whatever the currency of `cost`."""

    def summary(self) -> dict[str, Any]:
        return {k: v for k, v in msgspec.structs.asdict(self).items() if k != "dollars"}


def run_many(notebooks: Named | Iterable[Named], task: str, **options: Any) -> "DataFrame":
    """A row per notebook: status, verdict, requests, cost and text. See `rows` for the options."""
    import pandas as pd

    table = pd.DataFrame(
        map(msgspec.structs.astuple, rows(notebooks, task, **options)),
        columns=list(Row.__struct_fields__),
    )
    return table.drop(columns="dollars").astype({"cost": "float64"})


def rows(
    notebooks: Named | Iterable[Named],
    task: str,
    *,
    verify: bool = False,
    mode: str | None = None,
    pro: bool = False,
    jobs: int | None = None,
    executor: Executor | None = None,
    budget: float | None = None,
    again: bool = False,
    resume: bool = False,
    progress: bool = True,
    **settings: Any,
) -> list[Row]:
    """`jobs` notebooks run at once. `budget` is in USD, for all of them together."""
    from tqdm import tqdm

    chosen = load(**settings)
    resolve(chosen).require_key()
    jobs = min(os.cpu_count() or 1, 8) if jobs is None else jobs
    left = _TURNS_IN_DEFAULT_BUDGET * chosen.budget if budget is None else budget
    if not task.strip() or jobs < 1 or not left >= 0:
        raise ReasonixError("Give a task, at least one job, and a budget that is not negative.")
    named = [notebooks] if isinstance(notebooks, str | os.PathLike) else notebooks
    waiting = deque(dict.fromkeys(str(Path(each).expanduser().resolve()) for each in named))
    results = {path: Row(path, "over budget") for path in waiting}
    # A worker may have another environment. A key travels only if it was given as a keyword.
    shared = msgspec.to_builtins(chosen) | {"api_key": ""} | settings
    shared = {name: value for name, value in shared.items() if name != "api_key" or value}
    how = {"verify": verify, "mode": mode, "pro": pro}
    running: dict[Future[str], tuple[str, float]] = {}
    with ExitStack() as stack:
        bar = stack.enter_context(tqdm(total=len(waiting), unit="notebook", disable=not progress))
        executor = executor or stack.enter_context(ThreadPoolExecutor(jobs))
        while running or (waiting and left > 0):
            while waiting and left > 0 and len(running) < jobs:
                # Each job's share is set aside while it runs, so no two can spend the same money.
                share = min(chosen.budget, left / min(jobs - len(running), len(waiting)))
                job = Job(waiting.popleft(), task, how, shared | {"budget": share}, again, resume)
                order = json.dumps(msgspec.to_builtins(job, enc_hook=os.fspath))
                running[executor.submit(_in_own_process, order)] = job.notebook, share
                left -= share
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                path, share = running.pop(future)
                results[path] = _row(path, future)
                left += share - results[path].dollars
                bar.update()
    return list(results.values())


def _row(path: str, future: "Future[str]") -> Row:
    try:
        return msgspec.convert(json.loads(future.result()), Row)
    except Exception as error:
        return Row(path, "failed", cost=None, text=str(error))


def _in_own_process(order: str) -> str:
    """So that a notebook which crashes takes no other with it, whatever the executor."""
    command = [sys.executable, "-P", "-m", __name__]
    done = subprocess.run(command, input=order, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise ReasonixError(f"Its process ended with code {done.returncode}. {done.stderr[-500:]}")
    return done.stdout


def _work(job: Job) -> Row:
    try:
        agent = Agent(job.notebook, resume=job.resume, approver=Nobody(), **job.settings)
    except ReasonixError as error:
        return Row(job.notebook, "failed", text=str(error))
    earlier = len(agent.conversation.requests)

    def key() -> str:
        sources = [cell.source for cell in NotebookFile(Path(job.notebook)).cells()]
        return digest(repr((job.task, job.how, agent.settings.mode, sources)))

    with agent:
        try:
            if not job.again and isinstance(done := agent.recall([key()]), Turn):
                return Row(job.notebook, "skipped", done.verdict, text=done.text)
            turn = agent.ask(job.task, **job.how)
            if turn.status == "answered":
                agent.remember([key()], turn)
            row = Row(job.notebook, turn.status, turn.verdict, text=turn.text)
        except ReasonixError as error:
            row = Row(job.notebook, "failed", text=str(error))
        requests = agent.conversation.requests[earlier:]
        row.requests, row.cost = (
            len(requests),
            ledger.totals(requests, agent.settings.currency).cost,
        )
        row.dollars = ledger.totals(requests, "USD").cost or 0
        return row


if __name__ == "__main__":
    print(json.dumps(msgspec.to_builtins(_work(msgspec.convert(json.load(sys.stdin), Job)))))
