"""A call's side effects, guessed from its name: mutation, randomness and file access."""

import ast
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

_MUTATING = re.compile(
    r"append|appendleft|extend|insert|remove|pop|popleft|popitem|clear|sort|reverse|update|"
    r"setdefault|discard|fill|put|resize|add|\w+_update|update_\w+|partial_fit|fit|fit_\w+|"
    r"compile|train|step|backward|zero_grad|load_state_dict|load_weights|[a-z]\w*[a-z]_|"
    r"set|set_(?!index|axis|flags)\w+|add_(?!prefix|suffix)\w+|"
    r"read|readline|readlines|write|writelines|seek|close|execute|fetch\w+"
)
_READ_ONLY = re.compile(
    r"info|head|tail|describe|show|summary|display|plot|hist|boxplot|value_counts|sample|corr|"
    r"n?unique|count|sum|mean|median|min|max|std|keys|values|items|copy|is\w+|print\w*|"
    r"save\w*|to_\w+|get\w*|predict\w*|score|transform|groupby|drop\w*|fillna|rename|replace|"
    r"sort_\w+|set_index|reset_index|astype|apply|map|merge|query|reshape"
)
_MUTATES_FIRST_ARGUMENT = frozenset(
    {"shuffle", "next", "setattr", "delattr", "heappush", "heappop", "heapify", "insort"}
    | {"fill_diagonal", "copyto", "putmask"}
)
_RANDOM_METHODS = re.compile(
    r"rand|randn|randint|randrange|random|random_sample|integers|choices?|shuffle|permutation|"
    r"normal|standard_normal|uniform|gauss|binomial|poisson|exponential|multivariate_normal"
)
_SEED_KEYWORDS = frozenset({"random_state", "seed", "rng", "random_seed", "generator", "**"})
_GENERATORS = frozenset({"default_rng", "RandomState", "Random"})
_RANDOM_BY_DEFAULT = re.compile(
    r"train_test_split|(?:MiniBatch|Bisecting)?KMeans|(?:Bayesian)?GaussianMixture|TSNE|MDS|"
    r"(?:RandomForest|ExtraTrees|Bagging|MLP|SGD)(?:Classifier|Regressor)|IsolationForest|"
    r"(?:Stratified|Group)?ShuffleSplit|Repeated\w*KFold|RandomizedSearchCV|SpectralClustering|"
    r"LatentDirichletAllocation|permutation_importance|shuffle|resample|SMOTE|UMAP|rvs|"
    r"make_(?:blobs|classification|regression|moons|circles|friedman\d|swiss_roll)"
)
_USES_NUMPY_RNG = re.compile(r"(?:sklearn|imblearn|umap|scipy)\.")
_TORCH_RANDOM = re.compile(r"torch\.(?:rand\w*|normal|bernoulli|multinomial)")
_SEEDS_ALL = frozenset({"set_seed", "seed_everything", "set_random_seed"})
_FILE_WRITER = re.compile(r"to_\w+|write_\w+|save\w*|dump")
_FILE_READER = re.compile(r"read_\w+|scan_\w+|load\w*|genfromtxt|imread|open")

_RNG_LIBRARIES = ("numpy", "random", "torch")
"""The libraries that have a global random number generator."""


class Call(NamedTuple):
    """A call site: its callee and the global variables passed to it."""

    line: int
    path: tuple[str, ...]
    """The callee split at its dots. The first part is "" if it is not a plain name."""
    arguments: dict[int | str, str]
    """By position or keyword: the global variable that the argument is, or is part of, or ""."""
    shuffles: bool

    def qualified(self, imports: Mapping[str, str]) -> str:
        return ".".join([imports.get(self.path[0], self.path[0]), *self.path[1:]])


def base_variable(node: ast.AST) -> ast.Name | None:
    """The base variable of an expression: `a` in `a.b[c]`."""
    while True:
        match node:
            case ast.Attribute(node) | ast.Subscript(node) | ast.Starred(node):
                continue
            case ast.Call(ast.Attribute(node, "setdefault" | "get" | "flatten" | "ravel")):
                continue
        return node if isinstance(node, ast.Name) else None


def path_of(node: ast.expr) -> tuple[str, ...]:
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return getattr(node, "id", ""), *reversed(parts)


def keyword_is_true(call: ast.Call, keyword: str) -> bool:
    return any(k.arg == keyword and getattr(k.value, "value", True) for k in call.keywords)


def mutated_by(call: ast.Call, is_discarded: bool) -> Iterator[ast.expr]:
    """The receiver and arguments that `call` mutates."""
    name = path_of(call.func)[-1]
    if name in _MUTATES_FIRST_ARGUMENT:
        yield from call.args[:1]
    yield from (keyword.value for keyword in call.keywords if keyword.arg in ("out", "ax"))
    if isinstance(call.func, ast.Attribute) and (
        _MUTATING.fullmatch(name)
        or _RANDOM_METHODS.fullmatch(name)
        or keyword_is_true(call, "inplace")
        # A call whose result is discarded is made for its side effect.
        or (is_discarded and not _READ_ONLY.fullmatch(name))
    ):
        yield call.func.value


def file_access(call: ast.Call) -> tuple[str, bool] | None:
    """The literal path that `call` opens, and whether it writes there."""
    name = path_of(call.func)[-1]
    values = [*call.args, *(k.value for k in call.keywords if k.arg == "mode")]
    texts = [text for value in values if isinstance(text := getattr(value, "value", 0), str)]
    if not texts or "." not in texts[0]:
        return None
    path = texts[0].removeprefix("./")
    if _FILE_WRITER.fullmatch(name) or (name == "open" and re.match("[wax]", "".join(texts[1:]))):
        return path, True
    return (path, False) if _FILE_READER.fullmatch(name) else None


def rngs_seeded(call: Call, imports: Mapping[str, str]) -> tuple[str, ...]:
    """The libraries whose global generator `call` seeds."""
    if not call.arguments:
        return ()
    if call.path[-1] in _SEEDS_ALL:
        return _RNG_LIBRARIES
    name = call.qualified(imports)
    is_seed = name in ("numpy.random.seed", "random.seed", "torch.manual_seed")
    return (name.partition(".")[0],) if is_seed else ()


def rng_used(call: Call, imports: Mapping[str, str]) -> str | None:
    """The library whose global generator `call` uses; "" if it creates an unseeded one."""
    name = call.qualified(imports)
    package, _, last = name.rpartition(".")
    if not _SEED_KEYWORDS.isdisjoint(call.arguments):
        return None
    if package in ("numpy.random", "random"):
        if last in _GENERATORS:
            return None if call.arguments else ""
        is_sampling = last.islower() and not last.endswith(("seed", "state"))
        return name.partition(".")[0] if is_sampling else None
    if _TORCH_RANDOM.fullmatch(name):
        return "torch"
    if _USES_NUMPY_RNG.match(name) and not name.startswith("scipy.signal"):
        is_random = call.shuffles or (
            _RANDOM_BY_DEFAULT.fullmatch(last) and "shuffle" not in call.arguments
        )
        return "numpy" if is_random else None
    # `random.sample` and the like take two arguments; `DataFrame.sample` takes a size.
    is_dataframe_sample = last == "sample" and len(call.path) > 1 and 1 not in call.arguments
    return "numpy" if is_dataframe_sample and call.path[0] not in imports else None
