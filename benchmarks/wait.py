"""How long a prompt waits before its request reaches a loopback server, in a real kernel.

    python benchmarks/wait.py [--peers FOLDER]

With --peers, bia-bob and Jupyter AI are installed there, each in an environment of its own, and
the whole run is cut off from the network by bubblewrap. Compare figures only within one run.
"""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from contextlib import contextmanager
from pathlib import Path

import click
import nbformat
from jupyter_client.manager import KernelManager

import reasonix_nb
from reasonix_nb.lab import PracticeServer

PEERS = {
    "bia-bob": ["bia-bob==0.36.4", "pyyaml"],
    "jupyter-ai": ["jupyter-ai-magic-commands==0.0.4"],
}
LOAD = {
    "reasonix-nb": "%load_ext reasonix_nb",
    "bia-bob": "from bia_bob import bob\n"
    "bob.initialize(model='deepseek-flash', endpoint='{url}', api_key='none')",
    "jupyter-ai": "%load_ext jupyter_ai_magic_commands",
}
PROMPT = {
    "reasonix-nb": "%%reasonix\n{}",
    "bia-bob": "%%bob\n{}",
    "jupyter-ai": "%%ai deepseek/deepseek-chat\n{}",
}
MODELS = "deepseek-flash", "deepseek-chat"
HEAVY = (
    "import numpy as np, pandas as pd\n"
    "frame = pd.DataFrame(np.ones((25_000_000, 10)), copy=False)\n"
    "globals().update({f'variable_{n}': list(range(n)) for n in range(1000)})"
)


class Kernel:
    def __init__(self, client, server: PracticeServer, tool: str) -> None:
        self.client, self.server, self.tool, self.count = client, server, tool, 0

    def run(self, code: str) -> None:
        reply = self.client.execute_interactive(code, allow_stdin=False, output_hook=lambda _: None)
        assert reply["content"]["status"] == "ok", reply["content"]

    def wait(self, *first: str) -> float:
        """Milliseconds from sending the cells to the arrival of the first request."""
        self.count += 1
        seen, start = len(self.server.exchanges), time.time()
        for code in (*first, PROMPT[self.tool].format(f"What is {self.count} squared?")):
            self.run(code)
        waited = (self.server.exchanges[seen].at - start) * 1000
        time.sleep(0.02)  # Nobody sends the next prompt while the kernel is still tidying up.
        return waited

    def first(self) -> float:
        return self.wait(LOAD[self.tool].format(url=self.server.url))

    def later(self, times: int = 21) -> float:
        return statistics.median(self.wait() for _ in range(times))


@contextmanager
def kernel(tool: str, python: str = sys.executable, cells: int = 10, otherwise="Fine."):
    with (
        tempfile.TemporaryDirectory() as folder,
        PracticeServer(otherwise=otherwise, models=MODELS) as server,
    ):
        sources = [
            f"rows_{n} = [x * {n} for x in range(9)]\nprint(sum(rows_{n}))" for n in range(cells)
        ]
        path = Path(folder, "notebook.ipynb")
        nbformat.write(
            nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, sources)]), path
        )
        environment = os.environ | {
            "JPY_SESSION_NAME": str(path),
            "IPYTHONDIR": folder,
            "HOME": folder,
            "REASONIX_HOME": folder,
            "REASONIX_BASE_URL": server.url,
            "DEEPSEEK_API_BASE": server.url,
            "DEEPSEEK_API_KEY": "none",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        }
        manager = KernelManager()
        manager.kernel_spec.argv[0] = python
        manager.start_kernel(cwd=folder, env=environment, stderr=subprocess.DEVNULL)
        client = manager.blocking_client()
        client.start_channels()
        try:
            client.wait_for_ready()
            running = Kernel(client, server, tool)
            for source in sources:
                running.run(source)
            time.sleep(2)  # A file that has only just been saved has to be read again each time.
            yield running
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)


def install(folder: Path) -> dict[str, str]:
    for name, packages in PEERS.items():
        if not (folder / name).exists():
            venv.create(folder / name, with_pip=True)
            pip = [folder / name / "bin/python", "-m", "pip", "install", "-q", "ipykernel"]
            subprocess.run([*pip, *packages], check=True)
    return {name: str(folder / name / "bin/python") for name in PEERS}


@click.command(help=__doc__)
@click.option("--peers", type=click.Path(path_type=Path, resolve_path=True))
@click.option("--rounds", default=5, help="Fresh kernels for each tool.")
@click.option("--turns", default=500, help="The length of the long conversation.")
@click.option("--cut-off", is_flag=True, hidden=True)
def main(peers: Path | None, rounds: int, turns: int, cut_off: bool) -> None:
    # As pip does on install; an editable install has no bytecode until it is first imported.
    compileall.compile_dir(Path(reasonix_nb.__file__).parent, quiet=1)
    tools = {"reasonix-nb": sys.executable} | (install(peers) if peers else {})
    if peers and not cut_off:
        sandbox = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
        os.execvp("bwrap", [*sandbox, sys.executable, *sys.argv, "--cut-off"])
    times: dict[str, list[tuple[float, float]]] = {tool: [] for tool in tools}
    for _ in range(rounds):
        for tool, python in tools.items():
            with kernel(tool, python) as running:
                times[tool].append((running.first(), running.later()))
    medians = {
        tool: [*map(statistics.median, zip(*rows, strict=True))] for tool, rows in times.items()
    }
    first, later = medians["reasonix-nb"]
    print(f"{'ms':<14}{'load + first':>14}{'ours / it':>11}{'later':>9}{'ours / it':>11}")
    for tool, (a, b) in medians.items():
        print(f"{tool:<14}{a:>14.0f}{first / a:>11.2f}{b:>9.1f}{later / b:>11.2f}")

    with kernel("reasonix-nb", cells=300) as running:
        running.run(HEAVY)
        running.first()
        heavy = running.later()
    print(f"300 cells, 1,000 variables, a 2 GB frame: {heavy:.1f} ms, {heavy / later:.2f} of small")
    with kernel("reasonix-nb") as running:
        running.first()
        waits = [running.wait() for _ in range(turns + 4)]
    early, late = statistics.median(waits[3:14]), statistics.median(waits[-11:])
    print(
        f"turn 10: {early:.1f} ms; turn {turns}, body included: {late:.1f} ms, {late / early:.2f}"
    )


if __name__ == "__main__":
    main()
