"""Choose a sandbox, run both sides and build the report."""

import contextlib
import dataclasses
import functools
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from reasonix_nb.errors import ReasonixError
from reasonix_nb.hosts.environment import Environment
from reasonix_nb.hosts.kernelspec import KernelError
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.settings import load
from reasonix_nb.verification.cache import RunCache
from reasonix_nb.verification.coverage import Coverage
from reasonix_nb.verification.dependencies import Dependencies
from reasonix_nb.verification.folders import aliases, edited_modules
from reasonix_nb.verification.record import Job
from reasonix_nb.verification.report import Report, Risk, clip, listed
from reasonix_nb.verification.results import Result
from reasonix_nb.verification.run import Runtime
from reasonix_nb.verification.runner import Progress, Runner
from reasonix_nb.verification.sandbox.bubblewrap import Bubblewrap
from reasonix_nb.verification.sandbox.copy import Copy, TooLarge
from reasonix_nb.verification.sandbox.effects import network_needs, side_effects
from reasonix_nb.verification.scratch import scratch_folder
from reasonix_nb.verification.sides import Side
from reasonix_nb.verification.skipping import dependents
from reasonix_nb.verification.verdict import ReportBuilder

_HOW_TO_ALLOW = "To allow it, pass --allow-unprotected or turn on the allow_unprotected setting"
_WHY_NO_BUBBLEWRAP = "`reasonix-nb doctor` says how to get a working bubblewrap"
_UNPROTECTED = (
    "There is no working bubblewrap here, so both versions would run in a copy of the notebook's "
    "folder. That cannot stop a write to an absolute path, a database or a web service. "
    f"{_WHY_NO_BUBBLEWRAP}."
)
_NETWORK = (
    "The notebook needs the network. With it, your files stay protected, but whatever the "
    "notebook does to a database or a web service is done for real, up to six times."
)


def refuse(risk: Risk) -> bool:
    return False


def ignore(line: str) -> None:
    return None


