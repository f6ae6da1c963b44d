"""Finds and reads a kernelspec as jupyter_client does, which is too slow to import for this."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from string import Template
from typing import Any

import msgspec
from jupyter_core.paths import jupyter_path
from msgspec import Struct

from reasonix_nb.errors import ReasonixError

DEFAULT = "python3"
_LOCAL = "local-provisioner"
_IPYKERNEL = ("-m", "ipykernel_launcher", "-f", "{connection_file}")
_OUR_PYTHON = ("python", "python3", "python{}.{}".format(*sys.version_info), sys.executable)


class KernelError(ReasonixError):
    """A kernelspec cannot be honoured."""

    def __init__(self, kernel: str, problem: str) -> None:
        super().__init__(f"the kernel `{kernel}` {problem}")


class _KernelJson(Struct):
    argv: tuple[str, ...] = ()
    env: dict[str, str] = {}
    metadata: dict[str, Any] = {}


class Kernelspec(Struct, frozen=True):
    """An installed kernel."""

    name: str
    file: Path | None
    """None for the `python3` that ipykernel supplies where none is installed."""

    @classmethod
    def find(cls, name: str) -> "Kernelspec":
        """Falls back to `python3`: a notebook often names a kernel that only its author has."""
        installed: dict[str, Path] = {}
        for file in _kernel_files():
            installed.setdefault(file.parent.name.lower(), file)
        name = name.lower() if name.lower() in installed else DEFAULT
        return cls(name, installed.get(name))

    def is_this_python(self) -> bool:
        """Whether it starts plain ipykernel here, on our interpreter and with our variables."""
        spec = self._read()
        argv = tuple(word for word in spec.argv if word != "-Xfrozen_modules=off")
        is_plain = argv[1:] == _IPYKERNEL and argv[0] in _OUR_PYTHON and not spec.env
        return is_plain and not self.provisioner()

    def provisioner(self) -> str:
        """Empty for a kernel that is started as a local process."""
        default = os.environ.get("JUPYTER_DEFAULT_PROVISIONER_NAME", _LOCAL)
        stanza = self._read().metadata.get("kernel_provisioner")
        name = stanza.get("provisioner_name", default) if isinstance(stanza, dict) else default
        return "" if name == _LOCAL else str(name)

    def command(self, connection_file: str) -> list[str]:
        argv = self._read().argv
        if argv and argv[0] in _OUR_PYTHON:
            argv = (sys.executable, *argv[1:])
        fields = {"connection_file": connection_file, "prefix": sys.prefix}
        if self.file:
            fields["resource_dir"] = str(self.file.parent)
        filled = (re.sub(r"\{(\w+)\}", lambda m: fields.get(m[1], m[0]), word) for word in argv)
        return list(map(os.path.expanduser, filled))

    def variables(self) -> dict[str, str]:
        """This process's variables, with the kernelspec's `env` on top."""
        own = self._read().env.items()
        variables = os.environ | {k: Template(v).safe_substitute(os.environ) for k, v in own}
        variables.pop("PYTHONEXECUTABLE", None)
        return variables

    def _read(self) -> _KernelJson:
        if not self.file:
            return _KernelJson(("python", *_IPYKERNEL))
        try:
            return msgspec.json.decode(self.file.read_bytes(), type=_KernelJson)
        except (OSError, ValueError) as error:
            raise KernelError(self.name, f"has an unreadable {self.file}: {error}") from None


def _kernel_files() -> Iterator[Path]:
    ipython = os.path.expanduser(os.environ.get("IPYTHONDIR", "~/.ipython"))  # noqa: PTH111
    for folder in (*map(Path, jupyter_path("kernels")), Path(ipython, "kernels")):
        try:
            yield from folder.glob("*/kernel.json")
        except OSError:
            continue
