"""Run by path on the kernel's interpreter, which may have none of our dependencies.

`verification/` is loaded as a package of another name, and nothing is added to `sys.path`. So the
notebook can import what it could in its kernel, and no more.
"""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

_PACKAGE = "_reasonix_verification"
_HERE = Path(__file__).resolve().parent


def load(module: str) -> ModuleType:
    package = ModuleType(_PACKAGE)
    package.__path__ = [str(_HERE.parent)]
    sys.modules.setdefault(_PACKAGE, package)
    return import_module(f"{_PACKAGE}.child.{module}")


if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if Path(entry) != _HERE]
    load("main").main()
