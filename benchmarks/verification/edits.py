"""Seeded edits of a notebook's cells: mutants, and refactors that should keep the results.

Each function changes a list of syntax trees in place, and raises IndexError where it finds
nothing to work on.
"""

import ast
import random
import re

OPERATORS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult}
COMPARISONS = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
}
METHODS = {"mean": "median", "sum": "mean", "max": "min", "head": "tail", "std": "var"}
SLIPS = (".iloc[:-1]", ".round(2)", ".dropna()", ".drop_duplicates()", ".iloc[::-1]")
IMPORTS = (ast.Import, ast.ImportFrom)


def edited(sources, edit, seed):
    """The new sources, or None where the edit does not apply."""
    trees = [_plain(source) for source in sources]
    untouched = {ast.unparse(tree): source for tree, source in zip(trees, sources, strict=True)}
    try:
        edit(trees, random.Random(seed))
    except IndexError:
        return None
    texts = [ast.unparse(ast.fix_missing_locations(tree)) for tree in trees]
    result = [untouched.get(text) or re.sub(r"MAGIC\('(.*)'\)", r"%\1", text) for text in texts]
    return result if texts != [ast.unparse(_plain(source)) for source in sources] else None


def _plain(source):
    return ast.parse(re.sub(r"(?m)^%(.*)", r"MAGIC('\1')", source))


def nodes(trees, kind):
    return [node for tree in trees for node in ast.walk(tree) if isinstance(node, kind)]


def names(trees, context):
    return {node.id for node in nodes(trees, ast.Name) if isinstance(node.ctx, context)}


def constants(trees, *types):
    return [node for node in nodes(trees, ast.Constant) if type(node.value) in types]


def change_number(trees, rng):
    node = rng.choice(constants(trees, int, float))
    node.value = node.value + 1 if type(node.value) is int else round(node.value * 1.1, 6)


def change_operator(trees, rng):
    node = rng.choice([n for n in nodes(trees, ast.BinOp) if type(n.op) in OPERATORS])
    node.op = OPERATORS[type(node.op)]()


def change_comparison(trees, rng):
    node = rng.choice([n for n in nodes(trees, ast.Compare) if type(n.ops[0]) in COMPARISONS])
    node.ops[0] = COMPARISONS[type(node.ops[0])]()


def flip_flag(trees, rng):
    node = rng.choice(constants(trees, bool))
    node.value = not node.value


def change_column(trees, rng):
    keys = [node.slice for node in nodes(trees, ast.Subscript)]
    keys += [node.value for node in nodes(trees, ast.keyword) if node.arg in ("x", "y", "hue")]
    keys = constants(keys, str)
    node = rng.choice(keys)
    node.value = rng.choice([key.value for key in keys if key.value != node.value])


def change_method(trees, rng):
    node = rng.choice([n for n in nodes(trees, ast.Attribute) if n.attr in METHODS])
    node.attr = METHODS[node.attr]


def drop_keyword(trees, rng):
    call = rng.choice([node for node in nodes(trees, ast.Call) if node.keywords])
    call.keywords.remove(rng.choice(call.keywords))


def swap_arguments(trees, rng):
    call = rng.choice([node for node in nodes(trees, ast.Call) if len(node.args) > 1])
    call.args[:2] = call.args[1::-1]


def drop_statement(trees, rng):
    blocks = [n.body for n in nodes(trees, (ast.Module, ast.For, ast.FunctionDef)) if n.body[1:]]
    choices = [(body, s) for body in blocks for s in body if not isinstance(s, IMPORTS)]
    body, statement = rng.choice(choices)
    body.remove(statement)


def slip_into_data(trees, rng):
    made = re.compile(r"pd\.(read_csv|DataFrame|concat|get_dummies)\(")
    node = rng.choice([n for n in nodes(trees, ast.Assign) if made.match(ast.unparse(n.value))])
    node.value = ast.parse(ast.unparse(node.value) + rng.choice(SLIPS), mode="eval").body


def swap_cells(trees, rng):
    at = rng.randrange(1, len(trees) - 1)
    trees[at : at + 2] = trees[at + 1], trees[at]


