"""From the runs to a report."""

import dataclasses
import functools
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from reasonix_nb.verification import causes, gaps, randomness
from reasonix_nb.verification.comparison.located import Located
from reasonix_nb.verification.comparison.runs import Comparison, between_repeats
from reasonix_nb.verification.coverage import Coverage
from reasonix_nb.verification.record import Job, Opaque, Trace
from reasonix_nb.verification.report import Gap, Report, RunOutcome, Unrun, clip, counted
from reasonix_nb.verification.results import Result
from reasonix_nb.verification.sandbox.effects import refused_writes
from reasonix_nb.verification.sides import Side

RunAgain = Callable[[Job | None, Job | None], list[Result]]
"""Runs a job of the original, of the draft, or of both at once."""

_VARIES = "the original's own results differ from run to run"
_INCOMPLETE = "nothing differs, but not everything could be examined"
_ALWAYS_TRACED = ("number", "str", "bool", "NoneType", "sequence", "dict")


@dataclass
class ReportBuilder:
    """Decides the verdict and gathers its evidence. It runs a side again only to settle a doubt."""

    coverage: Coverage
    old: Result
    new: Result
    run_again: RunAgain
    folder: Path
    sandbox_name: str

    def __post_init__(self) -> None:
        self._sides = self.coverage.original, self.coverage.draft
        self._marked: Result | None = None
        self._traced: tuple[Trace, Trace] | None = None
        self._gaps: list[Gap] = []

    def report(self) -> Report:
        old, new = self.old.record, self.new.record
        original, draft = map(_outcome, self._sides, (self.old, self.new))
        report = Report("unchecked", "", self.sandbox_name, original=original, draft=draft)
        if refused := refused_writes(old) or refused_writes(new):
            return replace(report, reason=f"the sandbox refused a write: {refused[0]}")
        if path := old.read_outside_copy or new.read_outside_copy:
            return replace(report, reason=f"it reads the edited {clip(path)} outside the copy")
        if old.failure:
            outcome = "so does the draft" if new.failure else "there is nothing to compare with"
            return replace(report, reason=f"the original fails, and {outcome}")
        if self.new.aborted:
            return replace(report, reason="the draft did not finish")
        if new.failure:
            return replace(report, verdict="changed", reason="the draft fails")
        return self._compared(report)

    def _compared(self, report: Report) -> Report:
        comparison = Comparison((self.old, self.new), self._sides, self.folder, self._traces)
        changed = self._steady(comparison.found)
        unrun = tuple(dict.fromkeys(self._unrun(is_settled=bool(changed))))
        unreached = [f"{each.name} ({each.what})" for each in self._opaque()]
        if not changed and not unrun:
            self._gaps += self._nondeterminism()
        if not changed:
            place, set_in = self._sides[1].where, self.new.record.set_in
            self._gaps += (
                Gap(place(set_in.get(n)), clip(why, 200)) for n, why in comparison.doubts
            )
        self._gaps += gaps.find(self.coverage, self.old.record, self.new.record)
        if failure := self.new.record.test_failure:
            self._gaps.append(Gap(None, f"the draft's tests did not pass: {clip(failure, 200)}"))
        notes = [
            *comparison.notes(),
            *(f"untouched by the edit, and not compared: {clip(text)}" for text in unreached),
        ]
        found = tuple(dict.fromkeys(self._gaps))
        report = replace(
            report, unrun=unrun, gaps=found, notes=tuple(notes), equal=comparison.equal
        )
        if changed:
            differences = causes.arranged(changed, *self._sides)
            reason = counted(len(differences), "difference")
            return replace(report, verdict="changed", reason=reason, differences=differences)
        if unrun or found:
            return replace(report, reason=_VARIES if comparison.found else _INCOMPLETE)
        if not comparison.equal:
            return replace(report, reason="the original leaves no result that can be compared")
        return replace(report, verdict="same", reason=comparison.equal)

    def _traces(
        self, kinds: Collection[str] = (), lengths: Collection[int] = ()
    ) -> tuple[Trace, Trace]:
        """Both sides are traced once, for the kinds of value that are asked for first."""
        if not self._traced:
            jobs = self.coverage.marked_original_job(), self._draft_job
            kinds, lengths = sorted({*kinds, *_ALWAYS_TRACED}), list(lengths)
            old, new = self.run_again(
                *(dataclasses.replace(j, traced_kinds=kinds, traced_lengths=lengths) for j in jobs)
            )
            self._marked, self._traced = old, (old.record.trace, new.record.trace)
            if failure := old.record.failure or new.record.failure:
                self._gaps.append(
                    Gap(None, f"its values could not be traced: {clip(failure.error)}")
                )
        return self._traced

    @functools.cached_property
    def _draft_job(self) -> Job:
        return dataclasses.replace(self.coverage.draft_job(), tests=[])

    def _original_again(self) -> Result:
        if not self._marked:
            [self._marked] = self.run_again(self.coverage.marked_original_job(), None)
        return self._marked

    def _steady(self, found: list[Located]) -> list[Located]:
        """The differences that the original does not show between two runs of its own."""
        if not found:
            return []
        again = self._original_again()
        if again.record.failure:
            [again] = self.run_again(
                dataclasses.replace(self._sides[0].job(), is_repeat=True), None
            )
        if failure := again.record.failure:
            self._gaps.append(Gap(None, f"the original ran once, then: {clip(failure.error)}"))
            return []
        noise = {each.key for each in between_repeats(self.old, again, self.folder)}
        for each in causes.arranged([each for each in found if each.key in noise], *self._sides):
            text = replace(each, cell=None).text()
            self._gaps.append(Gap(each.cell, f"varies between runs of the original: {text}"))
        return [each for each in found if each.key not in noise]

    def _unrun(self, *, is_settled: bool) -> Iterator[Unrun]:
        coverage, (original, draft) = self.coverage, self._sides
        found = list(coverage.unrun_edits(self.new.record, self._traces))
        yield from found
        if not (found or is_settled) and coverage.may_have_lost_unrun_code(self.old.record):
            yield from coverage.lost_unrun_code(self._original_again().record, self._traces)
        inputs = self.new.record.inputs if draft.files else ()
        read = {Path(key.removeprefix("file:")).resolve() for key in inputs}
        for name, text in draft.files.items():
            edited = text is not None and text != original.files[name]
            if edited and not name.endswith(".py") and Path(name).resolve() not in read:
                yield Unrun(None, 1, "(the file was not seen being read)", Path(name).name)

    def _opaque(self) -> Iterator[Opaque]:
        """Those that the edit cannot have affected. The others become gaps."""
        original, draft = self._sides
        new = self.new.record
        fed = draft.flow.fed_by_edit(original.flow) if new.opaque else set()
        for each in new.opaque:
            if each.name in new.variables and not self._has_counterpart(each):
                continue
            writer = draft.flow.writer(each.name) if each.name in new.variables else None
            made_by = (
                [writer] if writer else [s for s in draft.flow.statements if s.cell == each.cell]
            )
            is_edited = original.files != draft.files or (
                not made_by and original.code != draft.code
            )
            if is_edited or fed.intersection(made_by):
                place = draft.where(made_by[0].cell if made_by else None)
                self._gaps.append(Gap(place, clip(f"{each.name} ({each.what}) cannot be compared")))
            else:
                yield each

    def _has_counterpart(self, opaque: Opaque) -> bool:
        """A temporary that only the draft has needs no comparing."""
        old, new = self.old.record, self.new.record
        renamed = (each.what for each in old.opaque if each.name not in new.variables)
        return opaque.name in old.variables or opaque.what in renamed

    def _nondeterminism(self) -> Iterator[Gap]:
        if randomness.was_let_in(self.old.record, self.new.record):
            yield Gap(None, "the draft draws unseeded random numbers that the original does not")
        if lines := self.coverage.new_iterations_over_sets(self.new.record):
            [again] = self.run_again(None, dataclasses.replace(self._draft_job, reverse_sets=True))
            if again.record.failure or self._depends_on_order(again):
                text = "a result now depends on the order of a set"
                yield from (Gap.at(line, f"{text}: {line.code}") for line in lines)

    def _depends_on_order(self, reversed_run: Result) -> bool:
        """The draft's own temporaries may."""
        old, flow = self.old.record, self._sides[1].flow
        return any(
            not each.variable
            or flow.is_result(each.variable)
            or (each.variable in old.variables and not flow.is_loop_variable(each.variable))
            for each in between_repeats(self.new, reversed_run, self.folder)
        )


def _outcome(side: Side, run: Result) -> RunOutcome:
    cells, failure = len(side.code), run.record.failure
    if not failure:
        return RunOutcome(cells, cells)
    return RunOutcome(failure.cell, cells, side.where(failure.cell), clip(failure.error, 300))
