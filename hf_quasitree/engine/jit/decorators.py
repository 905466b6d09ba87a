"""How the engine's functions are compiled and called."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast
from zlib import crc32

import numba
import numpy as np
import regex
from numba import types
from numba.core import compiler, event
from numba.core.registry import cpu_target
from numba.core.typing import templates
from numba.extending import intrinsic, lower_builtin

from ...code_cache import compiled_once
from .passes import KernelCompiler, PartCompiler

logger = logging.getLogger(__name__)

Function = TypeVar("Function", bound=Callable[..., Any])
_ENGINE = __name__.rsplit(".", 2)[0]
_PACKAGE = Path(__file__).parents[2]
_SOURCES = sorted([*_PACKAGE.glob("engine/**/*.py"), *_PACKAGE.glob("text/*.py")])
_VERSION = crc32(b"".join(map(Path.read_bytes, _SOURCES)) + regex.__version__.encode())
"""The compiled code depends on `regex` too, since it holds what that library says of each character."""


def kernel(function: Callable[..., Any]) -> Any:
    """For compiled code that Python calls. It lets other threads run, and is compiled once on each machine."""
    return compiled_once(function, _VERSION, no_cfunc_wrapper=True, pipeline_class=KernelCompiler)


def routine(function: Function) -> Function:
    """For a large part of a kernel. It may allocate arrays."""
    return _as_part(function, is_inline=False)


def inline(function: Function) -> Function:
    """For a small part of a kernel. It allocates nothing, and counts no references."""
    return _as_part(function, is_inline=True)


def constant(build: Callable[[], np.ndarray]) -> Callable[[], np.ndarray]:
    """For a table that is built while compiling and kept in the compiled code, so that it costs nothing at start-up."""

    def typed(_: Any) -> Any:
        table = build()
        kind = numba.typeof(table).copy(readonly=True)
        return kind(), lambda context, builder, *_: context.make_constant_array(builder, kind, table)

    return cast(Callable[[], np.ndarray], intrinsic(typed))


class _Part(NamedTuple):
    signature: Any
    description: Any
    library: Any


def _as_part(function: Function, *, is_inline: bool) -> Function:
    @cache
    def compiled(*kinds: Any) -> _Part:
        flags = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.no_rewrites = True
        flags.error_model = "numpy"
        flags.forceinline = is_inline
        flags.nrt = not is_inline
        contexts = cpu_target.typing_context, cpu_target.target_context
        part = compiler.compile_extra(*contexts, function, kinds, None, flags, {}, pipeline_class=PartCompiler)
        return _Part(part.signature, part.fndesc, part.library)

    class Typing(templates.AbstractTemplate):
        key = staticmethod(function)

        def generic(self, kinds: Any, _: Any) -> Any:
            """All whole numbers are passed as one type, so that a part is seldom compiled twice."""
            return compiled(*(types.int64 if isinstance(kind, types.Integer) else kind for kind in kinds)).signature

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        part = compiled(*signature.args)
        context.add_linking_libs([part.library])
        return context.call_internal(builder, part.description, signature, arguments)

    templates.infer_global(function, types.Function(Typing))
    return function


class _CompileNotice(event.Listener):
    """Says once why the first use takes long. numba does not call it for code that it finds in its cache."""

    was_given = False

    def on_start(self, happening: event.Event) -> None:
        if not self.was_given and happening.data["dispatcher"].py_func.__module__.startswith(_ENGINE):
            self.was_given = True
            logger.info("Compiling the engine for this machine, once. That takes about ten seconds.")

    def on_end(self, happening: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
