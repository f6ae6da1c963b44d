"""Give both sides the same random numbers."""

from __future__ import annotations

import importlib.util
import os
import random
import sys
import tempfile
import uuid
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any

# Not a seed that a notebook would choose, or deleting its own `seed(...)` would go unseen.
SEED = 1_583_920_647


class _Entropy:
    """Stands in for the system's random bits.

    Each module that draws while it is imported has a sequence of its own, so that moving an
    import leaves the notebook's draws as they were.
    """

    def __init__(self) -> None:
        self.process = os.getpid()
        self.sequences: dict[str, random.Random] = {}

    def __call__(self, bits: int) -> int:
        if os.getpid() != self.process:
            return random.SystemRandom().getrandbits(bits)
        name = _module_being_imported()
        if name not in self.sequences:
            self.sequences[name] = random.Random(f"{SEED} {name}")
        return self.sequences[name].getrandbits(bits)


def _module_being_imported() -> str:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_back:
        if frame.f_back.f_code.co_name == "_call_with_frames_removed":
            return str(frame.f_globals.get("__name__"))
        frame = frame.f_back
    return ""


def _seed_numpy(module: Any) -> None:
    module.seed(SEED)
    # Where `default_rng()` and `RandomState()` get their entropy.
    module.bit_generator.randbits = _Entropy()


class _SeedOnImport:
    def __init__(self) -> None:
        self.waiting: dict[str, Callable[[Any], object]] = {
            "numpy.random": _seed_numpy,
            "polars": lambda module: module.set_random_seed(SEED),
            "torch": lambda module: module.manual_seed(SEED),
            # It draws from `random` as it loads, and scikit-learn loads it.
            "rich.style": lambda module: None,
        }
        self.finding = False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.waiting or self.finding:
            return None
        self.finding = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.finding = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_seed(module: ModuleType) -> None:
                was_unused = _random_is_unused()
                execute(module)
                if was_unused:
                    random.seed(SEED)
                self.waiting[name](module)

            spec.loader.exec_module = execute_and_seed  # type: ignore[method-assign]
        return spec


def fix() -> None:
    random.seed(SEED)
    sys.meta_path.insert(0, _SeedOnImport())
    # Styled tables, plotly's HTML and temporary files are named at random.
    identifiers = _Entropy()
    uuid.uuid4 = lambda: uuid.UUID(int=identifiers(128), version=4)
    tempfile.gettempdir()
    tempfile._get_candidate_names().rng.seed(SEED)  # type: ignore[attr-defined]


def _random_is_unused() -> bool:
    return random.getstate() == random.Random(SEED).getstate()


def untouched() -> bool:
    """Whether nothing has drawn from the global generators."""
    if not _random_is_unused():
        return False
    generators = sys.modules.get("numpy.random")
    if not generators:
        return True
    # Not RandomState(SEED), which draws entropy before it takes the seed.
    now = generators.get_state()
    generators.seed(SEED)
    fresh = generators.get_state()
    return bool((now[1] == fresh[1]).all()) and now[2:] == fresh[2:]
