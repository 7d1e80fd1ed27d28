"""`--like`: a user's function with the signature, the rules and the range of one of PyTorch's."""

import inspect
import re
from collections.abc import Mapping
from types import CodeType
from typing import Any

from kerndiff.adapter import Adapter, Program, Scope, WrongResult
from kerndiff.adapters.functional import (
    FUNCTIONS,
    Arguments,
    differentiate,
    expression,
    with_tensors,
)
from kerndiff.adapters.side_effects import SideEffects, View, strided_view
from kerndiff.adapters.signature import bind
from kerndiff.adapters.torch import PROFILE, TorchTensors
from kerndiff.adapters.user import UserCode
from kerndiff.call import Call
from kerndiff.operators import OPERATORS, Operator
from kerndiff.options import BadOptions
from kerndiff.without_gpu import Host, StrayAccess

MODEL = re.compile(
    r"(?:torch\.nn\.functional\.|torch\.nn\.|torch\.(?:_C\._nn\.)?|F\.|nn\.)?"
    r"(?:(adaptive)?_?(max|avg)_?pool([123])d|conv([123])d|pad)",
    re.IGNORECASE,
)
NO_BACKWARD = re.compile(r"derivative for .* is not implemented|no autograd formula")
# The word of `offers` that each parameter brings.
FEATURES = {
    "padding": "padding",
    "dilation": "dilation",
    "ceil_mode": "ceil",
    "groups": "groups",
    "bias": "bias",
    "mode": "reflect edge wrap",
    "pad": "constant",
}


def parse_model(like: str) -> tuple[Operator, int]:
    """The forward operator and the number of spatial axes of a PyTorch function or module."""
    match = MODEL.fullmatch(like.strip())
    assert match
    adaptive, reduction, pool_rank, conv_rank = match.groups()
    if reduction:
        return OPERATORS[f"{'adaptive_' if adaptive else ''}{reduction.lower()}pool"], int(
            pool_rank
        )
    return (OPERATORS["conv"], int(conv_rank)) if conv_rank else (OPERATORS["pad"], 0)


