"""A real Jupyter server, and a notebook open in a real browser."""

import json
import os
import re
import secrets
import socket
import subprocess
import time

import httpx
from playwright.sync_api import expect

expect.set_options(timeout=60_000)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def isolated(folder):
    """An environment in which Jupyter and IPython see none of the user's own settings."""
    names = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    settings = folder / "jupyter_config_dir/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True, exist_ok=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("REASONIX_", "DEEPSEEK_"))}
    return kept | {name: str(folder / name.lower()) for name in names}


def lab_options(port, token):
    return [
        "--no-browser",
        "--ip=127.0.0.1",
        f"--port={port}",
        f"--IdentityProvider.token={token}",
        "--LabApp.expose_app_in_browser=True",
        "--JupyterNotebookApp.expose_app_in_browser=True",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]


class Jupyter:
    def __init__(self, python, folder):
        self.folder, self.root, self.home = folder, folder / "root", folder / "home"
        self.root.mkdir()
        self.home.mkdir()
        self.port, self.token = free_port(), secrets.token_hex(8)
        self.url = f"http://127.0.0.1:{self.port}"
        self._start(python)

    def _start(self, python):
        command = [python, "-m", "jupyterlab", "--allow-root", *lab_options(self.port, self.token)]
        environment = isolated(self.folder) | {"REASONIX_HOME": str(self.home)}
        with (self.folder / "server.log").open("w") as log:
            self.process = subprocess.Popen(
                command, cwd=self.root, env=environment, stdout=log, stderr=log
            )

    def __enter__(self):
        for _ in range(600):
            try:
                self.api("GET", "status")
                return self
            except httpx.TransportError:
                time.sleep(0.2)
        raise TimeoutError("Jupyter did not start")

    def __exit__(self, *_):
        self.api("POST", "shutdown")
        self.process.wait(60)

    def api(self, method, path):
        url, query = f"{self.url}/api/{path}", {"token": self.token}
        return httpx.request(method, url, params=query, trust_env=False, timeout=60)

    def prepare(self, name, base_url):
        (self.home / "config.toml").write_text(f'base_url = "{base_url}"')
        folder = self.root / (re.sub(r"\W", "_", name)[:40] + secrets.token_hex(2))
        folder.mkdir()
        return folder

    def shut_kernels_down(self):
        for session in self.api("GET", "sessions").json():
            self.api("DELETE", f"sessions/{session['id']}")


class Notebook:
    def __init__(self, page, jupyter, path, app="lab"):
        self.page, self.path, self._root = page, path, jupyter.root
        route = f"lab/workspaces/{secrets.token_hex(4)}/tree" if app == "lab" else "notebooks"
        page.goto(f"{jupyter.url}/{route}/{path.relative_to(jupyter.root)}?token={jupyter.token}")
        self.wait_for_kernel()
        if app == "lab":
            self.js("jupyterapp.shell.collapseLeft()")

    def js(self, code, argument=None):
        """Evaluate with `panel`, `model` and `argument` in scope."""
        scope = "const panel = jupyterapp.shell.currentWidget, model = panel.model.sharedModel;"
        return self.page.evaluate(f"async argument => {{ {scope} return {code} }}", argument)

    def wait_for_kernel(self):
        session = "window.jupyterapp?.shell.currentWidget?.sessionContext"
        self.page.wait_for_function(f"{session}?.session?.kernel?.connectionStatus == 'connected'")
        self.js("panel.context.ready")

    def reload(self):
        self.page.once("dialog", lambda dialog: dialog.accept())
        self.page.reload()
        self.wait_for_kernel()

    def switch_to(self, path):
        self.command("docmanager:open", wait=True, path=str(path.relative_to(self._root)))
        self.page.wait_for_function(f"jupyterapp.shell.currentWidget.title.label == {path.name!r}")
        self.wait_for_kernel()

    def command(self, name, wait=False, **arguments):
        call = f"jupyterapp.commands.execute({name!r}, {json.dumps(arguments)})"
        self.js(f"void await {call}" if wait else f"void {call}")

    def start(self, index):
        self.js("(panel.content.deselectAll(), panel.content.activeCellIndex = argument)", index)
        self.command("notebook:run-cell")

    def run(self, *indexes):
        for index in indexes:
            self.start(index)
            self.finish(index)

    def finish(self, index):
        expect(self.cell(index).locator(".jp-InputPrompt")).to_have_text(re.compile(r"\[\d+\]"))

    def cell(self, index):
        panel = self.js("(panel.content.scrollToItem(argument), panel.id)", index)
        return self.page.locator(f"[id='{panel}'] .jp-Cell[data-windowed-list-index='{index}']")

    def output(self, index):
        return self.cell(index).locator(".jp-Cell-outputArea")

    def click(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def type_over(self, index, source):
        """An edit that is not saved."""
        self.js("model.cells[argument[0]].setSource(argument[1])", [index, source])

    def add(self, source):
        """Append a cell, and return its index."""
        self.js("void model.addCell({cell_type: 'code', source: argument})", source)
        return len(self.sources()) - 1

    def sources(self):
        return self.js("model.cells.map(cell => cell.getSource())")

    def outputs(self, index):
        return self.js("model.cells[argument].getOutputs()", index)

    def save(self):
        self.js("panel.context.save()")
