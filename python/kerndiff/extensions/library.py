"""A built extension, over the C interface of emulate/torch/python.cc.

A call copies each tensor's storage to the emulated device, and afterwards copies back what changed.
An operator that the C++ code calls meanwhile is run here, on tensors that view the device's memory.
"""

import ctypes
import enum
import functools
import json
from ctypes import POINTER, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from types import ModuleType
from typing import Any

import torch

MISSING = object()
Operator = ctypes.CFUNCTYPE(c_int, c_char_p, c_char_p)
SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "open": (c_char_p, [Operator]),
    "call": (c_char_p, [c_size_t]),
    "end_call": (None, []),
    "allocate": (c_void_p, [c_size_t]),
    "push": (None, [c_int, c_int64, c_double, c_char_p]),
    "push_tensor": (None, [c_void_p, c_char_p, c_int64, c_size_t, *[POINTER(c_int64)] * 2]),
}


class Kind(enum.IntEnum):
    """at::Value::Kind."""

    NONE = 1
    BOOLEAN = 2
    INTEGER = 3
    REAL = 4
    TEXT = 5
    TYPE = 6
    LIST = 8


def _type_name(dtype: torch.dtype) -> bytes:
    return str(dtype).removeprefix("torch.").encode()


def _view(address: int, size: int) -> torch.UntypedStorage:
    if not size:
        return torch.UntypedStorage(0)
    memory = (ctypes.c_char * size).from_address(address)
    return torch.frombuffer(memory, dtype=torch.uint8).untyped_storage()


class Library:
    def __init__(self, path: str) -> None:
        self._library = ctypes.CDLL(path)
        for name, (result, arguments) in SIGNATURES.items():
            function = getattr(self._library, f"kd_extension_{name}")
            function.restype, function.argtypes = result, arguments
        self._operator = Operator(self._run_operator)
        # These two last for one call. The first gives a storage's address on the device by its own,
        # and the second the caller's storage, if it is the caller's, by that address.
        self._addresses: dict[int, int] = {}
        self._originals: dict[int, torch.UntypedStorage] = {}
        self._kept: list[torch.UntypedStorage] = []

    def as_module(self, name: str) -> ModuleType:
        module = ModuleType(name)
        listed = self._read(self._library.kd_extension_open(self._operator), in_place=False)
        for number, (function, parameters) in reversed(list(enumerate(listed))):
            call = functools.partial(self._call, number, dict(parameters))
            setattr(module, function, call)
        return module

    def _call(self, number: int, parameters: dict[str, Any], /, *given: Any, **named: Any) -> Any:
        rest = [
            named.pop(name, default) for name, default in list(parameters.items())[len(given) :]
        ]
        if named or any(value is MISSING for value in rest):
            raise TypeError("incompatible function arguments")
        try:
            self._push([*given, *rest])
            self._originals = {self._addresses[each.data_ptr()]: each for each in self._kept}
            answer = self._library.kd_extension_call(number)
            for address, original in self._originals.items():
                size = original.nbytes()
                if ctypes.string_at(address, size) != ctypes.string_at(original.data_ptr(), size):
                    ctypes.memmove(original.data_ptr(), address, size)
            result, error = self._read(answer, in_place=False)
        finally:
            self._library.kd_extension_end_call()
            self._addresses, self._originals, self._kept = {}, {}, []
        if error is not None:
            raise (TypeError if "arguments" in error else RuntimeError)(error)
        return result

    def _run_operator(self, name: bytes, text: bytes) -> int:
        try:
            arguments = self._read(text, in_place=True)
            word = name.decode()
            if word.startswith("."):
                function = getattr(arguments.pop(0), word[1:])
            else:
                function = getattr(torch, word, None) or getattr(torch.nn.functional, word)
            self._push(function(*arguments))
        except Exception as error:  # it goes on as an exception of C++
            self._push(str(error))
            return 0
        return 1

    def _push(self, value: Any) -> None:
        push = self._library.kd_extension_push
        if isinstance(value, torch.Tensor):
            self._push_tensor(value)
        elif isinstance(value, (list, tuple)):
            for item in value:
                self._push(item)
            push(Kind.LIST, len(value), 0, b"")
        elif value is None:
            push(Kind.NONE, 0, 0, b"")
        elif isinstance(value, str):
            push(Kind.TEXT, 0, 0, value.encode())
        elif isinstance(value, torch.dtype):
            push(Kind.TYPE, 0, 0, _type_name(value))
        elif hasattr(value, "__index__"):
            push(Kind.BOOLEAN if isinstance(value, bool) else Kind.INTEGER, value, value, b"")
        else:
            push(Kind.REAL, 0, float(value), b"")

    def _push_tensor(self, tensor: torch.Tensor) -> None:
        storage = tensor.untyped_storage()
        if storage.data_ptr() not in self._addresses:
            address = self._library.kd_extension_allocate(storage.nbytes()) or 0
            if storage.nbytes() and not address:
                raise MemoryError("the emulated device is out of memory")
            ctypes.memmove(address, storage.data_ptr(), storage.nbytes())
            self._addresses[storage.data_ptr()] = address
            self._kept.append(storage)
        axes = c_int64 * tensor.dim()
        self._library.kd_extension_push_tensor(
            self._addresses[storage.data_ptr()],
            _type_name(tensor.dtype),
            tensor.storage_offset(),
            tensor.dim(),
            axes(*tensor.shape),
            axes(*tensor.stride()),
        )

    def _read(self, text: bytes, in_place: bool) -> Any:
        """Its tensors view the device's memory if `in_place`, and otherwise outlast the call."""

        def convert(tagged: dict[str, Any]) -> Any:
            ((tag, value),) = tagged.items()
            if tag != "tensor":
                readers: dict[str, Any] = {"real": float.fromhex, "tuple": tuple}
                readers |= {"type": lambda name: getattr(torch, name), "missing": lambda _: MISSING}
                return readers[tag](value)
            address, size, dtype, sizes, strides, offset = value
            storage = _view(address, size)
            if in_place:
                self._addresses[storage.data_ptr()] = address
            elif address in self._originals:
                storage = self._originals[address]
            else:
                storage = self._originals[address] = storage.clone()
            tensor: Any = torch.empty(0, dtype=getattr(torch, dtype), device="cpu")
            return tensor.set_(storage, offset, sizes, strides)

        return json.loads(text.decode(errors="replace"), object_hook=convert)
