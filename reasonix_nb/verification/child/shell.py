"""An IPython shell that records what a kernel would show."""

# IPython's methods are untyped, and count as ours when called on a subclass.
# mypy: allow-untyped-calls

from __future__ import annotations

import ast
import asyncio
import contextlib
import functools
import linecache
import os
import re
import sys
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.formatters import DisplayFormatter
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils import process
from IPython.utils.capture import capture_output
from traitlets.config import Config

from ..masks import mask
from ..record import HANDLE, Failure, Job, Node, Output, Record
from . import echoes, libraries, marks
from .origin import is_users_file
from .snapshot import Snapshots, printable
from .watcher import Watcher

_VALUE = "application/x-reasonix-value"
_COMPARED_BY_VALUE = {"pandas", "numpy", "polars", "sklearn", "statsmodels", "plotly", "ipywidgets"}
# Display options or step names can change how these are shown, with their values the same.
_SHOWN_WITH_MORE = ("DataFrame", "Series", " array", "Pipeline")
_HISTORY = re.compile(r"_{1,3}|_i{1,3}|_i?\d+|__\w+__|_exit_code")
# A syntax error ends with its place, which moves when a cell or a line is added above.
_CELL_NAME = re.compile(r" \(<ipython-input-[^>]*>, line \d+\)$")
Bundle = dict[str, Any]


class _Formatter(DisplayFormatter):
    """Hands on the whole value where a kernel would hand on its first rows."""

    parent: RecordingShell

    def format(self, obj: Any, include: Any = None, exclude: Any = None) -> tuple[Bundle, Bundle]:
        take = functools.partial(self.parent.snapshots.take, cell=self.parent.cell)
        name = "a displayed value"
        if libraries.is_a(obj, "matplotlib.figure", "Figure"):
            libraries.drawn.discard(obj)
            node = take(obj, "a figure")
            libraries.drawn.add(obj)
            return {_VALUE: node}, {}
        packages = libraries.packages(obj)
        if packages[0] == "builtins" or packages[0] in _COMPARED_BY_VALUE:
            node = take(obj, name)
            needs_text = node.kind.endswith(_SHOWN_WITH_MORE) or node.kind == "opaque"
            return {_VALUE: node, "text/plain": repr(obj) if needs_text else ""}, {}
        data, metadata = super().format(obj, include, exclude)
        if data.keys() == {"text/plain"}:
            data[_VALUE] = take(obj, name)
        return data, metadata


class _Publisher(DisplayPublisher):
    shell: RecordingShell

    def publish(self, data: Bundle, metadata: Any = None, *_: Any, **options: Any) -> None:
        identity = (options.get("transient") or {}).get("display_id")
        self.shell.show(data, metadata, identity, options.get("update", False))

    def clear_output(self, wait: bool = False) -> None:
        self.shell.show({"text/plain": "(output cleared)"})


class _Hook(DisplayHook):
    shell: RecordingShell

    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, format_dict: Bundle, md_dict: Any = None) -> None:
        shell = self.shell
        if shown := shell.show(format_dict, md_dict):
            shown.is_echo = echoes.is_echo(shell.last_statement, shown.value, shell.user_ns)

    def log_output(self, format_dict: Bundle) -> None:
        pass


