"""Ties a verdict to the cells and files that were checked, so that it lapses when they change."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct

from reasonix_nb.editing.workspace import Workspace
from reasonix_nb.errors import ReasonixError
from reasonix_nb.events import Verified
from reasonix_nb.hosts.project_files import text_of
from reasonix_nb.notebook.cells import Cell
from reasonix_nb.notebook.handles import digest
from reasonix_nb.notebook.revision import Files

if TYPE_CHECKING:
    from reasonix_nb.verification import Report

OUT_OF_DATE = (
    "Out of date: the cells or files that were checked are not the ones here now. "
    "`%reasonix verify` checks again."
)
_QUOTED_NAME = re.compile(r"""["'$](\w+)""")


class _Checked(Struct):
    cells: str
    """The digest of the code, and of where and on what it runs."""
    files: dict[str, str]
    """The digest of each edited file."""
    inputs: dict[str, str]
    """Stamps of the other files that the runs read."""


def issue(workspace: Workspace, report: "Report", cells: Sequence[Cell], files: Files) -> Verified:
    """The verdict of `report`, which is about `cells` and the new texts of `files`."""
    texts = {path: digest(repr(new)) for path, (_, new) in files.items()}
    name = workspace.conversation.store(_Checked(_digest(workspace, cells), texts, report.inputs))
    return Verified(report.verdict, report.text(), report._repr_html_(), name)


def holds(workspace: Workspace, verdict: Verified, cells: Sequence[Cell], drafted: Files) -> bool:
    """Whether it is about `cells`, and about the files on disk with `drafted` laid over them."""
    if verdict.lapsed or not verdict.digest:
        return False
    with suppress(ReasonixError):
        checked = workspace.conversation.fetch(verdict.digest, _Checked)
        if checked.cells == _digest(workspace, cells):
            from reasonix_nb.verification.inputs import still_hold

            texts = {path: text_of(path) for path in checked.files}
            texts |= {path: new for path, (_, new) in drafted.items()}
            digests = {path: digest(repr(text)) for path, text in texts.items()}
            return digests == checked.files and still_hold(checked.inputs)
    return False


def lapsed(verdict: Verified) -> Verified:
    """What to show in its place. Differences that it found stay readable; a `same` does not."""
    if verdict.lapsed:
        return verdict
    evidence = "" if verdict.verdict == "same" else verdict.html
    return Verified("unchecked", OUT_OF_DATE, evidence, verdict.digest, lapsed=True)


def _digest(workspace: Workspace, cells: Sequence[Cell]) -> str:
    """Prose and prompt cells decide no result; an environment variable that the code names may."""
    code = [(c.code, c.is_skipped, c.may_fail) for c in cells if c.code.strip() and not c.is_prompt]
    named = sorted(set(_QUOTED_NAME.findall(repr(code))).intersection(os.environ))
    variables = [(name, os.environ[name]) for name in named]
    return digest(repr((code, variables, str(workspace.folder), workspace.kernel.name)))
