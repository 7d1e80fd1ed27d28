"""Gives a solution's module the reference's parameters."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import torch

from kerndiff.trace.reference import state_of

Build = Callable[[], Any]
SEED = 1


class Place(NamedTuple):
    """Where the solution keeps one of the reference's tensors."""

    name: str
    transposed: bool


Places = dict[str, Place]


def seeded(build: Build, seed: int = SEED) -> Any:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return build()


def _by_value(name: str, wanted: Any, own: Any) -> Place | None:
    if wanted.numel() != own.numel():
        return None
    wanted, flat = wanted.to(own), own.flatten()
    if torch.equal(wanted.flatten(), flat):
        return Place(name, False)
    return (
        Place(name, True) if wanted.dim() == 2 and torch.equal(wanted.T.flatten(), flat) else None
    )


def find_places(reference: Any, solution: Any) -> Places:
    """Both were built from one seed. A tensor is known by its name; or else by the values that it
    starts with, which is all that KernelBench's own check relies on; or else by its order."""
    wanted, left = state_of(reference), state_of(solution)
    places: Places = {}

    def by_name(name: str, own: str) -> Place | None:
        if own != name or wanted[name].numel() != left[own].numel():
            return None
        is_turned = wanted[name].shape != left[own].shape == wanted[name].shape[::-1]
        return _by_value(own, wanted[name], left[own]) or Place(own, is_turned)

    def by_value(name: str, own: str) -> Place | None:
        is_alike = ("running" in name) == ("running" in own)
        return _by_value(own, wanted[name], left[own]) if is_alike else None

    def by_order(name: str, own: str) -> Place | None:
        is_alike = ("running" in name) == ("running" in own)
        fits = wanted[name].squeeze().shape == left[own].squeeze().shape
        return Place(own, False) if is_alike and fits else None

    for match in (by_name, by_value, by_order):
        for name in [name for name in wanted if name not in places]:
            if place := next(filter(None, (match(name, own) for own in left)), None):
                places[name] = place
                del left[place.name]
    return places


def _fill(state: Mapping[str, Any], places: Places, values: Mapping[str, Any]) -> None:
    with torch.no_grad():
        for name, value in values.items():
            place = places[name]
            if (own := state.get(place.name)) is not None and own.numel() == value.numel():
                own.copy_((value.T if place.transposed else value).reshape(own.shape))


def build_with(build: Build, kind: type, places: Places, values: Mapping[str, Any]) -> Any:
    """Each layer gets its values as it joins the module, in time for whatever the constructor
    goes on to make of them."""

    def on_layer(owner: Any, name: str, layer: Any) -> None:
        if isinstance(owner, kind):
            _fill({f"{name}.{own}": x for own, x in state_of(layer).items()}, places, values)

    def on_parameter(owner: Any, name: str, parameter: Any) -> None:
        if isinstance(owner, kind):
            _fill({name: parameter}, places, values)

    hooks = torch.nn.modules.module
    with contextlib.ExitStack() as stack:
        stack.callback(hooks.register_module_module_registration_hook(on_layer).remove)
        stack.callback(hooks.register_module_parameter_registration_hook(on_parameter).remove)
        module = build()
    _fill(state_of(module), places, values)
    return module


def tensors_held(module: Any) -> Iterator[tuple[str, Any]]:
    """All that it holds, as parameters or in any other attribute."""
    for path, layer in module.named_modules() if isinstance(module, torch.nn.Module) else ():
        for key, value in vars(layer).items():
            named = value.items() if isinstance(value, dict) else [(key, value)]
            for name, item in named:
                items = item if isinstance(item, list | tuple) else [item]
                tensors = [x for x in items if isinstance(x, torch.Tensor)]
                yield from ((f"{path}.{name}".lstrip("."), x) for x in tensors)


def check_settable(build: Build, kind: type, places: Places, state: Mapping[str, Any]) -> None:
    """Raises unless the reference's tensors decide all that the solution holds."""
    values = {name: x for name, x in state.items() if name in places}
    one, other = (seeded(lambda: build_with(build, kind, places, values), n) for n in (2, 3))
    for (name, a), (_, b) in zip(tensors_held(one), tensors_held(other), strict=False):
        if isinstance(a, torch.nn.Parameter) and not torch.equal(a, b):
            raise NotImplementedError(f"its parameter {name} stands for none of the reference's")
        if a.is_floating_point() and 0 < float((a - b).abs().sum()) < torch.inf and _is_drawn(a):
            raise NotImplementedError(f"it makes {name} from random numbers of its own")


def _is_drawn(tensor: Any) -> bool:
    """Unlike a scratch buffer, which holds whatever was there."""
    return bool(((tensor.abs() > 1e-12) & (tensor.abs() < 1e3)).all())
