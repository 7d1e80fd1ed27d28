"""`--like`: a user's function with the signature, the rules and the range of one of PyTorch's."""

import inspect
import re
from collections.abc import Mapping
from typing import Any

from kerndiff.adapter import Adapter, Program, Scope
from kerndiff.adapters.signature import bind
from kerndiff.adapters.torch import KEYWORDS, PARAMETERS, PROFILE, TorchTensors, arguments_of
from kerndiff.adapters.user import UserCode
from kerndiff.call import Call
from kerndiff.options import BadOptions

MODEL = re.compile(
    r"(?:torch\.nn\.functional\.|torch\.nn\.|torch\.(?:_C\._nn\.)?|F\.|nn\.)?"
    r"(max|avg)_?pool([123])d",
    re.IGNORECASE,
)
NO_BACKWARD = re.compile(r"derivative for .* is not implemented|no autograd formula")
# What PyTorch assumes of an argument that is left out. The stride is then the kernel's size.
DEFAULTS = {
    "padding": 0,
    "dilation": 1,
    "ceil_mode": False,
    "return_indices": False,
    "count_include_pad": True,
}
FEATURES = {"padding": "padding", "dilation": "dilation", "ceil_mode": "ceil"}


def parse_model(like: str) -> tuple[str, int]:
    """The reduction and the number of axes of a PyTorch function or module, by its name."""
    match = MODEL.fullmatch(like.strip())
    if not match:
        raise BadOptions(
            f"cannot check a function like '{like}'; the choices are "
            "torch.nn.functional.max_pool1d, 2d and 3d, and avg_pool1d, 2d and 3d"
        )
    return match[1].lower(), int(match[2])


class Like(TorchTensors):
    def __init__(self, code: UserCode, like: str, device: str) -> None:
        self.reduction, self.rank = parse_model(like)
        super().__init__(device)
        chosen = code.only_function()
        function = getattr(code.holder, chosen)
        names = list(PARAMETERS[self.reduction])
        if self.reduction == "max" and inspect.isclass(function):
            names[-2:] = reversed(names[-2:])  # as torch.nn.MaxPool2d has them
        self.forms, arguments, self.stride_is_optional = bind(function, code.name, names)
        self.pool = f"mine.{chosen}(x, {arguments})"
        if inspect.isclass(function):
            self.pool = f"mine.{chosen}({arguments})(x)"
        self.scope["mine"] = code.holder
        self.script_import = code.script_import
        self.name = code.name
        self.version = code.text("VERSION") or self.version
        self.profile = f"{PROFILE} {code.text('PROFILE')}"
        self.offers = self._offers()

    def _offers(self) -> str:
        words = [f"{self.reduction}pool", f"{self.reduction}pool_grad", f"{self.rank}d"]
        words += ["f32", "f64", "f16", "bf16"]
        words += [feature for name, feature in FEATURES.items() if name in self.forms]
        if "return_indices" in self.forms:
            words.append("maxpool_argmax")
        if self.reduction == "avg" and "count_include_pad" not in self.forms:
            words.append("count_pad")
        if self.rank > 1 and self.forms["kernel_size"] != "number":
            words.append("rectangular")
        return " ".join(words)

    def program(self, call: Call) -> Program:
        op = call.op
        if (op.reduction, call.rank) != (self.reduction, self.rank) or "argmax" in op.inputs:
            raise NotImplementedError(f"{self.name} is not like a {call.rank}-D {op.name}")
        arguments = arguments_of(call)
        for name, value in arguments.items():
            form = self.forms.get(name)
            if form is None and value != DEFAULTS.get(name, arguments["kernel_size"]):
                raise NotImplementedError(f"{self.name} takes no {name}")
            if form == "number" and isinstance(value, tuple):
                raise NotImplementedError(f"{self.name} takes one number for {name}")
        for name, form in self.forms.items():
            if form == "tuple" and isinstance(arguments[name], int):
                arguments[name] = (arguments[name],) * call.rank
        if self.stride_is_optional and call.window.stride == call.window.kernel:
            arguments["stride"] = None
        arguments["shape"] = call.shape
        return Program(self.differentiate(call, self.pool), arguments)

    def execute(self, call: Call, inputs: Mapping[str, Any]) -> Scope:
        try:
            return super().execute(call, inputs)
        except NotImplementedError:
            raise
        except Exception as error:
            if self._is_out_of_range(call):
                raise NotImplementedError("PyTorch does not take this call either") from error
            if call.op.is_gradient and self._has_no_gradient(call, error):
                raise NotImplementedError("the result has no gradient") from error
            raise

    def _is_out_of_range(self, call: Call) -> bool:
        pool = f"F.{self.reduction}_pool{self.rank}d(x, {KEYWORDS[self.reduction]})"
        x = self.to_library(self.zeros(call), call).to(self.device)
        try:
            eval(pool.replace("$", ""), {**self.scope, **arguments_of(call), "x": x})
        except RuntimeError:
            return True
        return False

    def _has_no_gradient(self, call: Call, error: Exception) -> bool:
        """Whether the function works, but outside autograd: that is no fault."""
        if NO_BACKWARD.search(str(error)):
            return True
        x = self.to_library(self.zeros(call), call)
        super().execute(call.forward(), {"x": x})
        try:
            y = Adapter.execute(self, call.forward(), {"x": x.to(self.device).requires_grad_()})[
                "y"
            ]
        except Exception:
            return True
        return not y.requires_grad
