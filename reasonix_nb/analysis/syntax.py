"""Parse a cell's source into a Python AST, handling IPython syntax as IPython does."""

import ast
import re
import string
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from reasonix_nb.notebook.cells import Cell

CACHED_SOURCES = 16_384
WORD = re.compile(r"[^\W\d]\w*")
TIMEIT_FUNCTION = "<timeit>"
"""The name of the synthetic function that wraps %timeit code, whose assignments are local."""
EXPANDED = "<expanded>"
"""The synthetic keyword argument for a magic's `{x}` and `$x`, which stay text if undefined."""

AUTOMAGIC = re.compile(
    r"\s*(alias|alias_magic|autoawait|autocall|automagic|bookmark|cat|cd|clear|code_wrap|colors|"
    r"conda|config|connect_info|cp|debug|dhist|dirs|doctest_mode|ed|edit|env|gui|hist|history|"
    r"killbgscripts|ldir|less|l[fklsx]|load|loadpy|(?:re|un)?load_ext|log(?:off|on|start|state|stop)|"
    r"lsmagic|macro|magic|(?:micro)?mamba|man|matplotlib|mkdir|more|mv|notebook|page|pastebin|pdb|"
    r"pdef|pdoc|pfile|pinfo2?|pip|popd|pprint|precision|prun|psearch|psource|pushd|pwd|pycat|pylab|"
    r"qtconsole|quickref|recall|rehashx|rep|rerun|reset|reset_selective|rm|rmdir|run|save|sc|"
    r"set_env|store|sx|system|tb|time|timeit|unalias|uv|who|who_ls|whos|xdel|xmode|"
    r"autosave|autoreload|aimport|lprun|mprun|memit|tensorboard|watermark)"
    r"(?: +[^\s=,(\[].*)?\s*\Z"
)
"""A cell of one line may leave out the percent sign, unless a variable has the magic's name."""
RUNS_PYTHON = frozenset({"time", "timeit", "capture", "prun", "lprun", "mprun", "memit", "debug"})

_TAKES_NAMES = frozenset({"pinfo", "pinfo2", "psource", "pdoc", "pdef", "pfile", "store", "xdel"})
_OPTIONS = re.compile(r"(?:\s*(?:--[\w-]+|-[tcqo]*[nrp] *\d+|-[lsTDfmuvb] +\S+|-[tcqor]+)(?!\S))*")
_PROFILED = re.compile(r"-f +(\S+)")
_TIMEIT_RESULT = re.compile(r"-v +(\w+)")
_STORE_KEYS = re.compile(r"\s*-[rdz]")
_COMMENTS_ABOVE_CELL_MAGIC = re.compile(r"\A(?:[ \t]*+(?:#.*+)?\r?\n)++(?=%%)")
_DATABRICKS_CELL = re.compile(r"\s*%(?:(?:md|md-sandbox|scala|r|sh|fs)(?!\S)|sql\s*?\n)")
_DOLLAR = re.compile(r"'[^']*'|\$\$|\$([^\W\d]\w*)")
_REASONIX_ASSIGNMENT = re.compile(r"(\s*[\w.]+\s*=\s*)%reasonix\b")
_NON_PYTHON_CELL = re.compile(rf"\s*%%(?!(?:{'|'.join(RUNS_PYTHON)})\b)")
_IMPORT_OR_TEXT = re.compile(
    r"(?:^|[;:])[ \t]*+(?:%time +)?(?:from +(\w+)[\w.]* +import\b|import +((?:[\w., \t]|\\\n)+))"
    r"|^[ \t]*+[!%].*|#.*"
    r"""|\"\"\"(?s:\\.|.)*?(?:\"\"\"|\Z)|'''(?s:\\.|.)*?(?:'''|\Z)"""
    r"""|"(?:\\.|[^"\n])*+"?|'(?:\\.|[^'\n])*+'?""",
    re.MULTILINE,
)


def parse(source: str) -> ast.Module:
    """Line numbers are the source's. Python inside magics is part of the tree."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return _parse(source, 0)
        except (ValueError, RecursionError, MemoryError, RuntimeError) as error:
            raise SyntaxError(str(error) or "too deeply nested") from None


def syntax_error(source: str) -> str | None:
    try:
        statements = parse(source).body
        # IPython compiles one statement at a time, which also finds a stray `return` or `break`.
        with warnings.catch_warnings(action="ignore"), suppress(RecursionError):
            for statement in statements:
                module = ast.Module([statement], [])
                compile(module, "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    except SyntaxError as error:
        line = error.lineno or 1
        text = "".join(source.split("\n")[line - 1 : line]).strip()
        return f"line {line}: {error.msg[:120]}" + (f": {text[:80]}" if text else "")
    return None


def python_of(cell: Cell) -> str:
    """`cell.code`, but `usage = %reasonix usage` still binds its name."""
    code = cell.code
    if cell.kind != "code" or code == cell.source or cell.source.lstrip().startswith("%%reasonix"):
        return code
    pairs = zip(cell.source.split("\n"), code.split("\n"), strict=True)
    return "\n".join(
        f"{assignment[1]}None" if (assignment := _REASONIX_ASSIGNMENT.match(line)) else kept
        for line, kept in pairs
    )


def imported_packages(cells: Iterable[Cell]) -> list[str]:
    """Sorted top-level names, the standard library's included."""
    sources = (cell.code for cell in cells if "import" in cell.source)
    return sorted({name for source in sources for name in _packages(source)})


