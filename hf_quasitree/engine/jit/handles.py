"""Passing a kernel dozens of arrays in one step. To pass them one by one takes longer than reading a text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
from numba.core.typing import signature
from numba.extending import NativeValue, intrinsic, models, register_model, unbox


class Handle:
    """A kernel calls `contents_of` for its `contents`, which are arrays and whole numbers in nested tuples.

    They are laid out once, as numba would pass them. The handle keeps them alive, so no references are counted.
    """

    def __init__(self, contents: tuple[Any, ...]) -> None:
        self.contents = contents
        self._fields = np.array(list(_fields_of(contents)), np.int64)
        self._address = self._fields.ctypes.data
        self._numba_type_ = _HandleType(_type_of(contents))

    def __reduce__(self) -> tuple[Any, ...]:
        return Handle, (self.contents,)


def _fields_of(value: Any) -> Iterator[int]:
    if isinstance(value, tuple):
        for part in value:
            yield from _fields_of(part)
    elif isinstance(value, np.ndarray):
        owner = parent = 0
        yield from (owner, parent, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides)
    elif type(value) is int:
        yield value
    else:
        raise TypeError(f"A handle cannot hold a {type(value).__name__}.")


def _type_of(value: Any) -> Any:
    if isinstance(value, tuple):
        return numba.types.BaseTuple.from_types(list(map(_type_of, value)), type(value))
    kind = numba.typeof(value)
    if isinstance(value, np.ndarray):
        return _HeldArray(kind.dtype, kind.ndim, kind.layout, name=f"held {kind}")
    return kind


class _HeldArray(numba.types.Array):
    pass


@register_model(_HeldArray)
class _HeldArrayModel(models.ArrayModel):
    def traverse(self, builder: Any) -> list[Any]:
        """Its members that have references to count."""
        return []


class _HandleType(numba.types.Type):
    def __init__(self, contents: Any) -> None:
        self.contents = contents
        super().__init__(f"Handle({contents})")


register_model(_HandleType)(models.OpaqueModel)


@unbox(_HandleType)
def _unbox(kind: _HandleType, handle: Any, call: Any) -> NativeValue:
    number = call.pyapi.object_getattr_string(handle, "_address")
    address = call.pyapi.long_as_voidptr(number)
    call.pyapi.decref(number)
    return NativeValue(address)


@intrinsic
def contents_of(_: Any, handle: _HandleType) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(builder.bitcast(arguments[0], context.get_value_type(handle.contents).as_pointer()))

    return signature(handle.contents, handle), generate