class Verifier:
    """Checks edits to one notebook. Without an `environment`, it uses this process's.

    The draft runs in the same folder and environment unless it is given its own. The original's
    runs are kept in the `conversation`'s folder if there is one, and otherwise in `cache`.
    """

    def __init__(
        self,
        folder: Path,
        cache: Path,
        *,
        environment: Environment | None = None,
        draft_folder: Path | None = None,
        draft_environment: Environment | None = None,
        notebook: Path | None = None,
        conversation: Path | None = None,
        timeout: float = 1800,
        consent: Callable[[Risk], bool] = refuse,
        progress: Callable[[str], None] = ignore,
    ) -> None:
        self._given_folder, self._folder = folder.absolute(), folder.resolve()
        self._home = cache.resolve()
        self._environment = environment or Environment.of_this_process(load())
        self._draft_folder = (draft_folder or folder).resolve()
        self._draft_environment = draft_environment or self._environment
        self._consent, self._progress = consent, Progress(progress)
        self._cache = RunCache(self._home, notebook or self._folder, conversation)
        settings = self._environment.settings
        self._runner = Runner(self._home, self._cache, settings, timeout, self._progress)
        self._sandboxes: dict[Path, Bubblewrap | None] = {}
        weakref.finalize(self, self._runner.close)

    def prepare(self, before: Sequence[Cell]) -> None:
        """Start the original, and a process for the draft with its imports done."""
        # Whatever goes wrong here goes wrong again in the check, which can say so.
        with contextlib.suppress(OSError, KernelError):
            sandbox, original = self._sandbox(self._folder), Side(before, {}, is_draft=False)
            original.now = self._now
            if sandbox and sandbox.covers_folder and original.code:
                interpreter = self._environment.interpreter(fresh=False)
                self._cache.keep_only(original.code)
                self._runner.prepare(Runtime(sandbox, interpreter, self._folder, {}), original)

    def check(
        self,
        before: Sequence[Cell],
        after: Sequence[Cell],
        *,
        files: Mapping[str, tuple[str | None, str | None]] = {},
    ) -> Report:
        """`files` holds the old and the new text of each edited file, for a check in one folder."""
        for folder in (self._folder, self._draft_folder):
            if not folder.is_dir():
                raise ReasonixError(f"Cannot verify: the notebook's folder {folder} is missing.")
        paths = {self._real_path(name): texts for name, texts in files.items()}
        if self._draft_folder != self._folder:
            importer = Side(after, {}, is_draft=True)
            paths = dict(edited_modules(self._folder, self._draft_folder, importer))
        original = Side(before, {path: old for path, (old, _) in paths.items()}, is_draft=False)
        draft = Side(after, {path: new for path, (_, new) in paths.items()}, is_draft=True)
        if not original.code:
            return Report("unchecked", "the original has no code to run", "nothing ran")
        original.now = draft.now = self._now
        self._progress.update("Starting both versions")
        try:
            self._cache.keep_only(original.code)
            report = self._check_in_sandbox(original, draft)
        except (KernelError, TooLarge, OSError) as error:
            report = Report("unchecked", clip(str(error), 400), "nothing was compared")
        finally:
            self.close()
        notes = [*self._notes(), *_skipped_note(after)]
        return replace(report, notes=(*(clip(note, 200) for note in notes), *report.notes))

    def close(self) -> None:
        self._runner.close()
        vars(self).pop("_now", None)

    @functools.cached_property
    def _now(self) -> float:
        """When the clock starts, in every run from `prepare` to the end of the check."""
        return time.time()

    def _notes(self) -> Iterator[str]:
        old, new = self._environment, self._draft_environment
        yield from dict.fromkeys(old.notes + new.notes)
        if old.kernelspec and new.kernelspec and old.kernelspec != new.kernelspec:
            yield f"each has its own kernel: `{old.kernelspec.name}` and `{new.kernelspec.name}`"
        if self._draft_folder != self._folder:
            yield "each notebook has its own folder; --folder names one for both"

    def _sandbox(self, folder: Path) -> Bubblewrap | None:
        if folder not in self._sandboxes:
            with scratch_folder(self._home) as scratch:
                self._sandboxes[folder] = Bubblewrap.find(folder, self._home, scratch)
        return self._sandboxes[folder]

    def _real_path(self, name: str) -> str:
        path = Path(name)
        if path.is_relative_to(self._given_folder):
            return str(self._folder / path.relative_to(self._given_folder))
        return str(path.resolve())

    def _check_in_sandbox(self, original: Side, draft: Side) -> Report:
        texts = original.texts + draft.texts
        runtime = self._runtime(self._folder, self._environment, texts)
        if (self._draft_folder, self._draft_environment) != (self._folder, self._environment):
            own = self._runtime(self._draft_folder, self._draft_environment, texts)
            runtime = runtime._replace(draft=own)
        if isinstance(runtime.sandbox, Copy) or isinstance(runtime.of_draft.sandbox, Copy):
            if self._consent(Risk("unprotected", _UNPROTECTED, side_effects(draft, original))):
                return self._run_and_compare(runtime, original, draft)
            reason = f"without bubblewrap, a run could change your files. {_HOW_TO_ALLOW}"
            return Report("unchecked", reason, "nothing ran", notes=(_WHY_NO_BUBBLEWRAP,))
        try:
            return self._run_and_compare(runtime, original, draft)
        except _NeedsNetwork as wanted:
            needs = wanted.args
        tried = tuple(f"tried to reach: {clip(need, 160)}" for need in needs)
        if self._consent(Risk("network", _NETWORK, tried + side_effects(draft, original))):
            return self._run_and_compare(_with_network(runtime, needs), original, draft)
        reason = f"the notebook needs the network ({listed(needs, 2)}). {_HOW_TO_ALLOW}"
        return Report("unchecked", reason, runtime.sandbox.name)

    def _runtime(self, folder: Path, environment: Environment, texts: list[str]) -> Runtime:
        python, names = environment.interpreter(), aliases(self._folder, self._draft_folder)
        if (found := self._sandbox(folder)) and found.covers_folder:
            return Runtime(found, python, folder, names)
        copy = Copy(folder, self._home, texts, self._progress.heartbeat)
        sandbox = dataclasses.replace(found, copy=copy) if found else copy
        return Runtime(sandbox, python, folder, names)

    def _run_and_compare(self, runtime: Runtime, original: Side, draft: Side) -> Report:
        runner, sandbox, job = self._runner, runtime.sandbox, original.job()
        started_ns = time.time_ns()
        old, new = runner.start_original(runtime, job), runner.start_draft(runtime, draft)
        coverage = Coverage(original, draft)
        new.begin(coverage.draft_job())
        dependencies = Dependencies(runtime, (original, draft), started_ns)
        before, after = runner.finish(runtime, {"original": old, "draft": new})
        needs = dict.fromkeys(network_needs(before.record) + network_needs(after.record))
        if needs and isinstance(sandbox, Bubblewrap) and sandbox.network is None:
            raise _NeedsNetwork(*needs)

        def run_again(old: Job | None, new: Job | None) -> list[Result]:
            started = {"original again": runner.start_original(runtime, old)} if old else {}
            if new:
                started["draft"] = runner.start_draft(runtime, draft).begin(new)
            return runner.finish(runtime, started)

        builder = ReportBuilder(coverage, before, after, run_again, self._folder, sandbox.name)
        report = builder.report()
        specs = self._environment.kernelspec, self._draft_environment.kernelspec
        kernel_json = [spec.file for spec in specs if spec and spec.file]
        inputs = dependencies.stamps((before.record, after.record), kernel_json)
        return replace(report, cached=old is before, inputs=inputs)


def _with_network(runtime: Runtime, needs: tuple[str, ...]) -> Runtime:
    assert isinstance(runtime.sandbox, Bubblewrap)
    sandbox = dataclasses.replace(runtime.sandbox, network=needs)
    draft = _with_network(runtime.draft, needs) if runtime.draft else None
    return runtime._replace(sandbox=sandbox, draft=draft)


def _skipped_note(cells: Sequence[Cell]) -> list[str]:
    names = [f"cell {n + 1}" for n in dependents(cells)]
    return [f"not run, for want of a value from a Reasonix line: {listed(names)}"] if names else []


class _NeedsNetwork(Exception):
    """Its arguments are what the notebook tried to reach."""
