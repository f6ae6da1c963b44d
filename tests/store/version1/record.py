"""Wrote `home/` and `project/` beside this file, with release 0.1.0 (def2d59) on the path.

They stand for what users have stored, so they are never written again by a later version.
"""

import json
import os
import shutil
from pathlib import Path

import httpx

import reasonix_nb as rx
from reasonix_nb import lab
from reasonix_nb.lab import Say, call
from reasonix_nb.llm.endpoint import store_key
from tests.faces.kernel import Kernel
from tests.support import replace, write_notebook

ROOT = Path("/tmp/reasonix-version1")
PLAN = {"subgoals": [{"text": "Find the rate", "passage": "I need the rate."}]}


def on_the_file(server, path):
    with rx.Agent(path, mode="auto", allow_unprotected=True) as agent:
        server.add(Say(call("run", cells="all"), reasoning="I need the rate."), "It prints 10.")
        server.add(json.dumps(PLAN))
        agent.ask("Run it.", harvest=True)
        agent.choose(0, "done")
        server.add("1. Double the rate\n2. Run it")
        agent.ask("Plan a change.", mode="plan")
        patch = replace("c1", "rate = 1", "rate = 2") + "@@ insert after c3\nprint('end')"
        server.add(call("edit", patch=patch, then="run all", answer="Doubled."))
        agent.ask("Double the rate.")
        server.add(call("read", what="c3"), call("edit", patch="@@ delete c3", answer="Deleted."))
        agent.ask("Delete the notes.")
        agent.undo()
        patch = replace("c2", "rate * 10", "10 * rate")
        server.add(call("edit", patch=patch, answer="Swapped."))
        agent.ask("Swap the factors.", mode="code", verify=True)
        return agent.requests()


def in_a_kernel(server, path):
    kernel = Kernel(path.parent, notebook=path)
    server.add("It multiplies the rate by ten.")
    kernel.run("%%reasonix --to said\nWhat does it do?", "prompt-1")
    kernel.run("%reasonix new", "prompt-2")
    kernel.close()


if __name__ == "__main__":
    shutil.rmtree(ROOT, ignore_errors=True)
    (project := ROOT / "project").mkdir(parents=True)
    notebook = write_notebook(project / "rates.ipynb", "rate = 1", "print(rate * 10)", "md:Notes")
    with lab.PracticeServer(validate=True) as practice:
        os.environ.update(
            REASONIX_HOME=str(ROOT / "home"),
            REASONIX_BASE_URL=practice.url,
            REASONIX_SKILL_PATHS="none",
        )
        sent = on_the_file(practice, notebook)
        in_a_kernel(practice, notebook)
        (project / "last_request.json").write_text(json.dumps(sent[-1]))
        practice.add("Hello.")
        with httpx.Client(transport=(capture := lab.Capture())) as client:
            body = {"model": "deepseek-flash", "messages": [{"role": "user", "content": "Hi"}]}
            client.post(f"{practice.url}/chat/completions", json=body)
        capture.save(project / "capture.jsonl")
    store_key(ROOT / "home", "https://models.example", "a-made-up-key")
    shutil.rmtree(ROOT / "home" / "verification")
    shutil.rmtree(project / ".ipython")
    shutil.copytree(ROOT, Path(__file__).parent, dirs_exist_ok=True)
