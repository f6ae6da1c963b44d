"""Which parts of some code are evaluated whenever it runs. Loops are taken to run at least once."""

import ast
from collections.abc import Iterator, Sequence

_JUMPS = (ast.Return, ast.Break, ast.Continue)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


def always_evaluated(block: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """The nodes under no condition, after no jump, and in no inner function."""
    pending = list(_until_jump(block))
    while pending:
        yield (node := pending.pop())
        match node:
            case ast.Name() | ast.Constant():
                pass
            case ast.If(first) | ast.IfExp(first) | ast.Match(first) | ast.BoolOp(_, [first, *_]):
                pending.append(first)
            case ast.Assert(first):
                pending.append(first)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                pending += [*node.decorator_list, node.args]
            case ast.Lambda(arguments):
                pending.append(arguments)
            case ast.For(_, first, body) | ast.While(first, body):
                pending += [first, *_until_jump(body)]
            case ast.With(items, body):
                pending += [*items, *_until_jump(body)]
            case ast.Try(body):
                pending += [*_until_jump(body), *node.finalbody]
            case _:
                pending += ast.iter_child_nodes(node)


def is_generator(body: Sequence[ast.AST]) -> bool:
    return _holds(body, (ast.Yield, ast.YieldFrom))


def _until_jump(block: Sequence[ast.AST]) -> Iterator[ast.AST]:
    for statement in block:
        yield statement
        if statement is not block[-1] and _holds([statement], _JUMPS):
            return


def _holds(block: Sequence[ast.AST], kinds: tuple[type[ast.AST], ...]) -> bool:
    pending = list(block)
    while pending:
        if isinstance(node := pending.pop(), kinds):
            return True
        if not isinstance(node, _FUNCTIONS):
            pending += ast.iter_child_nodes(node)
    return False
