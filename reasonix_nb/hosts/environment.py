"""Which Python a notebook runs on, and the variables that a child process may see."""

import os
import platform
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from reasonix_nb.llm.endpoint import stored_keys
from reasonix_nb.settings import KEYS, Settings

_SHORTEST_KEY = 8
_DISTRIBUTIONS = {
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "PIL": "pillow",
    "cv2": "opencv-python",
    "yaml": "pyyaml",
    "bs4": "beautifulsoup4",
}


@dataclass(frozen=True)
class Environment:
    """The interpreter and variables for running a notebook and for verifying it."""

    python: str
    variables: dict[str, str]

    @classmethod
    def of_this_process(cls, settings: Settings) -> "Environment":
        return cls(sys.executable, without_our_keys(settings))

    def describe(self, packages: Iterable[str]) -> list[str]:
        """The system, Python's version, and the version of each package that is installed."""
        names = [name for name in packages if name not in sys.stdlib_module_names]
        versions = [f"{name} {version}" for name in names if (version := _version(name))]
        return [platform.system(), "Python {}.{}".format(*sys.version_info), *versions]


@cache
def _version(package: str) -> str:
    if isinstance(loaded := vars(sys.modules.get(package, sys)).get("__version__"), str):
        return loaded
    from importlib import metadata

    try:
        return metadata.version(_DISTRIBUTIONS.get(package, package))
    except metadata.PackageNotFoundError:
        return ""


def without_our_keys(settings: Settings) -> dict[str, str]:
    """Leaves out the keys that Reasonix itself uses, under whatever name they stand."""
    names = {"DEEPSEEK_API_KEY", *(f"REASONIX_{name.upper()}" for name in KEYS)}
    names |= {provider.api_key_env for provider in settings.providers}
    keys = [*(getattr(settings, name) for name in KEYS), *stored_keys(settings.folder).values()]
    keys += [os.environ.get(name, "").strip() for name in names]
    keys = [key for key in keys if len(key) >= _SHORTEST_KEY]
    return {
        name: value
        for name, value in os.environ.items()
        if name not in names and not any(key in value for key in keys)
    }


def without_api_keys(settings: Settings) -> dict[str, str]:
    kept = without_our_keys(settings).items()
    return {name: value for name, value in kept if not re.search("(?i)API_?KEY", name)}
