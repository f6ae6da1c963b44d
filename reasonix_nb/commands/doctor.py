"""Says what was found here, what works, and how to get the rest."""

import difflib
import platform
from contextlib import closing
from importlib import metadata
from pathlib import Path
from typing import Literal, NamedTuple

from reasonix_nb.errors import ReasonixError
from reasonix_nb.hosts.front_end import Kind
from reasonix_nb.llm.endpoint import Endpoint, resolve
from reasonix_nb.llm.listing import Listing
from reasonix_nb.settings import ALIASES, Settings, origin
from reasonix_nb.ui import markup

_TIMEOUT = 10
_INSTALL = (
    "Install reasonix-nb in the environment that runs JupyterLab 4 or Notebook 7, at the "
    "kernel's version, then restart the server and reload the page."
)
_DIFFS = (
    "Edits are shown as diffs to copy, or `%reasonix apply NEW.ipynb` writes them to a copy. "
    "Approvals are typed, and the panel only drafts."
)
_IN_LAB = "For edits in place and buttons, open the notebook in JupyterLab 4 or Notebook 7."
_FRONT_ENDS: dict[Kind, str] = {
    "lab": "JupyterLab or Notebook 7, with the extension. Cells are read unsaved, edited in "
    "place and run, with buttons and the panel.",
    "lab without the extension": "Jupyter without the extension, or with another version of it. "
    f"The saved file is read. {_DIFFS} {_INSTALL}",
    "vscode": f"VS Code. The saved file and what has run are read. {_DIFFS} {_IN_LAB}",
    "colab": f"Colab. The open notebook is read. {_DIFFS} {_IN_LAB}",
    "client": "A kernel client that names no notebook, such as nbclient or a console. The input "
    f"history is read. {_IN_LAB}",
    "terminal": "IPython in a terminal. The input history is read, new code is offered as the next "
    f"input, and approvals are typed. {_IN_LAB}",
}
_KEY_UNCHECKED = (
    "The key was not checked, since the server lists its models without one. `login` checks a key."
)
_NO_KEY = "No key is set, and whether prompts need one was not checked."
_RESTRICTED = (
    "A key that may not list the models may still work for prompts, which was not checked."
)
_LOOKS = {"ok": ("✓", markup.GREEN), "limited": ("!", markup.AMBER), "broken": ("✗", markup.RED)}


class Check(NamedTuple):
    topic: str
    state: Literal["ok", "limited", "broken"]
    text: str


def examine(settings: Settings, front_end: Kind | None = None) -> list[Check]:
    """With no front end, as on the command line, it looks for the extension's files."""
    names = ("reasonix-nb", "ipython", "ipykernel", "ipywidgets")
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in names)
    if front_end:
        where = Check(
            "Front end", "ok" if front_end == "lab" else "limited", _FRONT_ENDS[front_end]
        )
    else:
        where = _extension()
    return [
        where,
        _model(settings),
        _sandbox(),
        Check("Settings", "ok", f"config.toml and the journals are kept in {settings.folder}."),
        Check("Versions", "ok", f"Python {platform.python_version()}, {versions}."),
    ]


def bundle(checks: list[Check]) -> dict[str, str]:
    lines, rows = [], []
    for topic, state, text in checks:
        sign, tint = _LOOKS[state]
        lines.append(markup.visible(f"{topic} ({state}): {text}"))
        rows.append(markup.callout(tint, f"<b>{sign} {topic}</b> ", markup.sentence(text)))
    return {"text/html": markup.frame(*rows), "text/plain": "\n".join(lines)}


def _extension() -> Check:
    from jupyter_core.paths import jupyter_path

    for folder in jupyter_path("labextensions", "reasonix-nb"):
        if Path(folder, "package.json").is_file():
            after = "`%reasonix doctor` in a notebook says whether its page has loaded it."
            return Check("Extension", "ok", f"It is installed in {folder}. {after}")
    return Check("Extension", "limited", f"Jupyter would not find it here. {_INSTALL}")


def _model(settings: Settings) -> Check:
    from reasonix_nb.llm.client import Client
    from reasonix_nb.llm.failures import KeyRefused, NoKey
    from reasonix_nb.llm.login import is_guarded

    timeout = min(settings.timeout, _TIMEOUT)
    try:
        endpoint = resolve(settings)
        with closing(Client(endpoint, timeout, retries=0)) as client:
            listing = client.check()
            client.identify()
    except ReasonixError as error:
        if isinstance(error, KeyRefused) and error.status == 403:
            return Check("Model", "limited", f"{error} {_RESTRICTED}")
        return Check("Model", "limited" if isinstance(error, NoKey) else "broken", str(error))
    doubts = _unlisted(endpoint, listing if listing.models else endpoint.listing)
    if not (endpoint.has_deepseek_prices or is_guarded(endpoint, timeout)):
        doubts.append(_KEY_UNCHECKED if endpoint.key else _NO_KEY)
    found = (
        f"{origin(endpoint.url)} answers. Prompts go to {endpoint.model} there, in the "
        f"`{endpoint.dialect}` dialect, with a window of {endpoint.window:,} tokens."
    )
    return Check("Model", "limited" if doubts else "ok", " ".join([found, *doubts]))


def _unlisted(endpoint: Endpoint, listing: Listing) -> list[str]:
    """Only a doubt, since some servers answer to names that they do not list."""
    model = endpoint.model
    is_listed = listing.find(model) or listing.find(ALIASES.get(model, model))
    if is_listed or not (listing.models and endpoint.rules.lists_models):
        return []
    nearest = ", ".join(difflib.get_close_matches(model, listing.models, cutoff=0))
    return [f"The server does not list that model. Its nearest: {nearest}."]


def _sandbox() -> Check:
    from reasonix_nb.verification.sandbox.diagnosis import limitation

    if text := limitation(Path.cwd()):
        return Check("Verification", "limited", text)
    return Check("Verification", "ok", "Bubblewrap shields your files from the runs.")
