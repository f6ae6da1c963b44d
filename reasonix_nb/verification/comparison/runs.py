"""Everything that differs between two finished runs."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from reasonix_nb.verification.comparison import outputs
from reasonix_nb.verification.comparison.evidence import Traces
from reasonix_nb.verification.comparison.located import Located
from reasonix_nb.verification.comparison.values import Values
from reasonix_nb.verification.comparison.variables import Variables
from reasonix_nb.verification.masks import is_timing, mask, mask_stderr
from reasonix_nb.verification.record import Node, Record
from reasonix_nb.verification.report import clip, counted, listed
from reasonix_nb.verification.results import Result
from reasonix_nb.verification.sides import Side


class Comparison:
    def __init__(
        self, runs: tuple[Result, Result], sides: tuple[Side, Side], folder: Path, traces: Traces
    ) -> None:
        self._old, self._new = old, new = runs[0].record, runs[1].record
        self._values = values = Values(*runs)
        self._variables = Variables(old, new, *sides, values, traces)
        self.found = [*self._variables.differences(), *_outputs(old, new, values, folder)]

    @property
    def equal(self) -> str:
        """What was compared and did not differ. Empty if nothing was."""
        old = self._old
        counts = {
            "variable": self._variables.equal,
            "output": sum(o.value.kind != "opaque" for o in outputs.displayed(old, self._new)),
            "printed line": sum(map(_is_own_line, mask(old.stdout).splitlines())),
            "logged line": sum(map(_is_own_line, mask_stderr(old.stderr).splitlines())),
            "figure": len(old.figures),
            "error": len(old.errors),
            "file": sum(node.kind != "opaque" for node in old.files.values()),
        }
        nouns = {"stdout": "printed line", "stderr": "logged line"}
        for lane, item in {each.key[:2] for each in self.found if each.key[0] != "variable"}:
            counts[nouns.get(lane, lane)] -= item is not None
        return ", ".join(counted(number, noun) for noun, number in counts.items() if number > 0)

    @property
    def doubts(self) -> list[tuple[str, str]]:
        """Values that may be changed variables: the draft's name, if it has one, and why."""
        return self._variables.doubts

    def notes(self) -> Iterator[str]:
        old, new, variables = self._old, self._new, self._variables
        lists = {
            "deleted, and read by nothing": variables.results_deleted,
            "renamed or moved": [
                f"{n} -> {variables.pairs[n]}" for n in old.variables if n in variables.pairs
            ],
            "temporaries no longer kept": variables.scratch_gone,
            "equal within rounding": list(dict.fromkeys(self._values.rounded)),
            "shell commands that failed": list(old.failed_commands | new.failed_commands),
        }
        yield from (f"{title}: {listed(names, 20)}" for title, names in lists.items() if names)
        yield from (f"new {clip(text, 160)}" for text in new.warnings if text not in old.warnings)


def between_repeats(first: Result, second: Result, folder: Path) -> list[Located]:
    """What differs between two runs of the same side."""
    old, new, values = first.record, second.record, Values(first, second)
    variables = (
        Located(("variable", name, difference.column), None, old.set_in.get(name), difference, name)
        for name, node in old.variables.items()
        for difference in values.compare(name, node, new.variables.get(name))
    )
    return [*variables, *_outputs(old, new, values, folder)]


def _outputs(old: Record, new: Record, values: Values, folder: Path) -> Iterator[Located]:
    displays = outputs.displayed(old, new), outputs.displayed(new, old)
    yield from outputs.shown("output", *displays, values)
    yield from outputs.printed(old, new, values)
    yield from outputs.logged(old, new)
    yield from outputs.shown("figure", old.figures, new.figures, values)
    yield from outputs.shown("error", old.errors, new.errors, values)
    yield from _files(old.files, new.files, values, folder)


def _files(
    old: dict[str, Node], new: dict[str, Node], values: Values, folder: Path
) -> Iterator[Located]:
    for name in sorted(old.keys() | new.keys()):
        path = Path(name)
        short = path.relative_to(folder) if path.is_relative_to(folder) else path
        for found in values.compare(f"file {short}", old.get(name), new.get(name)):
            if name not in old:
                found = replace(found, before="(left alone)")
            if name not in new:
                found = replace(found, after="(left alone)")
            yield Located(("file", name if name in old else None, found.column), None, None, found)


def _is_own_line(line: str) -> bool:
    """A timing is masked, so a run that printed nothing else has had nothing compared."""
    return bool(line.strip()) and not is_timing(line)
