"""Verify and lint for notebook files. None of it needs a model or a conversation."""

import sys
from contextlib import closing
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
_CACHE = "verification"


def ignore(event: object) -> None:
    pass


def verify(
    before: Named,
    after: Named,
    *,
    folder: Named | None = None,
    listener: Listener = ignore,
    **settings: Any,
) -> "Report":
    """Run both notebooks afresh, each on its kernel and in its folder or `folder`, and compare."""
    original, edited = _python_notebook(before), _python_notebook(after)
    chosen, gate = load(**settings), Gate("code", default_approver())
    shared = None if folder is None else Path(folder).expanduser().resolve()
    if shared and not shared.is_dir():
        raise ReasonixError(f"Cannot verify in {shared}: it is not a folder.")
    old, new = (
        Environment.of_kernel(file.kernel_name, shared or file.path.parent, chosen)
        for file in (original, edited)
    )
    index = ConversationIndex(chosen.folder, original.path)
    verifier = open_verifier(old.folder, old, gate, index, chosen, listener, draft=new)
    with closing(verifier):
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
    *,
    draft: Environment | None = None,
    conversation: Path | None = None,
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
        settings.folder / _CACHE,
        environment=environment,
        draft_folder=draft.folder if draft else None,
        draft_environment=draft,
        notebook=index.notebook,
        conversation=conversation,
        timeout=settings.verify_timeout,
        consent=consent,
        progress=progress,
    )


def remove_expired_runs(settings: Settings) -> None:
    if (cache := settings.folder / _CACHE).exists():
        from reasonix_nb.verification.retention import remove_expired

        remove_expired(cache)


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
