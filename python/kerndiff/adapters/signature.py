"""Matches a user's function to the parameters of the PyTorch function that it is like."""

import inspect
import re
from collections.abc import Callable, Sequence
from inspect import Parameter
from typing import Any, Literal, NamedTuple

from kerndiff.options import BadOptions

Form = Literal["either", "number", "tuple"]
BY_POSITION = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


class Binding(NamedTuple):
    forms: dict[str, Form]
    """PyTorch's names for the parameters that the function takes, and what each is annotated as."""
    arguments: str
    """The arguments after the input, as a program's text."""
    stride_is_optional: bool
    """Whether the stride defaults to None, which pooling takes for the kernel's size."""
    takes_padding_words: bool
    """Whether the padding's annotation or default admits "same" and "valid"."""


def bind(function: Callable[..., Any], label: str, names: Sequence[str]) -> Binding:
    """`names` are PyTorch's parameters after the input. A class is given no input when built."""
    parameters = _parameters_after_input(function, label)
    forms: dict[str, Form] = {}
    texts: list[str] = []
    all_by_position = True
    spelled = {parameter.name for parameter in parameters}
    for place, parameter in enumerate(parameters):
        if parameter.kind is Parameter.VAR_KEYWORD:
            rest = [name for name in names if name not in forms]
            forms.update(dict.fromkeys(rest, "either"))
            texts += [f"{name}=${name}" for name in rest]
        elif parameter.kind is Parameter.VAR_POSITIONAL:
            if all_by_position and parameters[-1].kind is not Parameter.VAR_KEYWORD:
                rest = [name for name in names[place:] if name not in spelled]
                forms.update(dict.fromkeys(rest, "either"))
                texts += [f"${name}" for name in rest]
        elif name := _meaning(parameter, place, names, spelled):
            forms[name] = _form(parameter)
            by_position = all_by_position and parameter.kind in BY_POSITION
            keyword = "" if by_position and _needs_position(parameters) else f"{parameter.name}="
            texts.append(f"{keyword}${name}")
        elif parameter.name == "divisor_override" and parameter.default is Parameter.empty:
            texts.append("divisor_override=None")
        elif parameter.default is Parameter.empty:
            raise BadOptions(f"{label}: PyTorch has no parameter for '{parameter.name}'")
        else:
            all_by_position = False
    optional = any(p.name == "stride" and p.default is None for p in parameters)
    words = any(
        p.name == "padding"
        and (isinstance(p.default, str) or re.search(r"\bstr\b", _annotation(p)))
        for p in parameters
    )
    return Binding(forms, ", ".join(texts), optional, words)


def _parameters_after_input(function: Callable[..., Any], label: str) -> list[Parameter]:
    is_class = inspect.isclass(function)
    try:
        signature = inspect.signature(
            function if is_class else getattr(function, "forward", function)
        )
    except (TypeError, ValueError):  # as for an extension's, which is then given everything
        return [Parameter("arguments", Parameter.VAR_POSITIONAL)]
    parameters = list(signature.parameters.values())
    if is_class or (parameters and parameters[0].kind is Parameter.VAR_POSITIONAL):
        return parameters
    if not parameters or parameters[0].kind not in BY_POSITION:
        raise BadOptions(f"{label} must take the input tensor first")
    return parameters[1:]


def _needs_position(parameters: Sequence[Parameter]) -> bool:
    kinds = (Parameter.POSITIONAL_ONLY, Parameter.VAR_POSITIONAL)
    return any(parameter.kind in kinds for parameter in parameters)


def _meaning(parameter: Parameter, place: int, names: Sequence[str], spelled: set[str]) -> str:
    """Its own name if that is PyTorch's. Otherwise the name that PyTorch has in its place, unless
    it is an optional parameter with an unrelated name, such as a block size."""
    if parameter.name in names:
        return parameter.name
    word = parameter.name.lower()
    longer = [name for name in names if name.startswith(word) or word == f"{name}s"]
    in_place = names[place : place + 1] if parameter.kind in BY_POSITION else ()
    candidates = [name for name in in_place if name in longer]
    if len(word) > 2:
        candidates += longer
    if parameter.default is Parameter.empty:
        candidates += in_place
    return next((name for name in candidates if name not in spelled), "")


def _annotation(parameter: Parameter) -> str:
    annotation = parameter.annotation
    return annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)


def _form(parameter: Parameter) -> Form:
    text = _annotation(parameter)
    text = re.sub(r"typing\.|collections\.abc\.|\s|\|None|None\|", "", text.replace(" ", ""))
    text = re.sub(r"^Optional\[(.*)\]$", r"\1", text)
    if text == "int":
        return "number"
    return "tuple" if re.fullmatch(r"(?i)(tuple|list|sequence)(\[[^]]*\])?", text) else "either"
