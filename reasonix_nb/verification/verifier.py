"""Choose the protection, run both sides and hand their results to the judge."""

import contextlib
import dataclasses
import functools
import re
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from reasonix_nb.errors import ReasonixError
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.verification import cache as caching
from reasonix_nb.verification.protection.bubblewrap import Bubblewrap
from reasonix_nb.verification.protection.copy import Copy, TooLarge
from reasonix_nb.verification.protection.effects import network_needs, side_effects
from reasonix_nb.verification.protection.route import Route
from reasonix_nb.verification.record import Job
from reasonix_nb.verification.report import Report, Risk, clip, listed
from reasonix_nb.verification.results import Result
from reasonix_nb.verification.run import Run, environment
from reasonix_nb.verification.scratch import scratch_folder
from reasonix_nb.verification.sides import Edit, Side
from reasonix_nb.verification.verdict import Judge

_HOW_TO_ALLOW = "To allow it, pass --allow-unprotected or turn on the allow_unprotected setting"
_UNPROTECTED = (
    "There is no working bubblewrap here, so both versions would run in a copy of the notebook's "
    "folder. That cannot stop a write to an absolute path, a database or a web service."
)
_NETWORK = (
    "The notebook needs the network. With it, your files stay protected, but whatever the "
    "notebook does to a database or a web service is done for real, up to three times."
)
_SHAPES_IMPORTS = re.compile(r"environ|putenv|sys\.path|%(?:set_)?env|%pip|%conda|pip install")


def refuse(risk: Risk) -> bool:
    return False


def ignore(line: str) -> None:
    return None