class RecordingShell(InteractiveShell):
    record: Record
    snapshots: Snapshots
    watcher: Watcher
    display_formatter: _Formatter
    _startup_files: list[Path]
    _loop: asyncio.AbstractEventLoop
    cell = 0
    last_statement: ast.stmt | None = None

    @classmethod
    def create(cls, record: Record, snapshots: Snapshots, channel: Path) -> RecordingShell:
        config = Config(HistoryManager={"enabled": False})
        shell: RecordingShell = cls.instance(
            config=config,
            ipython_dir=str(channel),
            displayhook_class=_Hook,
            display_pub_class=_Publisher,
            separate_in="",
        )
        shell.record, shell.snapshots = record, snapshots
        home = Path(os.environ.get("IPYTHONDIR") or "~/.ipython").expanduser()
        startup = (home / "profile_default" / "startup").glob("*")
        shell._startup_files = sorted(path for path in startup if path.suffix in (".py", ".ipy"))
        shell._loop = asyncio.new_event_loop()
        asyncio.set_event_loop(shell._loop)
        warnings.showwarning = shell._warned
        return shell

    def init_display_formatter(self) -> None:
        self.display_formatter = _Formatter(parent=self)
        self._updatable: dict[str, list[Output]] = {}

    def init_virtualenv(self) -> None:
        """The interpreter is already the user's."""

    def enable_gui(self, gui: Any = None) -> None:
        """There is no window to serve."""

    def enable_matplotlib(self, gui: Any = None) -> Any:
        return super().enable_matplotlib("inline")

    def run_all(self, job: Job, watcher: Watcher) -> None:
        self.watcher, self._may_fail = watcher, job.may_fail
        # Not `asyncio.run`, which would then wait for the notebook's tasks and threads.
        self._loop.run_until_complete(self._run_cells(job.cells))

    async def _run_cells(self, cells: list[str]) -> None:
        self._run_startup_files()
        held = {name: id(value) for name, value in self.user_ns.items()}
        for self.cell, code in enumerate(cells):
            marks.log_event(f"cell {self.cell}")
            await self._run_in_loop(code)
            self.record.stdout_ends.append(os.fstat(1).st_size)
            self.record.stderr_ends.append(os.fstat(2).st_size)
            for name, value in list(self.user_ns.items()):
                if held.get(name) != id(value):
                    held[name], self.record.set_in[name] = id(value), self.cell
            if self.record.failure or self.record.exited_in is not None:
                return

    def _run_startup_files(self) -> None:
        """As in a kernel, their errors stop nothing and their names are not the notebook's."""
        for path in self._startup_files:
            with contextlib.suppress(Exception), capture_output():
                if path.suffix == ".ipy":
                    self.safe_execfile_ipy(path, raise_exceptions=True)
                else:
                    self.safe_execfile(path, self.user_ns, raise_exceptions=True)
        self.user_ns_hidden.update(self.user_ns)
        self.record.failure, self.record.errors = None, []

    async def _run_in_loop(self, code: str) -> None:
        """As ipykernel does: the loop is running, and has its turn between cells."""
        # `run_cell` reports a cell that cannot be transformed.
        python = ""
        with contextlib.suppress(Exception):
            python = self.transform_cell(code) if re.search("await|async", code) else ""
        if python and self.should_run_async(code, transformed_cell=python):
            result = await self.run_cell_async(code, store_history=True, transformed_cell=python)
            self.events.trigger("post_execute")
            self.events.trigger("post_run_cell", result)
        else:
            result = self.run_cell(code, store_history=True)
        self._failed(result.error_before_exec or result.error_in_exec)
        await asyncio.sleep(0)

    def record_variables(self) -> None:
        # Under a backend that shows nothing, the figures are still open.
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            for figure in map(pyplot.figure, pyplot.get_fignums()):
                if figure not in libraries.drawn:
                    self.show(self.display_formatter.format(figure)[0])
        for name, value in list(self._named_values()):
            if not isinstance(value, ModuleType):
                node = self.snapshots.take(value, name)
                if node.kind == "code" and not node.text:
                    node = self.snapshots.closure(value, name)
                if not _is_handle(node):
                    self.record.variables[name] = node

    def _named_values(self) -> Iterator[tuple[str, object]]:
        for name, value in list(self.user_ns.items()):
            if self.user_ns_hidden.get(name, self) is value or _HISTORY.fullmatch(name):
                continue
            yield name, value
            if isinstance(value, type) and value.__module__ == "__main__":
                # A class is often just a place to keep settings.
                for key, item in vars(value).items():
                    if not key.startswith("_") and not hasattr(type(item), "__get__"):
                        yield f"{name}.{key}", item

    def show(
        self, data: Bundle, metadata: Any = None, identity: str | None = None, update: bool = False
    ) -> Output | None:
        node, text = (
            data.get(_VALUE),
            mask(self.snapshots.node("", data.get("text/plain", "")).text),
        )
        if node is None:
            bundle = {key: mask(item) if type(item) is str else item for key, item in data.items()}
            node, text = (
                self.snapshots.take(bundle | (metadata or {}), "an output", cell=self.cell),
                "",
            )
        if _is_handle(node):
            return None
        if update:
            for shown in self._updatable.get(identity or "", ()):
                shown.value, shown.text = node, text
            return None
        shown = Output(self.cell, node, text)
        (self.record.figures if node.kind == "figure" else self.record.displays).append(shown)
        if identity:
            self._updatable.setdefault(identity, []).append(shown)
        return shown

    def output_so_far(self) -> tuple[int, int]:
        pyplot, record = sys.modules.get("matplotlib.pyplot"), self.record
        figures = len(record.figures) + (len(pyplot.get_fignums()) if pyplot else 0)
        return os.fstat(1).st_size, figures + sum(not item.is_echo for item in record.displays)

    def system(self, cmd: str) -> None:
        command = self.var_expand(cmd, depth=1)
        self.watcher.spawned(command)
        with capture_output(stderr=False, display=False) as captured:
            self.user_ns["_exit_code"] = process.system(command)  # type: ignore[attr-defined]
        sys.stdout.write(captured.stdout)
        if self.user_ns["_exit_code"]:
            self.record.failed_commands[printable(cmd)] = printable(captured.stdout[-2000:])

    def showtraceback(self, *arguments: Any, **options: Any) -> None:
        # `%%capture` reports success whatever its body raised, so errors are taken here.
        self._failed(sys.exc_info()[1])

    showsyntaxerror = showtraceback

    def _failed(self, error: BaseException | None) -> None:
        record = self.record
        if error is None or record.failure or any(e.cell == self.cell for e in record.errors):
            return
        if isinstance(error, SystemExit) and not error.code:
            record.exited_in = self.cell
            return
        whole = f"{type(error).__name__}: {error}".removesuffix(": ")
        if self.cell in self._may_fail:
            node = self.snapshots.node("error", mask(_CELL_NAME.sub("", whole)))
            record.errors.append(Output(self.cell, node))
        else:
            record.failure = Failure(self.cell, self.snapshots.node("", whole[:2000]).text)

    def _warned(self, message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        text = printable(f"{category.__name__}: {' '.join(str(message).split())}"[:300])
        if _is_raised_by_notebook():
            sys.stderr.write(text + "\n")
        elif text not in self.record.warnings and len(self.record.warnings) < 100:
            self.record.warnings.append(text)


def _is_raised_by_notebook() -> bool:
    """Such a warning is a logged message. Compiled code's warnings come from its lines too."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe(2)))
    caller = next(
        f for f in frames if f.f_globals.get("__name__") not in ("warnings", "_py_warnings")
    )
    return is_users_file(caller.f_code.co_filename) and "warn" in linecache.getline(
        caller.f_code.co_filename, caller.f_lineno
    )


def _is_handle(node: Node) -> bool:
    """What `plt.plot` and its like return. The figure itself is compared by its pixels."""
    if node.kind in ("list", "tuple", "dict") and node.parts:
        return all(map(_is_handle, node.parts.values()))
    return node.kind == HANDLE
