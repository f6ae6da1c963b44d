"""Which Python a notebook runs on, and the variables that a child process may see."""

import os
import platform
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from reasonix_nb.errors import ReasonixError
from reasonix_nb.llm.endpoint import stored_keys
from reasonix_nb.settings import KEYS, Settings

if TYPE_CHECKING:
    from reasonix_nb.hosts.interpreter import Facts
    from reasonix_nb.hosts.kernelspec import Kernelspec

_SHORTEST_KEY = 8
_SHORT_WAIT, _LONG_WAIT = 5, 120
_DISTRIBUTIONS = {
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "PIL": "pillow",
    "cv2": "opencv-python",
    "yaml": "pyyaml",
    "bs4": "beautifulsoup4",
}

_probed: "dict[str, Facts | ReasonixError]" = {}


@dataclass(frozen=True)
class Interpreter:
    """How to start a Python that is like the kernel's."""

    command: tuple[str, ...]
    variables: dict[str, str] = field(repr=False)
    build: str
    prefixes: tuple[str, ...]


@dataclass(frozen=True)
class Environment:
    """The interpreter and variables for running a notebook and for verifying it.

    Both are worked out when asked for, since a cell can change this process's variables.
    """

    settings: Settings
    kernelspec: "Kernelspec | None" = None
    """None for this process."""
    folder: Path = Path()
    notes: tuple[str, ...] = ()
    """What a report should say about the choice of kernel."""

    @classmethod
    def of_this_process(cls, settings: Settings) -> "Environment":
        return cls(settings)

    @classmethod
    def of_kernel(cls, name: str, folder: Path, settings: Settings) -> "Environment":
        """For a notebook file in `folder` that names this kernel."""
        from reasonix_nb.hosts.kernelspec import Kernelspec

        spec = Kernelspec.find(name)
        note = f"the kernel `{name}` is not installed, so `{spec.name}` was used"
        return cls(settings, spec, folder, () if name.lower() in ("", spec.name) else (note,))

    @property
    def variables(self) -> dict[str, str]:
        """What the kernel's command is started with."""
        given = self.kernelspec.variables() if self.kernelspec else os.environ
        return without_our_keys(self.settings, given)

    def interpreter(self, *, fresh: bool = True) -> Interpreter:
        """Raises `KernelError` if none would be like the kernel's. A wrapper may have been
        edited, so only a caller who can afford a stale answer passes `fresh=False`.
        """
        from reasonix_nb.hosts.kernelspec import KernelError

        facts = self._facts(fresh=fresh)
        if not (facts and self.kernelspec):
            prefixes = sys.prefix, sys.base_prefix
            return Interpreter((sys.executable,), self.variables, sys.version, prefixes)
        if obstacle := facts.obstacle(self.folder):
            raise KernelError(self.kernelspec.name, obstacle)
        options, variables = facts.options, without_our_keys(self.settings, facts.variables)
        if {"-E", "-I"} & set(options):
            # The same effect, but with room for the caller's own PYTHON* variables.
            options = tuple("-s" if word == "-I" else word for word in options if word != "-E")
            variables = {k: v for k, v in variables.items() if not k.startswith("PYTHON")}
        return Interpreter((facts.executable, *options), variables, facts.build, facts.prefixes)

    def describe(self, packages: Iterable[str]) -> list[str]:
        """The system, Python's version, and the version of each package that is installed."""
        try:
            facts = self._facts(fresh=False)
        except ReasonixError:
            return ["Python of unknown version"]
        names = [name for name in packages if name not in sys.stdlib_module_names]
        if facts:
            system, python = facts.system, facts.version
            path = list(facts.path) if facts.is_local else []
            versions = [_installed_version(name, path) for name in names]
        else:
            system, python = platform.system(), sys.version_info[:2]
            versions = [_own_version(name) for name in names]
        known = [f"{name} {v}" for name, v in zip(names, versions, strict=True) if v]
        return [system, "Python {}.{}".format(*python), *known]

    def _facts(self, *, fresh: bool) -> "Facts | None":
        """None where the kernel is this very interpreter, which needs no probe."""
        spec = self.kernelspec
        if not spec or spec.is_this_python():
            return None
        from reasonix_nb.hosts.interpreter import inspect

        variables = self.variables
        key = repr((spec.command(""), spec.provisioner(), self.folder, variables))
        if fresh or key not in _probed:
            try:
                wait = _LONG_WAIT if fresh else _SHORT_WAIT
                _probed[key] = inspect(spec, self.folder, variables, wait)
            except ReasonixError as error:
                _probed[key] = error
        if isinstance(outcome := _probed[key], ReasonixError):
            raise outcome
        return outcome


@cache
def _own_version(package: str) -> str:
    if isinstance(loaded := vars(sys.modules.get(package, sys)).get("__version__"), str):
        return loaded
    return _installed_version(package, sys.path)


def _installed_version(package: str, path: list[str]) -> str:
    from importlib import metadata

    found = metadata.distributions(name=_DISTRIBUTIONS.get(package, package), path=path)
    return next((distribution.version for distribution in found), "")


def without_our_keys(
    settings: Settings, variables: Mapping[str, str] = os.environ
) -> dict[str, str]:
    """The filter for every child process: drops Reasonix's own keys, under whatever name."""
    names = {"DEEPSEEK_API_KEY", *(f"REASONIX_{name.upper()}" for name in KEYS)}
    names |= {provider.api_key_env for provider in settings.providers}
    keys = [*(getattr(settings, name) for name in KEYS), *stored_keys(settings.folder).values()]
    keys += [source.get(name, "").strip() for name in names for source in (os.environ, variables)]
    keys = [key for key in keys if len(key) >= _SHORTEST_KEY]
    return {
        name: value
        for name, value in variables.items()
        if name not in names and not any(key in value for key in keys)
    }


def without_api_keys(settings: Settings) -> dict[str, str]:
    """For the model's shell commands, which get no other service's API key either."""
    kept = without_our_keys(settings).items()
    return {name: value for name, value in kept if not re.search("(?i)API_?KEY", name)}
