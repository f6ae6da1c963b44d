"""Give both sides the same random numbers."""

from __future__ import annotations

import functools
import hashlib
import importlib.util
import linecache
import os
import random
import re
import sys
import tempfile
import uuid
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any

from ..record import SEED
from . import clock

# numpy draws entropy for these, and then replaces it with the seed or state that it was given.
_DISCARDS_ENTROPY = re.compile(r"RandomState\((?!\)|None)|return bit_gen\w+\(\)")
_drawn: dict[str, str] = {}
"""`unseeded_draws` for the generators that the notebook has since seeded."""


class _Entropy:
    """Stands in for the system's random bits.

    Each module that draws while it is imported has a sequence of its own, so that moving an
    import leaves the notebook's draws as they were.
    """

    def __init__(self) -> None:
        self.process, self.draws = os.getpid(), 0
        self.sequences: dict[str, random.Random] = {}

    def __call__(self, bits: int) -> int:
        if os.getpid() != self.process:
            return random.SystemRandom().getrandbits(bits)
        caller = sys._getframe(1)
        if _DISCARDS_ENTROPY.search(linecache.getline(caller.f_code.co_filename, caller.f_lineno)):
            return 0
        name = _module_being_imported()
        self.draws += not name
        if name not in self.sequences:
            self.sequences[name] = random.Random(f"{SEED} {name}")
        return self.sequences[name].getrandbits(bits)


_NUMPY_ENTROPY = _Entropy()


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
    module.bit_generator.randbits = _NUMPY_ENTROPY
    _watch_seeding(module, "seed", "numpy")


def _seed_torch(module: Any) -> None:
    module.manual_seed(SEED)
    _watch_seeding(module, "manual_seed", "torch")


def _watch_seeding(module: Any, function: str, generator: str) -> None:
    seed = getattr(module, function)

    @functools.wraps(seed)
    def watched(*arguments: Any, **options: Any) -> Any:
        given = next(iter((*arguments, *options.values())), None)
        if given is None:
            return seed(_NUMPY_ENTROPY(32))
        if given is not SEED and generator not in _drawn:
            _drawn[generator] = _position(generator)
        return seed(*arguments, **options)

    setattr(module, function, watched)


def _position(generator: str) -> str:
    """The generator's next bytes, which are not taken from it."""
    if generator == "random":
        copy = random.Random()
        copy.setstate(random.getstate())
        return copy.randbytes(8).hex()
    if generator == "torch":
        state = sys.modules["torch"].get_rng_state()
        fresh = sys.modules["torch"].Generator().manual_seed(SEED).get_state()
        return "" if state.equal(fresh) else hashlib.sha256(bytes(state.tolist())).hexdigest()
    module = sys.modules["numpy.random"]
    state = module.get_state()
    following = module.bytes(8)
    module.set_state(state)
    return str(following.hex())


def unseeded_draws() -> dict[str, str]:
    modules = {"random": "random", "numpy": "numpy.random", "torch": "torch"}
    loaded = [generator for generator, module in modules.items() if module in sys.modules]
    positions = {name: _position(name) for name in loaded if name not in _drawn}
    return positions | _drawn | {"entropy": str(_NUMPY_ENTROPY.draws)}


class _FixOnImport:
    def __init__(self) -> None:
        self.waiting: dict[str, Callable[[Any], object]] = {
            "numpy.random": _seed_numpy,
            "polars": lambda module: module.set_random_seed(SEED),
            "torch": _seed_torch,
            "sklearn.model_selection._validation": clock.fix_fit_times,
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
    _watch_seeding(random, "seed", "random")
    sys.meta_path.insert(0, _FixOnImport())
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
