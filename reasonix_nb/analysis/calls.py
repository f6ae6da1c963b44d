"""What a call does besides return, judged by its name: mutation, randomness and files."""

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
_CHANGE_FIRST_ARGUMENT = frozenset(
    {"shuffle", "next", "setattr", "delattr", "heappush", "heappop", "heapify", "insort"}
    | {"fill_diagonal", "copyto", "putmask"}
)
_DRAWS = re.compile(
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
_LIBRARY = re.compile(r"(?:sklearn|imblearn|umap|scipy)\.")
_TORCH_DRAW = re.compile(r"torch\.(?:rand\w*|normal|bernoulli|multinomial)")
_SEEDS_ALL = frozenset({"set_seed", "seed_everything", "set_random_seed"})
_FILE_WRITER = re.compile(r"to_\w+|write_\w+|save\w*|dump")
_FILE_READER = re.compile(r"read_\w+|scan_\w+|load\w*|genfromtxt|imread|open")

STREAMS = ("numpy", "random", "torch")
"""The libraries that keep one random stream for the whole kernel."""


class Call(NamedTuple):
    line: int
    path: tuple[str, ...]
    """`np.random.rand` in parts. It starts with "" when the callee starts with no plain name."""
    arguments: dict[int | str, str]
    """By position or keyword: the global variable that the argument is, or is part of, or ""."""
    shuffles: bool

    def qualified(self, imports: Mapping[str, str]) -> str:
        return ".".join([imports.get(self.path[0], self.path[0]), *self.path[1:]])


def root(node: ast.AST) -> ast.Name | None:
    """The variable that `a.b[c]` is part of."""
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


def is_true(call: ast.Call, keyword: str) -> bool:
    return any(k.arg == keyword and getattr(k.value, "value", True) for k in call.keywords)


def changed_by(call: ast.Call, is_discarded: bool) -> Iterator[ast.expr]:
    """The receiver and arguments that `call` changes in place."""
    name = path_of(call.func)[-1]
    if name in _CHANGE_FIRST_ARGUMENT:
        yield from call.args[:1]
    yield from (keyword.value for keyword in call.keywords if keyword.arg in ("out", "ax"))
    if isinstance(call.func, ast.Attribute) and (
        _MUTATING.fullmatch(name)
        or _DRAWS.fullmatch(name)
        or is_true(call, "inplace")
        # A call whose result nobody looks at is there for its effect.
        or (is_discarded and not _READ_ONLY.fullmatch(name))
    ):
        yield call.func.value


def file_of(call: ast.Call) -> tuple[str, bool] | None:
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


def seeds(call: Call, imports: Mapping[str, str]) -> tuple[str, ...]:
    """The streams that `call` seeds."""
    if not call.arguments:
        return ()
    if call.path[-1] in _SEEDS_ALL:
        return STREAMS
    name = call.qualified(imports)
    is_seed = name in ("numpy.random.seed", "random.seed", "torch.manual_seed")
    return (name.partition(".")[0],) if is_seed else ()


def draws(call: Call, imports: Mapping[str, str]) -> str | None:
    """The stream that `call` draws from; "" if it starts an unseeded one of its own."""
    name = call.qualified(imports)
    package, _, last = name.rpartition(".")
    if not _SEED_KEYWORDS.isdisjoint(call.arguments):
        return None
    if package in ("numpy.random", "random"):
        if last in _GENERATORS:
            return None if call.arguments else ""
        is_draw = last.islower() and not last.endswith(("seed", "state"))
        return name.partition(".")[0] if is_draw else None
    if _TORCH_DRAW.fullmatch(name):
        return "torch"
    if _LIBRARY.match(name) and not name.startswith("scipy.signal"):
        is_random = call.shuffles or (
            _RANDOM_BY_DEFAULT.fullmatch(last) and "shuffle" not in call.arguments
        )
        return "numpy" if is_random else None
    # `random.sample` and its like take two arguments; a frame's takes a size.
    samples_a_frame = last == "sample" and len(call.path) > 1 and 1 not in call.arguments
    return "numpy" if samples_a_frame and call.path[0] not in imports else None
