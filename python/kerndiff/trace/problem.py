"""KernelBench's form: a file with `Model`, `get_inputs` and `get_init_inputs`.

The sizes are the numbers that the file gives names to. Its lines are run again with other numbers
in their place, so the constructor's arguments follow the inputs as its author had them.
"""

import ast
import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from kerndiff.trace.reference import Given, Make, Reference, Sizes, is_random, parameters_of

MAKERS = ("get_inputs", "get_init_inputs")
# These shape the computation, so a solution may rely on them. So may it on the smallest sizes.
FIXED = re.compile(r"kernel|stride|pad|dilat|group|pool|patch|window|factor|layers|ratio|^n_?head")
LARGEST_FIXED = 4
RANDOM = ("rand", "randn", "randint", "rand_like", "randn_like")


def is_problem(module: object) -> bool:
    return all(hasattr(module, name) for name in ("Model", "get_inputs"))


def _constant(node: ast.AST) -> int | None:
    kinds = (ast.Constant, ast.BinOp, ast.operator)
    if not all(isinstance(part, kinds) for part in ast.walk(node)):
        return None
    value = eval(ast.unparse(node), {})
    return value if type(value) is int else None


class _Sizes(ast.NodeTransformer):
    """Puts `__sizes__[NAME]` for each constant that may be a size."""

    def __init__(self) -> None:
        self.found: dict[str, int] = {}

    def _replace(self, name: str, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Tuple | ast.List):
            several = len(node.elts) > 1
            parts = enumerate(node.elts)
            node.elts = [self._replace(name + f"_{place}" * several, x) for place, x in parts]
        value = _constant(node)
        if value is None or value <= LARGEST_FIXED or FIXED.search(name.lower()):
            return node
        self.found[name] = value
        return ast.parse(f"__sizes__[{name!r}]", mode="eval").body

    def visit_Assign(self, node: ast.Assign) -> ast.AST | list[Any]:
        if len(node.targets) > 1:  # each name of `height = width = 128` is a size
            lines = (f"{ast.unparse(name)} = {ast.unparse(node.value)}" for name in node.targets)
            return [self.visit(ast.parse(line).body[0]) for line in lines]
        target, value = node.targets[0], node.value
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            pairs = zip(target.elts, value.elts, strict=False)
            value.elts = [self._replace(ast.unparse(name), x) for name, x in pairs]
        elif isinstance(target, ast.Name):
            node.value = self._replace(target.id, value)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """Numbers written into torch.rand are named by their value, so equal ones stay equal."""
        if getattr(node.func, "attr", "") in RANDOM[:2]:
            node.args = [self._replace(f"size{_constant(x) or ''}", x) for x in node.args]
        return self.generic_visit(node)


class _Substitute(TorchFunctionMode):  # type: ignore[misc]
    """What `get_inputs` draws at random is an input. What it then does to that is not skipped."""

    def __init__(self, make: Make, names: list[str], dtype: Any) -> None:
        super().__init__()
        self._make, self._names, self._dtype = make, iter(names), dtype

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if name not in RANDOM:
            return function(*args, **kwargs)
        dtype = kwargs.get("dtype") or (args[0].dtype if name.endswith("like") else None)
        if name == "randint":
            keys = (
                ("low", "high", "size") if len(args) + ("size" in kwargs) > 2 else ("high", "size")
            )
            given = {"low": 0, **dict(zip(keys, args, strict=False)), **kwargs}
            bounds = given["low"], given["high"]
            made = self._make(next(self._names), given["size"], torch.int64, bounds)
            return made.to(dtype) if dtype else made
        one = kwargs.get("size", args[0] if args else ())
        shape = args if isinstance(one, int) else getattr(one, "shape", one)
        return self._make(next(self._names), shape, self._dtype or dtype or torch.float32, ())


class Problem(Reference):
    has_usual_sizes = is_problem = True
    hint = "on its own inputs"

    def __init__(self, module: ModuleType, dtype: Any) -> None:
        path = Path(module.__file__ or "")
        self.name, self.label, self._module, self._dtype = path.stem, path.name, module, dtype
        lines = [
            line
            for line in ast.parse(path.read_bytes()).body
            if isinstance(line, ast.Assign) or getattr(line, "name", "") in MAKERS
        ]
        sizes = _Sizes()
        tree = sizes.visit(ast.Module(lines, []))
        self._code = compile(ast.unparse(tree), str(path), "exec")
        self._usual = sizes.found
        names = [parameter.name for parameter in parameters_of(module.Model)[1:]]
        self._names = [f"drawn{place}" for place in range(64)]
        drawn: list[str] = []

        def count(name: str, shape: Sequence[int], dtype: Any, bounds: Sequence[int]) -> Any:
            drawn.append(name)
            return torch.empty(tuple(shape), dtype=dtype)

        with contextlib.suppress(Exception), torch.device("meta"):  # tracing tells of any error
            given = zip(names, self.arguments(self._usual, count)[0], strict=False)
            names = [name for name, x in given if isinstance(x, torch.Tensor)]
            self._names = names if len(names) == len(drawn) else self._names

    def bases(self) -> Iterator[Sizes]:
        yield self._usual

    def _maker(self, name: str, sizes: Sizes) -> Callable[[], Any]:
        """The module's own code may read its numbers too, so they are changed where it has them."""
        scope = vars(self._module)
        scope["__sizes__"] = sizes
        exec(self._code, scope)
        return scope.get(name, list)  # type: ignore[no-any-return]

    def arguments(self, sizes: Sizes, make: Make) -> Given:
        get_inputs = self._maker("get_inputs", sizes)
        with _Substitute(make, self._names, self._dtype):
            return [*get_inputs()], {}

    def constructor_arguments(self, sizes: Sizes) -> list[Any]:
        return [*self._maker("get_init_inputs", sizes)()]

    def finish(self, model: Any) -> Any:
        return model.to(self._dtype) if self._dtype else model

    def build(self, sizes: Sizes) -> Any:
        model = self._module.Model(*self.constructor_arguments(sizes))
        return self.finish(model.eval() if is_random(model) else model)