class Verifier:
    def __init__(
        self,
        folder: Path,
        cache: Path,
        *,
        timeout: float = 1800,
        consent: Callable[[Risk], bool] = refuse,
        progress: Callable[[str], None] = ignore,
    ) -> None:
        self._given_folder, self._folder = folder.absolute(), folder.resolve()
        self._home = cache.resolve()
        self._cache = caching.RunCache(self._home / "runs")
        self._timeout, self._consent = timeout, consent
        self._progress = _Progress(progress)
        self._early: dict[str, Run] = {}
        """The original's run under its cache key, and the waiting process under `spare`."""
        weakref.finalize(self, _close_all, self._early)

    def prepare(self, before: Sequence[Cell]) -> None:
        """Start the original, and a process for the draft with its imports done."""
        with contextlib.suppress(OSError):
            sandbox, original = self._sandbox, Side(before, {}, is_draft=False)
            if not sandbox or not sandbox.covers_folder or not original.code:
                return
            job = Job(original.code)
            key = self._key(job, sandbox)
            if key not in self._early:
                self.close()
                if cached := self._cache.get(key, job, _Progress(ignore).tick):
                    cached.file.close()
                else:
                    self._early[key] = self._start(sandbox).begin(job)
            if "spare" not in self._early:
                self._early["spare"] = self._start(sandbox, self._safe_imports(original))

    def check(
        self,
        before: Sequence[Cell],
        after: Sequence[Cell],
        *,
        files: Mapping[str, tuple[str | None, str | None]] = {},
    ) -> Report:
        if not self._folder.is_dir():
            raise ReasonixError(f"Cannot verify: the notebook's folder {self._folder} is missing.")
        paths = {self._real_path(name): texts for name, texts in files.items()}
        original = Side(before, {path: old for path, (old, _) in paths.items()}, is_draft=False)
        draft = Side(after, {path: new for path, (_, new) in paths.items()}, is_draft=True)
        if not original.code:
            return Report("unchecked", "the original has no code to run", "nothing ran")
        self._progress.say("Starting both versions")
        try:
            return self._protected(original, draft)
        except (TooLarge, OSError) as error:
            return Report("unchecked", clip(str(error), 400), "nothing was compared")
        finally:
            self.close()

    def close(self) -> None:
        _close_all(self._early)

    @functools.cached_property
    def _sandbox(self) -> Bubblewrap | None:
        return Bubblewrap.find(self._folder, self._home, scratch_folder(self._home))

    def _real_path(self, name: str) -> str:
        path = Path(name)
        if path.is_relative_to(self._given_folder):
            return str(self._folder / path.relative_to(self._given_folder))
        return str(path.resolve())

    def _protected(self, original: Side, draft: Side) -> Report:
        sandbox = self._sandbox
        if not sandbox or not sandbox.covers_folder:
            copy = Copy(
                self._folder, self._home, [*original.texts, *draft.texts], self._progress.tick
            )
            if not sandbox:
                if self._consent(Risk("unprotected", _UNPROTECTED, side_effects(draft, original))):
                    return self._judged(copy, original, draft)[0]
                reason = f"without bubblewrap, a run could change your files. {_HOW_TO_ALLOW}"
                return Report("unchecked", reason, "nothing ran")
            sandbox = dataclasses.replace(sandbox, copy=copy)
        report, needs = self._judged(sandbox, original, draft)
        if not needs:
            return report
        details = (*(f"tried to reach: {clip(need, 160)}" for need in needs),)
        if not self._consent(Risk("network", _NETWORK, details + side_effects(draft, original))):
            reason = f"the notebook needs the network ({listed(needs, 2)}). {_HOW_TO_ALLOW}"
            return Report("unchecked", reason, sandbox.name)
        return self._judged(dataclasses.replace(sandbox, network=needs), original, draft)[0]

    def _judged(self, route: Route, original: Side, draft: Side) -> tuple[Report, tuple[str, ...]]:
        """The report, or else what the notebook could not reach while the network was cut."""
        with contextlib.ExitStack() as stack:
            job = Job(original.code, original.files)
            key = self._key(job, route)
            cached = self._cached(key, job, stack)
            old = (
                cached or self._adopt(key, stack) or self._own(self._start(route), stack).begin(job)
            )
            spare = self._spare(draft, stack)
            new = spare or self._own(self._start(route), stack)
            edit = Edit.between(original, draft)
            new.begin(edit.job)
            runs = {"draft": new} if isinstance(old, Result) else {"original": old, "draft": new}
            results = self._finish(runs, route, stack)
            before, after = cached or results["original"], results["draft"]

            needs = tuple(dict.fromkeys(network_needs(before.record) + network_needs(after.record)))
            if needs and isinstance(route, Bubblewrap) and route.network is None:
                return Report("unchecked", "", route.name), needs
            if not cached:
                self._cache.put(key, job, before)
            judge = Judge(original, draft, edit, self._folder, route.name)
            self._progress.say("Comparing")
            report = judge.report(before, after, lambda: self._again(job, route, stack))
            return replace(report, cached=bool(cached)), ()

    def _again(self, first: Job, route: Route, stack: contextlib.ExitStack) -> Result:
        job = replace(first, keep_earlier=True)
        key = self._key(job, route)
        if not (result := self._cached(key, job, stack)):
            run = self._own(self._start(route), stack).begin(job)
            [result] = self._finish({"original again": run}, route, stack).values()
            self._cache.put(key, job, result)
            self._progress.say("Comparing")
        return result

    def _finish(
        self, runs: dict[str, Run], route: Route, stack: contextlib.ExitStack
    ) -> dict[str, Result]:
        results: dict[str, Result] = {}
        while True:
            for name, run in runs.items():
                if name in results or not run.finished(self._timeout):
                    continue
                assert run.job
                if run.early and not _still_good(run, run.job, name == "draft"):
                    runs[name] = self._own(self._start(route), stack).begin(run.job)
                else:
                    results[name] = run.result()
            if len(results) == len(runs):
                return results
            if self._progress.due:
                states = (
                    f"{n} {'done' if n in results else _state(run)}" for n, run in runs.items()
                )
                self._progress.say("Running: " + ", ".join(states))
            time.sleep(0.01)

    def _key(self, job: Job, route: Route) -> str:
        return caching.key(job, self._folder, route.name, environment())

    def _cached(self, key: str, job: Job, stack: contextlib.ExitStack) -> Result | None:
        if result := self._cache.get(key, job, self._progress.tick):
            stack.enter_context(result.file)
        return result

    def _start(self, route: Route, imports: Sequence[str] = ()) -> Run:
        return Run(route, scratch_folder(self._home), self._progress.tick, imports)

    @staticmethod
    def _own(run: Run, stack: contextlib.ExitStack) -> Run:
        stack.callback(run.close)
        return run

    def _adopt(self, key: str, stack: contextlib.ExitStack) -> Run | None:
        run = self._early.pop(key, None)
        if not run or self._own(run, stack).environment != environment():
            return None
        run.early = True
        return run

    def _spare(self, draft: Side, stack: contextlib.ExitStack) -> Run | None:
        """Importing a module that the draft has dropped could hide that it was needed."""
        spare = self._early.get("spare")
        if spare and not draft.files and set(spare.imports) <= set(self._safe_imports(draft)):
            return self._adopt("spare", stack)
        return None

    def _safe_imports(self, side: Side) -> list[str]:
        """The imports that give the same result ahead of the first cell."""
        if any(_SHAPES_IMPORTS.search(code) for code in side.code):
            return []
        local = {path.stem for path in self._folder.iterdir()}
        return [line for line in side.imports() if re.split(r"[ .]", line)[1] not in local]


def _still_good(early: Run, job: Job, is_spare: bool) -> bool:
    """Whether a run that began ahead of the check saw the files as they are now."""
    result = early.result()
    if early.stopped_because:
        return True
    # The waiting process read only modules before the check, and those are always known.
    return not result.cut_short and caching.inputs_hold(result, job, or_unknown=is_spare)


def _state(run: Run) -> str:
    cell = run.cell
    return "starting" if cell is None or not run.job else f"{cell + 1}/{len(run.job.cells)}"


def _close_all(runs: dict[str, Run]) -> None:
    while runs:
        runs.popitem()[1].close()


class _Progress:
    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell, self._line, self._told = tell, "", 0.0

    @property
    def due(self) -> bool:
        return time.monotonic() - self._told > 0.15

    def say(self, line: str) -> None:
        self._line, self._told = line, time.monotonic()
        self._tell(line)

    def tick(self) -> None:
        if self.due:
            self.say(self._line)
