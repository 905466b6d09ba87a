"""How the engine's functions are compiled and called."""

from __future__ import annotations

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any
from zlib import crc32

import numba
from numba.core import event
from numba.experimental import structref
from numba.extending import register_jitable

from ..code_cache import compiled_once

logger = logging.getLogger(__name__)

_PACKAGE = Path(__file__).parent.parent
_SOURCES = sorted([*_PACKAGE.glob("engine/*.py"), *_PACKAGE.glob("text/*.py")])
_VERSION = crc32(b"".join(map(Path.read_bytes, _SOURCES)))

inline = register_jitable(forceinline=True, error_model="numpy", _nrt=False)
"""For a small part of a kernel. It allocates nothing."""


def kernel(function: Callable[..., Any]) -> Any:
    """For compiled code that Python may call. It lets other threads run, and is compiled once on each machine."""
    return compiled_once(function, _VERSION)


class _CompileNotice(event.Listener):
    """Says once why the first use takes long. numba does not call it for code that it finds in its cache."""

    was_given = False

    def on_start(self, happening: event.Event) -> None:
        if not self.was_given and happening.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.was_given = True
            logger.info("Compiling the engine for this machine, once. That takes up to half a minute.")

    def on_end(self, happening: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())


@structref.register
class _HandleType(numba.types.StructRef):
    pass


class Handle(structref.StructRefProxy):
    """Passes its `contents` to a kernel in one step. Passing dozens of arrays takes longer than reading a text."""

    contents: Any


structref.define_proxy(Handle, _HandleType, ["contents"])


@kernel
def handle_for(contents: Any) -> Handle:
    return Handle(contents)