def rename(trees, rng):
    parameters = {node.arg for node in nodes(trees, ast.arg)}
    old = rng.choice(sorted(names(trees, ast.Store) - parameters))
    for node in nodes(trees, ast.Name):
        if node.id == old:
            node.id = f"{old}_renamed"


def extract_function(trees, rng):
    """Only what later code reads is returned, so the other names become locals."""
    plain = [n for n, tree in enumerate(trees) if not nodes([tree], (*IMPORTS, ast.FunctionDef))]
    at = rng.choice([n for n in plain if names([trees[n]], ast.Store)])
    body = trees[at].body
    shown = [body.pop()] if isinstance(body[-1], ast.Expr) else []
    read = names(body, ast.Load) | {getattr(n.target, "id", "") for n in nodes(body, ast.AugAssign)}
    inputs = ", ".join(sorted(read & _variables(trees[:at])))
    outputs = ", ".join(sorted(_variables(body) & names(shown + trees[at + 1 :], ast.Load)))
    call = f"{outputs} = step_{at}({inputs})" if outputs else f"step_{at}({inputs})"
    function, caller = ast.parse(f"def step_{at}({inputs}): return {outputs}\n{call}").body
    function.body[:0] = body
    trees[at].body = [function, caller, *shown]


def _variables(trees):
    """Names bound in the notebook's own scope."""
    found = set()
    for node in trees:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            found.add(node.id)
        elif not isinstance(node, ast.FunctionDef | ast.comprehension):
            found |= _variables(ast.iter_child_nodes(node))
    return found


def extract_constant(trees, rng):
    keyword = rng.choice(
        [n for n in nodes(trees, ast.keyword) if isinstance(n.value, ast.Constant)]
    )
    name = keyword.arg.upper() + "_SETTING"
    trees.insert(0, ast.parse(f"{name} = {ast.unparse(keyword.value)}"))
    keyword.value = ast.Name(name, ast.Load())


def name_an_argument(trees, rng):
    """The first argument of a call on a plain name is evaluated first anyway."""
    calls = [(tree.body, s) for tree in trees for s in tree.body if _has_worked_argument(s)]
    body, statement = rng.choice(calls)
    first = ast.Assign([ast.Name("argument", ast.Store())], statement.value.args[0])
    statement.value.args[0] = ast.Name("argument", ast.Load())
    body.insert(body.index(statement), first)


def _has_worked_argument(statement):
    call = getattr(statement, "value", None)
    if not isinstance(call, ast.Call) or not call.args or nodes([call.func], ast.Call):
        return False
    return not isinstance(call.args[0], ast.Name | ast.Constant | ast.Starred)


def hoist_imports(trees, rng):
    for tree in trees[1:]:
        trees[0].body += [s for s in tree.body if isinstance(s, IMPORTS)]
        tree.body = [s for s in tree.body if not isinstance(s, IMPORTS)]


def merge_cells(trees, rng):
    quiet = [n for n, tree in enumerate(trees[:-1]) if _shows_nothing(tree.body)]
    at = rng.choice(quiet)
    trees[at].body += trees.pop(at + 1).body


def split_cell(trees, rng):
    cuts = [(n, k) for n, tree in enumerate(trees) for k in range(1, len(tree.body))]
    at, cut = rng.choice([(n, k) for n, k in cuts if _shows_nothing(trees[n].body[:k])])
    trees[at : at + 1] = [
        ast.Module(trees[at].body[:cut], []),
        ast.Module(trees[at].body[cut:], []),
    ]


def _shows_nothing(body):
    silent = all(isinstance(s, (*IMPORTS, ast.Assign, ast.FunctionDef)) for s in body)
    return silent and not re.search(r"plt\.|sns\.|plot", "\n".join(map(ast.unparse, body)))


MUTATIONS = (
    change_number,
    drop_keyword,
    change_operator,
    change_column,
    slip_into_data,
    drop_statement,
    change_method,
    change_comparison,
    flip_flag,
    swap_arguments,
    swap_cells,
)
REFACTORS = (
    extract_function,
    rename,
    extract_function,
    extract_constant,
    rename,
    name_an_argument,
    hoist_imports,
    merge_cells,
    split_cell,
)
