"""`where`, which is in Python, as a formula's condition."""

import ast
from collections.abc import Mapping

from kerndiff.options import BadOptions


class _ToFormula(ast.NodeTransformer):
    """Python's conditions differ from a formula's in `//` and in chains of comparisons."""

    def __init__(self, names: Mapping[str, object]) -> None:
        self._names = names

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id not in self._names and node.id not in ("min", "max", "abs"):
            raise BadOptions(f"where: no size is named {node.id}; they are {' '.join(self._names)}")
        return ast.Name(str(self._names.get(node.id, node.id)))

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        quotient = ast.BinOp(node.left, ast.Div(), node.right)
        is_whole = isinstance(node.op, ast.FloorDiv)
        # The bit operators bind less tightly than comparisons there, so they go in a call.
        is_bits = isinstance(node.op, ast.BitAnd | ast.BitOr | ast.BitXor)
        inner = quotient if is_whole else node
        return ast.Call(ast.Name("trunc"), [inner], []) if is_whole or is_bits else node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        tests: list[ast.expr] = []
        for left, sign, right in zip(
            [node.left, *node.comparators], node.ops, node.comparators, strict=False
        ):
            if isinstance(sign, ast.In | ast.NotIn) and hasattr(right, "elts"):
                either = ast.BoolOp(
                    ast.Or(), [ast.Compare(left, [ast.Eq()], [x]) for x in right.elts]
                )
                tests.append(either if isinstance(sign, ast.In) else ast.UnaryOp(ast.Not(), either))
            else:
                tests.append(ast.Compare(left, [sign], [right]))
        return ast.BoolOp(ast.And(), tests)


def conditions_of(where: str, names: Mapping[str, object]) -> list[str]:
    """`names` gives what each of the reference's sizes is in the formula."""
    if not where.strip():
        return []
    try:
        tree = ast.parse(where.strip(), mode="eval")
    except SyntaxError as error:
        raise BadOptions(f"where: {error.msg}; give a condition in Python") from None
    return [ast.unparse(_ToFormula(names).visit(tree))]
