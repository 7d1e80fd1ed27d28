"""`--like` for any PyTorch code: the reference is traced, and the kernel is held to its formula."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import torch

from kerndiff import autotuning
from kerndiff.adapter import Array, BrokenProcess, Program, WrongResult
from kerndiff.adapters.side_effects import SideEffects, View, strided_view
from kerndiff.adapters.torch import TorchTensors, all_cells
from kerndiff.adapters.user import UserCode
from kerndiff.call import Call, Status
from kerndiff.operators import declare_traced
from kerndiff.options import Unavailable
from kerndiff.patches import Patches
from kerndiff.script import Finding
from kerndiff.trace import state
from kerndiff.trace.formula import MOST_TENSORS, trace
from kerndiff.trace.lengths import Untraceable
from kerndiff.trace.problem import Problem
from kerndiff.trace.reference import Reference, flatten, state_of
from kerndiff.trace.script import write_script
from kerndiff.without_gpu import Host, StrayAccess

PROFILE = "nan=propagate nan_index=first ties=first tie_gradient=any empty_row=any align=16"
ALIASED = "input-modified: its result shares memory with its input"
STATISTICS = "limit: it was checked in training mode, and its running statistics were not"
CONFIG = "config"
KEPT_PLACES = 256
UNWRITTEN = ("empty", "empty_like", "empty_strided")


class WrongShape(WrongResult):
    """Its text starts with the kind of finding, as the command reads it."""

    def __str__(self) -> str:
        return f"shape: {super().__str__()}"


class Prepared(NamedTuple):
    """One call, ready to be made."""

    function: Any
    args: list[Any]
    kwargs: dict[str, Any]
    sources: dict[str, Any]
    """The tensors that gradients are taken for, by their names in the formula."""
    places: state.Places


class TracedLike(TorchTensors):
    takes_formulas = True

    def __init__(
        self, code: UserCode, kernel: Any, reference: Reference, host: Host, settings: "Settings"
    ) -> None:
        """For a problem, `kernel` is the solution's class."""
        super().__init__(settings.device)
        self.name, self.code, self.kernel = code.name, code, kernel
        self.reference, self.host = reference, host
        configs = autotuning.most_configs()
        attributes = [f"{CONFIG} = {' | '.join(map(str, range(configs)))}"] * (configs > 1)
        try:
            self.traced = traced = trace(reference, settings.where, attributes)
        except Untraceable as error:
            raise Unavailable(f"{reference.label} cannot be traced: {error}") from None
        self.formula = traced.text
        self._inputs = [*traced.arguments, *traced.state]
        names = [[x.name for x in each] for each in (self._inputs, traced.outputs)]
        numbers = [
            [x.name for x in each if not x.is_index] for each in (self._inputs, traced.outputs)
        ]
        self._declare = functools.partial(declare_traced, traced.name, *names, *numbers)
        fits = sum(map(len, names + numbers)) <= MOST_TENSORS
        has_gradient = all(numbers) and any(x.dtype.is_floating_point for x in traced.outputs)
        gradient = f"{traced.name}_grad?" * (settings.backward and fits and has_gradient)
        self.offers = f"{traced.name} {gradient} {' '.join(settings.dtypes) or traced.dtype} views"
        self.profile = f"{PROFILE} {code.text('PROFILE')}"
        self.version = code.text("VERSION") or ", ".join(filter(None, [self.version, host.remark]))
        self._side_effects = SideEffects(self._view_of)
        self._places = functools.lru_cache(KEPT_PLACES)(self._find_places)
        self._no_gradient, self._has_gradient, self._keeps_state = "", False, False
        self._junk = 0
        self._unwritten = self._junk_in_empty_tensors()

    def start(self) -> None:
        super().start()
        self._declare()

    def program(self, call: Call) -> Program:
        raise NotImplementedError("a traced reference is not run as a text")

    def _view_of(self, tensor: Any) -> View | None:
        if not isinstance(tensor, torch.Tensor) or tensor.layout != torch.strided:
            return None
        size = tensor.element_size()
        return strided_view(
            tensor, tensor.data_ptr(), tuple(s * size for s in tensor.stride()), size
        )

    def _junk_in_empty_tensors(self) -> Patches:
        """They get what a C kernel's outputs would hold, so that a part left unwritten shows."""

        def with_junk(make: Callable[..., Any]) -> Callable[..., Any]:
            def made(*args: Any, **kwargs: Any) -> Any:
                tensor = make(*args, **kwargs)
                if not torch.compiler.is_compiling() and type(tensor) is torch.Tensor:
                    with contextlib.suppress(RuntimeError):  # as for a sparse one
                        tensor.untyped_storage().fill_(self._junk)
                return tensor

            return made

        patches = Patches()
        if "compile" not in self.host.words:  # its compiler knows these functions by identity
            for owner, name in (
                *((torch, name) for name in UNWRITTEN),
                (torch.Tensor, "new_empty"),
            ):
                patches.wrap(owner, name, with_junk)
        return patches

    def _tensor(self, array: Array) -> Any:
        tensor = torch.from_numpy(array)
        return tensor.view(torch.bfloat16) if array.dtype == "uint16" else tensor

    def _build_kernel(self, sizes: Mapping[str, int]) -> Any:
        problem = self.reference
        if not isinstance(problem, Problem):
            return self.kernel
        return problem.finish(self.kernel(*problem.constructor_arguments(sizes)))

    def _find_places(self, sizes: tuple[tuple[str, int], ...]) -> tuple[state.Places, bool]:
        """Also whether the reference is in training mode."""
        build = functools.partial(self._build_kernel, dict(sizes))
        reference = state.seeded(lambda: self.reference.build(dict(sizes)))
        places = state.find_places(reference, state.seeded(build))
        for operand in self.traced.state:
            if operand.source not in places:
                raise NotImplementedError(
                    f"it has no parameter for the reference's {operand.source}"
                )
        if self.reference.is_problem:
            state.check_settable(build, self.kernel, places, state_of(reference))
        return places, getattr(reference, "training", True)

    def prepare(self, call: Call, tensors: Mapping[str, Any], of_kernel: bool) -> Prepared:
        traced, is_gradient = self.traced, call.op.is_gradient
        sizes = traced.reference_sizes(dict(call.variables))
        sources: dict[str, Any] = {}
        operands = iter(traced.arguments)

        def make(name: str, shape: Sequence[int], dtype: Any, bounds: Sequence[int]) -> Any:
            operand = next(operands)
            tensor = tensors[operand.name]
            tensor = tensor if shape else tensor.reshape(())
            if bounds:
                return (tensor + operand.least if operand.least else tensor).to(dtype)
            tensor = tensor.clone() if name in traced.changed and not is_gradient else tensor
            sources[operand.name] = tensor = tensor.detach().requires_grad_(is_gradient)
            return tensor.clone() if name in traced.changed and is_gradient else tensor

        args, kwargs = self.reference.arguments(sizes, make)
        values = {operand.source: tensors[operand.name] for operand in traced.state}
        places = {name: state.Place(name, False) for name in values}
        build = functools.partial(self._build_kernel if of_kernel else self.reference.build, sizes)
        training = None
        if of_kernel and (values or self.reference.is_problem):
            places, training = self._places(tuple(sizes.items()))
        kind = self.kernel if of_kernel and inspect.isclass(self.kernel) else type(None)
        function = state.build_with(build, kind, places, values) if values else build()
        if isinstance(function, torch.nn.Module):
            function = function if self.device == "cpu" else function.to(self.device)
            function = (
                function if training in (None, function.training) else function.train(training)
            )
        own = state_of(function) if is_gradient else {}
        sources.update((x.name, own[places[x.source].name]) for x in traced.state if own)
        return Prepared(function, args, kwargs, sources, places)

    def _call_kernel(self, prepared: Prepared) -> list[Any]:
        """A module that keeps something from a call is called twice, first on other values."""
        function, args, kwargs = prepared[:3]
        held = len([*state.tensors_held(function)])
        with self._unwritten:
            outputs = flatten(function(*args, **kwargs))
            if self.reference.is_problem and len([*state.tensors_held(function)]) > held:
                self._keeps_state = True
        return outputs

    def _warm_up(self, prepared: Prepared) -> None:
        """In the same memory, which a cache may go by."""
        given = flatten([prepared.args, prepared.kwargs])
        floats = [x.data for x in given if isinstance(x, torch.Tensor) and x.is_floating_point()]
        kept = [(cells, cells.clone()) for cells in map(all_cells, floats)]
        with torch.no_grad():
            try:
                for cells, values in kept:
                    cells.copy_(1 - values)
                prepared.function(*prepared.args, **prepared.kwargs)
            finally:
                for cells, values in kept:
                    cells.copy_(values)

    def _forward(
        self, call: Call, tensors: Mapping[str, Any], of_kernel: bool
    ) -> tuple[Prepared, list[Any]]:
        prepared = self.prepare(call, tensors, of_kernel)
        if not of_kernel:
            return prepared, flatten(self.reference.call(*prepared[:3]))
        if self._keeps_state:
            self._warm_up(prepared)
        given = {str(n): x for n, x in enumerate(flatten([prepared.args, prepared.kwargs]))}
        views = {name: view for name, x in given.items() if (view := self._view_of(x))}
        kept_before = self._keeps_state
        outputs = self._call_kernel(prepared)
        if self._keeps_state and not kept_before:
            return self._forward(call, tensors, of_kernel)
        results = [view for output in outputs if (view := self._view_of(output))]
        if not self.traced.changed:
            self._side_effects.check(views, results, call)
        may_share = self.traced.returns_input or self.traced.changed
        if not may_share and any(a.overlaps(b) for a in results for b in views.values()):
            raise WrongResult(ALIASED)
        return prepared, outputs

    def _check_outputs(self, call: Call, outputs: Sequence[Any]) -> None:
        wanted = self.traced.outputs
        if len(outputs) != len(wanted):
            raise WrongShape(f"it returns {len(outputs)} values, not {len(wanted)}")
        for operand, output in zip(wanted, outputs, strict=True):
            if not isinstance(output, torch.Tensor):
                raise WrongShape(f"{operand.name} is a {type(output).__name__}, not a tensor")
            name = f"d{operand.name}" if call.op.is_gradient else operand.name
            if call.op.is_gradient and not operand.dtype.is_floating_point:
                continue
            lengths = iter(call.shape_of(name))
            shape = tuple(1 if one else next(lengths) for one in operand.ones)
            if tuple(output.shape) != shape:
                raise WrongShape(f"{operand.name} has the shape {tuple(output.shape)}, not {shape}")
            kind = (
                getattr(torch, call.dtype_of(name))
                if operand.dtype.is_floating_point
                else operand.dtype
            )
            if output.dtype != kind:
                hint = "; if it is written for that type, give --dtypes"
                raise WrongShape(f"{operand.name} has the type {output.dtype}, not {kind}{hint}")

    def _lack_gradient(self, reason: str) -> NoReturn:
        """Unless it has given one, it is not asked again."""
        self._no_gradient = "" if self._has_gradient else reason
        raise NotImplementedError(reason)

    def _backward(
        self,
        prepared: Prepared,
        outputs: Sequence[Any],
        tensors: Mapping[str, Any],
        of_kernel: bool,
    ) -> dict[str, Any]:
        pairs = [
            (y, tensors[f"d{operand.name}"].reshape(y.shape))
            for operand, y in zip(self.traced.outputs, outputs, strict=True)
            if y.requires_grad
        ]
        if of_kernel and (reason := self.host.why_no_gradient([y for y, _ in pairs])):
            self._lack_gradient(reason)
        wanted = {name: x for name, x in prepared.sources.items() if x.requires_grad}
        with self._unwritten:
            found = torch.autograd.grad(
                [y for y, _ in pairs],
                [*wanted.values()],
                [dy for _, dy in pairs],
                allow_unused=True,
            )
        gradients = dict(zip(wanted, found, strict=True))
        lost = [name for name in gradients if gradients[name] is None and of_kernel]
        if lost and (self.reference.is_problem or len(lost) == len(gradients)):
            self._lack_gradient(f"it gives no gradient for {lost[0]}")
        self._has_gradient |= of_kernel
        for operand in self.traced.state:
            gradient = gradients.get(operand.name)
            if gradient is not None and prepared.places[operand.source].transposed:
                gradients[operand.name] = gradient.reshape(tensors[operand.name].shape[::-1]).T
        return {f"d{name}": gradient for name, gradient in gradients.items()}

    def _compute(self, call: Call, arrays: Mapping[str, Array], of_kernel: bool) -> None:
        on_host = {name: self._tensor(array) for name, array in arrays.items()}
        inputs = {name: on_host[name] for name in call.inputs}
        tensors = inputs if self.device == "cpu" else self.to_device(inputs)
        try:
            with self.host.active(), torch.set_grad_enabled(call.op.is_gradient):
                prepared, outputs = self._forward(call, tensors, of_kernel)
                self._check_outputs(call, outputs)
                results = dict(zip((x.name for x in self.traced.outputs), outputs, strict=True))
                if call.op.is_gradient:
                    results = self._backward(prepared, outputs, tensors, of_kernel)
        finally:
            if self.device != "cpu":
                self._fetch(inputs, tensors)
        # A kernel need not give a gradient for each input, as for the tables of a rotation.
        lacking = [name for name in call.outputs if results.get(name) is None]
        if lacking and of_kernel:
            self.fill_as_reference(call, arrays)
            self.remark = f"limit: it gives no {', '.join(lacking)}, so that was not checked"
        for name in call.outputs:
            if name not in lacking:
                on_host[name].copy_(results[name].detach().reshape(arrays[name].shape))
            elif not of_kernel:
                on_host[name].zero_()

    def fill(self, call: Call, arrays: Mapping[str, Array]) -> None:
        if call.op.is_gradient and self._no_gradient:
            raise NotImplementedError(self._no_gradient)
        output = arrays[call.outputs[0]]
        self._junk = output[(slice(1),) * output.ndim].tobytes()[0]
        self.remark = STATISTICS * self.traced.updates_statistics
        try:
            with autotuning.choosing(int(dict(call.variables).get(CONFIG, 0))) as chosen:
                try:
                    self._compute(call, arrays, of_kernel=True)
                finally:
                    self.remark = f"with {'; '.join(chosen)}" if chosen else self.remark
        except (WrongResult, StrayAccess) as fault:
            self.fill_as_reference(call, arrays)  # it may refuse the call, or have that shape too
            raise WrongResult(", ".join(filter(None, [str(fault), self.remark]))) from None

    def fill_as_reference(self, call: Call, arrays: Mapping[str, Array]) -> None:
        try:
            self._compute(call, arrays, of_kernel=False)
        except Exception as error:
            raise NotImplementedError(f"the reference does not take this call: {error}") from error

    def judge_error(self, error: BaseException, call: Call) -> Status:
        """To raise is to decline a call."""
        is_fault = isinstance(error, WrongResult | BrokenProcess)
        return Status.FAILED if is_fault else Status.UNSUPPORTED

    def describe_refusal(self, error: BaseException) -> str:
        is_plain = isinstance(error, NotImplementedError) and str(error)
        return str(error) if is_plain else f"{type(error).__name__}: {error}".removesuffix(": ")

    def write_script(
        self, call: Call, inputs: Mapping[str, Array], finding: Finding, earlier: str
    ) -> str:
        tensors = {name: self._tensor(array) for name, array in inputs.items()}
        with self.host.active():
            return write_script(self, call, tensors, finding, earlier)


class Settings(NamedTuple):
    device: str = "cpu"
    shapes: str = ""
    where: str = ""
    dtypes: Sequence[str] = ()
    backward: bool = True
    example: object = None
