"""Get each side's result: from the cache, from a run that was started early, or afresh."""

import contextlib
import functools
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from reasonix_nb.settings import Settings
from reasonix_nb.verification import cache as caching
from reasonix_nb.verification.record import Job
from reasonix_nb.verification.results import Result
from reasonix_nb.verification.run import Run, Runtime
from reasonix_nb.verification.secrets import may_hold_secret
from reasonix_nb.verification.sides import Side

_AFFECTS_IMPORTS = re.compile(r"environ|putenv|sys\.path|%(?:set_)?env|%pip|%conda|pip install")


class Progress:
    """Rate-limited progress messages."""

    def __init__(self, callback: Callable[[str], None]) -> None:
        self._callback, self._line, self._sent_at = callback, "", 0.0

    @property
    def due(self) -> bool:
        return time.monotonic() - self._sent_at > 0.15

    def update(self, line: str) -> None:
        self._line, self._sent_at = line, time.monotonic()
        self._callback(line)

    def heartbeat(self) -> None:
        """Repeat the last line, so that the caller can redraw or handle an interrupt."""
        if self.due:
            self.update(self._line)


class Runner:
    """Its results stay readable until `close`, after which it can be used again."""

    def __init__(
        self,
        home: Path,
        cache: caching.RunCache,
        settings: Settings,
        timeout: float,
        progress: Progress,
    ) -> None:
        self._home, self._cache, self._settings = home, cache, settings
        self._timeout, self._progress = timeout, progress
        self._opened = contextlib.ExitStack()
        self._early: dict[str, Run | None] = {}
        self._preloaded: Run | None = None

    def prepare(self, runtime: Runtime, original: Side) -> None:
        job = original.job()
        key = caching.key(job, runtime)
        if key in self._early:
            return
        self.close()
        self._early[key] = None if self._cached(key, job) else self._start(runtime).begin(job)
        self._preloaded = self._start(runtime, _safe_imports(original, runtime), is_draft=True)

    def start_original(self, runtime: Runtime, job: Job) -> Run | Result:
        key = caching.key(job, runtime)
        if cached := self._cached(key, job):
            return cached
        return self._reuse(self._early.pop(key, None)) or self._start(runtime).begin(job)

    def start_draft(self, runtime: Runtime, draft: Side) -> Run:
        """A process that waits for its job."""
        runtime, preloaded, self._preloaded = runtime.of_draft, self._preloaded, None
        if preloaded and preloaded.runtime != runtime:
            preloaded = None
        # Importing a module that the draft has dropped could hide that it was needed.
        fits = (
            preloaded
            and not draft.files
            and set(preloaded.imports) <= set(_safe_imports(draft, runtime))
        )
        return self._reuse(preloaded if fits else None) or self._start(runtime, is_draft=True)

    def finish(self, runtime: Runtime, started: dict[str, Run | Result]) -> list[Result]:
        """Wait for them all. The original's runs go into the cache."""
        while runs := {name: run for name, run in started.items() if isinstance(run, Run)}:
            for name, run in runs.items():
                if run.finished(self._timeout):
                    started[name] = self._collect(runtime, run)
            if self._progress.due:
                states = (f"{name} {run.state}" for name, run in runs.items())
                self._progress.update("Running: " + ", ".join(states))
            time.sleep(0.005)
        self._progress.update("Comparing")
        return [result for result in started.values() if isinstance(result, Result)]

    def close(self) -> None:
        self._early.clear()
        self._preloaded = None
        self._opened.close()

    def _collect(self, runtime: Runtime, run: Run) -> Run | Result:
        result, job, is_draft = run.result(), run.job, run.is_draft
        runtime = runtime.of_draft if is_draft else runtime
        if run.early and not run.stop_reason:
            # Until the check, the draft's process read only modules, and those are always known.
            current = caching.inputs_hold(result, job, or_unknown=is_draft)
            if result.aborted or not current:
                return self._start(runtime, is_draft=is_draft).begin(job)
        if not is_draft:
            is_secret = functools.partial(may_hold_secret, result, job, runtime, self._settings)
            self._cache.put(caching.key(job, runtime), job, result, is_secret)
        return result

    def _cached(self, key: str, job: Job) -> Result | None:
        if result := self._cache.get(key, job, self._progress.heartbeat):
            self._opened.enter_context(result.file)
        return result

    def _start(
        self, runtime: Runtime, imports: Sequence[str] = (), *, is_draft: bool = False
    ) -> Run:
        run = Run(runtime, self._home, self._progress.heartbeat, imports, is_draft=is_draft)
        self._opened.callback(run.close)
        return run

    @staticmethod
    def _reuse(run: Run | None) -> Run | None:
        if run:
            run.early = True
        return run


def _safe_imports(side: Side, runtime: Runtime) -> list[str]:
    """The imports that give the same result ahead of the first cell."""
    if any(_AFFECTS_IMPORTS.search(code) for code in side.code):
        return []
    local = {path.stem for path in runtime.folder.iterdir()}
    return [line for line in side.imports() if re.split(r"[ .]", line)[1] not in local]
