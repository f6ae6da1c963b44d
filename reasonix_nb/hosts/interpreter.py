"""Learns which interpreter a kernelspec starts, by running its command with a probe for ipykernel.

A wrapper such as `conda run` thus does its work, and the probe reports the outcome.
"""

import json
import os
import re
import shlex
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec
from msgspec import Struct

from reasonix_nb.hosts import probe
from reasonix_nb.hosts.guard import GUARD_VARIABLE, Guard
from reasonix_nb.hosts.kernelspec import KernelError, Kernelspec
from reasonix_nb.hosts.processes import kill_tree

OLDEST = (3, 9)

_MODULE = re.compile(r"(?<![^\s\0])-m[\s\0]*ipykernel(?:_launcher)?(?![^\s\0])")
# Any other option, such as `--profile` or `--IPKernelApp.exec_lines`, can change results.
_HARMLESS_OPTION = re.compile(
    r"(?:^| )(?:(?:-f|--f|--matplotlib|--log-level|--ip|--transport|--colors"
    r"|--(?:HistoryManager|Session|Completer|IPCompleter)\.\w+)[ =]\S+|--debug|--quiet)"
)
_CONNECTION_FILE = "connection.json"


class Facts(Struct, frozen=True):
    """What `probe.facts` reports."""

    executable: str
    options: tuple[str, ...]
    arguments: tuple[str, ...]
    variables: dict[str, str]
    system: str
    version: tuple[int, int]
    build: str
    prefixes: tuple[str, ...]
    path: tuple[str, ...]
    has_ipykernel: bool
    folder: str
    machine: str

    @property
    def is_local(self) -> bool:
        return self.machine == probe.machine()

    def obstacle(self, folder: Path) -> str:
        """Why starting `executable` ourselves would not be like starting the kernel, if so."""
        if not self.is_local:
            return "runs on another host, in a container or as another user"
        if self.version < OLDEST:
            return "has Python {}.{}, and verification needs {}.{}".format(*self.version, *OLDEST)
        if not Path(self.executable).exists():
            return f"runs on a temporary interpreter, {self.executable}"
        if not self.has_ipykernel:
            return f"cannot start: {self.executable} has no ipykernel"
        if Path(self.folder).resolve() != folder.resolve():
            return f"starts in {self.folder} instead of the notebook's folder"
        words = ("FILE" if word.endswith(_CONNECTION_FILE) else word for word in self.arguments)
        if rest := _HARMLESS_OPTION.sub("", " ".join(words)).strip():
            option = re.split("[ =]", rest)[0]
            return f"is started with {option}, which verification cannot apply"
        return ""


def inspect(spec: Kernelspec, folder: Path, variables: dict[str, str], timeout: float) -> Facts:
    if provisioner := spec.provisioner():
        raise KernelError(spec.name, f"is started by the provisioner `{provisioner}`")
    with (
        tempfile.TemporaryDirectory() as scratch,
        tempfile.TemporaryFile() as output,
        closing(Guard(Path(scratch))) as guard,
    ):
        command = _with_probe(spec, str(Path(scratch, _CONNECTION_FILE)))
        try:
            # Not a pipe, which a daemon that the wrapper starts would hold open.
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=variables | guard.mark,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise KernelError(spec.name, f"cannot start: {error}") from None
        try:
            process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise KernelError(spec.name, f"did not start within {timeout:g} s") from None
        finally:
            if process.returncode is None:
                kill_tree(process)
        output.seek(0)
        printed = os.fsdecode(output.read())
    said, _, answer = printed.partition(probe.MARKER)
    try:
        # Not msgspec's decoder, which refuses the surrogates of a variable that is not UTF-8.
        facts = msgspec.convert(json.JSONDecoder().raw_decode(answer)[0], Facts)
    except ValueError:
        last_line = "".join(said.strip().splitlines()[-1:])
        why = last_line or f"its command ended with status {process.returncode}"
        raise KernelError(spec.name, f"cannot start: {why}") from None
    facts.variables.pop(GUARD_VARIABLE, None)
    return facts


def _with_probe(spec: Kernelspec, connection_file: str) -> list[str]:
    def script(module: re.Match[str]) -> str:
        # After `sh -c`, the whole command is one argument.
        is_in_shell_text = module.string[module.start() - 1] != "\0"
        return shlex.quote(probe.__file__) if is_in_shell_text else probe.__file__

    command, found = _MODULE.subn(script, "\0".join(spec.command(connection_file)))
    if not found:
        problem = "has no `-m ipykernel_launcher` in its argv, so its interpreter is unknown"
        raise KernelError(spec.name, problem)
    return command.split("\0")
