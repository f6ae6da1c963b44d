"""Verify and lint for notebook files. None of it needs a model or a conversation."""

import sys
from contextlib import closing
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reasonix_nb.errors import ReasonixError
from reasonix_nb.events import Listener, Progress
from reasonix_nb.gate import Approver, Gate, Nobody
from reasonix_nb.hosts import ipykernel_quirks as quirks
from reasonix_nb.hosts.environment import Environment
from reasonix_nb.notebook.ipynb.file import NotebookFile
from reasonix_nb.settings import Settings, load
from reasonix_nb.store.index import ConversationIndex
from reasonix_nb.ui.terminal import Printer, typed_at

if TYPE_CHECKING:
    from pandas import DataFrame

    from reasonix_nb.analysis.lint import Finding
    from reasonix_nb.verification import Report, Risk, Verifier

Named = str | PathLike[str]


def ignore(event: object) -> None:
    pass


def verify(
    before: Named, after: Named, *, listener: Listener = ignore, **settings: Any
) -> "Report":
    """Run both notebooks afresh, on their kernel and in the first one's folder, and compare."""
    from reasonix_nb.verification import Report

    original, edited = _python_notebook(before), _python_notebook(after)
    chosen, gate = load(**settings), Gate("code", default_approver())
    folder, names = original.path.parent, (original.kernel_name, edited.kernel_name)
    old, new = (Environment.of_kernel(name, folder, chosen) for name in names)
    environment = replace(old, notes=tuple(dict.fromkeys(old.notes + new.notes)))
    if old.kernelspec != new.kernelspec:
        reason = "the notebooks name different kernels, `{}` and `{}`".format(*names)
        return Report("unchecked", reason, "nothing ran")
    index = ConversationIndex(chosen.folder, original.path)
    with closing(open_verifier(folder, environment, gate, index, chosen, listener)) as verifier:
        return verifier.check(original.cells(), edited.cells())


def findings(notebook: Named) -> "list[Finding]":
    from reasonix_nb.analysis import lint

    return lint.lint(_python_notebook(notebook).cells())


def lint(notebook: Named) -> "DataFrame":
    """A row per finding: cell, line, rule, message."""
    return findings_table(findings(notebook))


def findings_table(found: "list[Finding]") -> "DataFrame":
    from pandas import DataFrame

    rows = [(finding.cell, finding.line, finding.rule, finding.message) for finding in found]
    return DataFrame(rows, columns=["cell", "line", "rule", "message"])


def open_verifier(
    folder: Path,
    environment: Environment,
    gate: Gate,
    index: ConversationIndex,
    settings: Settings,
    emit: Listener,
) -> "Verifier":
    from reasonix_nb.verification import Verifier

    def consent(risk: "Risk") -> bool:
        """Asked once for each notebook, of a person, in `auto` too."""
        if settings.allow_unprotected or index.has_consent(risk.kind):
            return True
        if agreed := gate.confirm(risk.message, *risk.details):
            index.give_consent(risk.kind)
        return agreed

    def progress(text: str) -> None:
        emit(Progress(text))

    return Verifier(
        folder,
        settings.folder / "verification",
        environment=environment,
        timeout=settings.verify_timeout,
        consent=consent,
        progress=progress,
    )


def require_python(language: str) -> None:
    if language != "python":
        raise ReasonixError(
            f"This notebook is for the {language} kernel. It can be read and edited, "
            "but only Python notebooks are run."
        )


def default_approver() -> Approver:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if kernel := getattr(shell, "kernel", None):
        can_ask = quirks.allows_input(kernel)
    else:
        can_ask = sys.stdin is not None and sys.stdin.isatty()
    return typed_at(Printer(None, sys.stderr)) if can_ask else Nobody()


def _python_notebook(path: Named) -> NotebookFile:
    file = NotebookFile(Path(path).expanduser().resolve())
    require_python(file.language)
    return file