class Like(TorchTensors):
    def __init__(self, code: UserCode, like: str, host: Host, device: str, where: str) -> None:
        if where:
            raise BadOptions(
                f"a kernel like {like} takes no where; let it raise NotImplementedError"
            )
        self._host = host
        self.op, self.rank = parse_model(like)
        super().__init__(device)
        self.model = FUNCTIONS[self.op.name]
        self.name = code.name
        self._bind(code)
        self.scope["mine"] = code.holder
        self.script_import += code.script_import
        self.version = code.text("VERSION") or ", ".join(filter(None, [self.version, host.remark]))
        self.profile = f"{PROFILE} {code.text('PROFILE')}"
        self.offers = self._offers()
        self._side_effects = SideEffects(self._view_of)

    def _bind(self, code: UserCode) -> None:
        chosen = code.only_function()
        function = getattr(code.holder, chosen)
        names, is_class = list(self.model.parameters), inspect.isclass(function)
        if is_class and not self.op.reduction:
            raise BadOptions(f"{self.name} is a class; name a function like F.{self.op.name}'s")
        if is_class and self.op.name == "maxpool":
            names[-2:] = reversed(names[-2:])  # as torch.nn.MaxPool2d has them
        self.binding = bind(function, self.name, names)
        if names[0] not in {*self.binding.forms, *self.model.defaults}:
            raise BadOptions(
                f"{self.name} takes no {names[0]}; let it take one, and raise NotImplementedError "
                "for those that it lacks"
            )
        arguments = self.binding.arguments
        self.forward = f"mine.{chosen}" + (f"({arguments})(x)" if is_class else f"(x, {arguments})")

    def _takes(self, op: Operator) -> bool:
        is_alike = FUNCTIONS.get(op.forward) is self.model and "argmax" not in op.inputs
        return is_alike and ("argmax" not in op.outputs or "return_indices" in self.binding.forms)

    def _offers(self) -> str:
        forms = self.binding.forms
        # Only a run shows whether it has gradients or indices.
        words = [op.name + "?" * (op != self.op) for op in OPERATORS.values() if self._takes(op)]
        words += ["f32", "f64", "f16", "bf16"] + [f"{self.rank}d"] * (self.rank > 0)
        words += [feature for name, feature in FEATURES.items() if name in forms]
        if self.op.name == "conv" and "padding" in forms:
            words.append("any_padding")
        if self.op.name == "avgpool" and "count_include_pad" not in forms:
            words.append("count_pad")
        if self.rank != 1 and forms.get(self.model.parameters[0], "number") != "number":
            words.append("rectangular")
        return " ".join(words)

    def program(self, call: Call) -> Program:
        if call.rank != self.rank or not self._takes(call.op):
            raise NotImplementedError(f"{self.name} is not like a {call.rank}-D {call.op.name}")
        arguments = self._arguments(call)
        for name in self.model.parameters:
            form, value = self.binding.forms.get(name), arguments.get(name)
            default = self.model.defaults.get(name, arguments.get("kernel_size"))
            if form is None and name in arguments and value != default:
                raise NotImplementedError(f"{self.name} takes no {name}")
            if form == "number" and isinstance(value, tuple):
                raise NotImplementedError(f"{self.name} takes one number for {name}")
            if form == "tuple" and isinstance(value, int):
                arguments[name] = (value,) * call.rank
        window = call.window
        if self.binding.stride_is_optional and self.op.reduction and window.stride == window.kernel:
            arguments["stride"] = None
        return Program(differentiate(call, with_tensors(self.forward, call)), arguments)

    def _arguments(self, call: Call) -> Arguments:
        """Few convolutions take their padding as a word, so it is a number unless they say so."""
        if call.op.family == "conv" and not self.binding.takes_padding_words:
            call = call._replace(window=call.window._replace(padding="explicit"))
        if call.has_bias and "bias" not in self.binding.forms:
            raise NotImplementedError(f"{self.name} takes no bias")
        return self.model.arguments(call)

    def execute(self, call: Call, inputs: Mapping[str, Any]) -> Scope:
        if "value" in inputs and "value" not in self.binding.forms and inputs["value"].item() != 0:
            raise NotImplementedError(f"{self.name} takes no value")
        try:
            return super().execute(call, inputs)
        except (NotImplementedError, WrongResult):
            raise
        except Exception as error:
            if self._is_out_of_range(call.forward()):
                raise NotImplementedError("PyTorch does not take this call either") from error
            if call.op.is_gradient and (reason := self._why_no_gradient(call, error)):
                raise NotImplementedError(reason) from error
            raise

    def run_body(self, body: CodeType, variables: Scope, call: Call) -> None:
        try:
            with self._host.active():
                self._side_effects.run(body, variables, call)
        except StrayAccess as fault:
            raise WrongResult(str(fault)) from None

    def _view_of(self, tensor: Any) -> View | None:
        if not isinstance(tensor, self.torch.Tensor) or tensor.layout != self.torch.strided:
            return None
        size = tensor.element_size()
        strides = tuple(stride * size for stride in tensor.stride())
        return strided_view(tensor, tensor.data_ptr(), strides, size)

    def _blank_tensors(self, call: Call) -> dict[str, Any]:
        blanks = self.blank_inputs(call).items()
        return {name: self.to_library(x, call).to(self.device) for name, x in blanks}

    def _is_out_of_range(self, call: Call) -> bool:
        variables = {**self.scope, **self.model.arguments(call), **self._blank_tensors(call)}
        try:
            eval(expression(call).replace("$", ""), variables)
        except RuntimeError:
            return True
        return False

    def _why_no_gradient(self, call: Call, error: Exception) -> str | None:
        """None unless the function works, but outside autograd: that is no fault."""
        if NO_BACKWARD.search(str(error)):
            return "it uses an operator that has no derivative"
        forward = call.forward()
        tensors = self._blank_tensors(forward)
        super().execute(forward, tensors)
        tensors[call.op.variable].requires_grad_()
        try:
            y = Adapter.execute(self, forward, tensors)["y"]
        except Exception as refusal:
            return f"it raises {type(refusal).__name__} if its input requires a gradient"
        return None if y.requires_grad else "its result is detached from autograd"
