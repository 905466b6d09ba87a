"""Python's own locks, through its C interface, so that compiled code can take them while other threads run."""

from __future__ import annotations

import ctypes
import weakref

from numba import types

from .decorators import inline

_allocate = ctypes.PYFUNCTYPE(ctypes.c_ssize_t)(("PyThread_allocate_lock", ctypes.pythonapi))
_free = ctypes.PYFUNCTYPE(None, ctypes.c_ssize_t)(("PyThread_free_lock", ctypes.pythonapi))
_acquire = types.ExternalFunction("PyThread_acquire_lock", types.intc(types.intp, types.intc))
release = types.ExternalFunction("PyThread_release_lock", types.void(types.intp))
_WAIT = 1


def new_lock(owner: object) -> int:
    """Its address. It is freed with its owner."""
    lock = _allocate()
    weakref.finalize(owner, _free, lock).atexit = False
    return lock


@inline
def acquire(lock: int) -> None:
    _acquire(lock, _WAIT)