@lru_cache(CACHED_SOURCES)
def _packages(source: str) -> tuple[str, ...]:
    # A scan needs no IPython, is quicker than a parse, and reads a cell with a syntax error.
    found = [] if _NON_PYTHON_CELL.match(source) else _IMPORT_OR_TEXT.findall(source)
    clauses = (clause for package, listed in found for clause in (package or listed).split(","))
    return tuple(name[0] for clause in clauses if (name := re.search(r"\w+", clause)))


def magic_of(node: ast.AST) -> tuple[str, str, str] | None:
    """The name, line and body of the magic that `node` calls. A shell line is named `system`."""
    match node:
        case ast.Call(ast.Attribute(ast.Call(ast.Name("get_ipython")), method), arguments):
            texts = [text for a in arguments if isinstance(text := getattr(a, "value", 0), str)]
            if method in ("system", "getoutput") and len(texts) == 1:
                return "system", texts[0], ""
            if method in ("run_line_magic", "run_cell_magic") and len(texts) >= 2:
                return texts[0], texts[1], "".join(texts[2:])
    return None


def _parse(source: str, lines_above: int) -> ast.Module:
    padding = "\n" * lines_above
    try:
        tree = ast.parse(padding + source, "<cell>")
    except SyntaxError:
        try:
            python = _to_python(_with_percent_signs(source))
            tree = ast.parse(padding + python, "<cell>")
        except SyntaxError:
            # `%sql select ...` is a line to JupySQL, but begins a cell on Databricks.
            if not source.lstrip().startswith("%sql "):
                raise
            python = _to_python(source.replace("%", "%%", 1))
            tree = ast.parse(padding + python, "<cell>")
        source = python
    if "get_ipython" in source:
        ast.fix_missing_locations(_MagicInliner().visit(tree))
    return tree


def _with_percent_signs(source: str) -> str:
    """Write automagics, and the cell magics of Databricks and Colab, in IPython's full form."""
    if AUTOMAGIC.match(source):
        return re.sub(r"(?=\S)", "%", source, count=1)
    if _DATABRICKS_CELL.match(source):
        return source.replace("%", "%%", 1)
    return _COMMENTS_ABOVE_CELL_MAGIC.sub(lambda above: "\n" * above[0].count("\n"), source)


@lru_cache(CACHED_SOURCES)
def _to_python(source: str) -> str:
    from IPython.core.inputtransformer2 import TransformerManager

    class LinePreservingTransformer(TransformerManager):
        def do_one_token_transform(self, lines: list[str]) -> tuple[bool, list[str]]:
            changed, new = TransformerManager.do_one_token_transform(self, lines)
            if lost := len(lines) - len(new):
                at = next(n for n, line in enumerate(new) if line != lines[n]) + 1
                new[at:at] = ["\n"] * lost
            return changed, new

    blank = source[: len(source) - len(source.lstrip())].count("\n")
    return "\n" * blank + LinePreservingTransformer().transform_cell(source)  # type: ignore[no-untyped-call]


class _MagicInliner(ast.NodeTransformer):
    """Parses the Python code in magics' string arguments, and inlines it in the AST."""

    def visit_Expr(self, node: ast.Expr | ast.Assign) -> Any:
        name, line, body = magic_of(node.value) or ("", "", "")
        if name not in RUNS_PYTHON:
            return self.generic_visit(node)
        above = node.value.lineno - 1
        if name == "capture":
            output = "".join(word for word in line.split() if not word.startswith("-"))
            inner = _parse(body, above + 1).body + _parse_fragment(f"{output} = None", above)
            return inner or node
        code = _OPTIONS.sub("", line, count=1)
        options, line = line.removesuffix(code), code.strip()
        inner = _parse_fragment(";".join(_PROFILED.findall(options)), above)
        inner += _parse(line, above).body if name == "time" else _parse_fragment(line, above)
        inner += _parse(body, above + 1).body
        if name == "timeit" and inner:
            function: Any = _parse_fragment("def timed(): pass", above)[0]
            function.name, function.body = TIMEIT_FUNCTION, inner
            result = "".join(_TIMEIT_RESULT.findall(options))
            inner = [function, *_parse_fragment(f"{result} = None", above)]
        if isinstance(node, ast.Expr):
            return inner or node
        if name == "time" and inner and isinstance(last := inner[-1], ast.Expr):
            node.value = last.value
            inner.pop()
        return [*inner, node]

    visit_Assign = visit_Expr

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if not (magic := magic_of(node)):
            return self.generic_visit(node)
        name, line, _ = magic
        if name == "store" and _STORE_KEYS.match(line):
            return node
        texts = (
            _OPTIONS.sub("", line, count=1).split()
            if name in _TAKES_NAMES
            else _interpolations(line)
        )
        statements = [found for text in texts for found in _parse_fragment(text, node.lineno - 1)]
        if values := [found.value for found in statements if isinstance(found, ast.Expr)]:
            node.keywords.append(ast.keyword(EXPANDED, ast.List(values, ast.Load())))
        return node


def _interpolations(line: str) -> Iterator[str]:
    with suppress(ValueError):
        for text, field, _, _ in string.Formatter().parse(line):
            yield from filter(None, [*_DOLLAR.findall(text), field])


def _parse_fragment(text: str, lines_above: int) -> list[ast.stmt]:
    try:
        return ast.parse("\n" * lines_above + text.strip()).body
    except SyntaxError:
        return []
