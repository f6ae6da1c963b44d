"""What a lesson needs: a practice server behind the magics, and exercises that check themselves."""

import atexit
import os
import tempfile
from contextlib import ExitStack
from typing import Any

from IPython.core.getipython import get_ipython

from reasonix_nb.jupyter.registry import registry_of
from reasonix_nb.lab.server.practice import PracticeServer
from reasonix_nb.lab.server.script import Step

_running = ExitStack()
atexit.register(_running.close)


def practice(*script: Step, **options: Any) -> PracticeServer:
    """Start a practice server, and point this kernel's magics and new agents at it.

    Your own settings, key and journals are out of reach until the kernel restarts. Calling it
    again starts afresh. `options` are those of `PracticeServer`.
    """
    _running.close()
    server = _running.enter_context(PracticeServer(script, **options))
    home = _running.enter_context(tempfile.TemporaryDirectory(prefix="reasonix-practice-"))
    for name in [name for name in os.environ if name.startswith("REASONIX_")]:
        del os.environ[name]
    os.environ.update(
        REASONIX_HOME=home, REASONIX_BASE_URL=server.url, REASONIX_API_KEY=server.api_key or ""
    )
    registry_of.cache_clear()
    if shell := get_ipython():
        # The answers saved in a lesson are from an earlier run, whose conversation is gone.
        registry_of(shell).reads_saved_answers = False
    return server


def check(passed: object, hint: str) -> None:
    """Mark an exercise. A wrong answer raises nothing, so that Run All goes on."""
    print("Correct." if passed else f"Not yet. {hint}")
