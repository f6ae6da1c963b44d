"""From two runs to a report."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from reasonix_nb.verification.comparison.runs import Comparison
from reasonix_nb.verification.report import Difference, Report, RunOutcome, Unrun, clip, counted
from reasonix_nb.verification.results import Result
from reasonix_nb.verification.sandbox.effects import refused_writes
from reasonix_nb.verification.sides import Edit, Side

MAX_DIFFERENCES = 500


@dataclass
class ReportBuilder:
    """Decides the verdict and gathers its evidence."""

    original: Side
    draft: Side
    edit: Edit
    folder: Path
    sandbox_name: str

    def report(self, old: Result, new: Result, run_again: Callable[[], Result]) -> Report:
        """`run_again` runs the original a second time, to tell a change from noise."""
        report = Report(
            "unchecked",
            "",
            self.sandbox_name,
            original=_outcome(self.original, old),
            draft=_outcome(self.draft, new),
        )
        if refused := refused_writes(old.record) or refused_writes(new.record):
            return replace(report, reason=f"the sandbox refused a write: {refused[0]}")
        if path := old.record.read_outside_copy or new.record.read_outside_copy:
            return replace(report, reason=f"it reads the edited {clip(path)} outside the copy")
        if old.record.failure:
            outcome = "so does the draft" if new.record.failure else "the draft runs to its end"
            return replace(report, reason=f"the original stops early, and {outcome}")
        if new.aborted:
            return replace(report, reason="the draft did not finish")
        if new.record.failure:
            return replace(report, verdict="changed", reason="the draft fails")
        return self._compared(replace(report, unrun=tuple(self._unrun(new))), old, new, run_again)

    def _compared(
        self, report: Report, old: Result, new: Result, run_again: Callable[[], Result]
    ) -> Report:
        sides = self.original, self.draft
        comparison = Comparison((old, new), sides, self.folder, self.edit.local_names, {})
        changed: list[Difference] = []
        unstable: list[Difference] = []
        if comparison.found:
            again = run_again()
            if failure := again.record.failure:
                return replace(report, reason=f"the original ran once, then: {clip(failure.error)}")
            if earlier := again.record.earlier:
                comparison = Comparison(
                    (old, new), sides, self.folder, self.edit.local_names, earlier
                )
            itself = self.original, self.original
            noise = {
                key for key, _ in Comparison((old, again), itself, self.folder, set(), {}).found
            }
            for key, difference in comparison.found:
                (unstable if key in noise else changed).append(difference)
        varying = [f"varies between runs: {d.text()}" for d in _grouped(unstable)]
        report = replace(
            report, uncompared=(*varying, *comparison.opaque), notes=tuple(comparison.notes())
        )
        if changed:
            differences = _grouped(changed)
            reason = counted(len(differences), "difference")
            return replace(report, verdict="changed", reason=reason, differences=differences)
        if unstable:
            return replace(report, reason="the original's own results differ from run to run")
        if not comparison.coverage:
            return replace(report, reason="the original leaves no result that can be compared")
        return replace(report, verdict="same", reason=comparison.coverage)

    def _unrun(self, new: Result) -> Iterator[Unrun]:
        yield from self.edit.unrun(new.record.ran)
        read = {
            Path(key.removeprefix("file:")).resolve()
            for key in new.record.inputs
            if self.draft.files
        }
        for name, text in self.draft.files.items():
            edited = text is not None and text != self.original.files[name]
            if edited and not name.endswith(".py") and Path(name).resolve() not in read:
                yield Unrun(None, 1, "(the file was not seen being read)", Path(name).name)


def _outcome(side: Side, run: Result) -> RunOutcome:
    cells, failure = len(side.code), run.record.failure
    if not failure:
        return RunOutcome(cells, cells)
    return RunOutcome(failure.cell, cells, side.where(failure.cell), clip(failure.error, 300))


def _grouped(differences: list[Difference]) -> tuple[Difference, ...]:
    """In the notebook's order, with one entry for all the lines that a cell printed differently."""
    kept: list[Difference] = []
    printed: dict[object, list[Difference]] = {}
    for difference in differences:
        if difference.variable == "stdout":
            printed.setdefault(difference.cell, []).append(difference)
        else:
            kept.append(difference)
    for lines in printed.values():
        detail = f"{len(lines)} lines differ" if len(lines) > 1 else ""
        kept.append(replace(lines[0], detail=detail))
    kept.sort(key=lambda d: (d.cell is None, d.cell.position if d.cell else 0))
    return tuple(kept[:MAX_DIFFERENCES])
