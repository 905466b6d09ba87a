"""A quicker way through numba's compiler, for kernels that are made of many small parts.

numba would optimise each part and make machine code of it, and do both again at every level of its callers. Here a part
stays as LLVM's IR until its kernel links them all and is optimised once. That halves the time of the first use.
"""

from __future__ import annotations

import gc
from collections.abc import Callable
from typing import Any

from llvmlite import binding as llvm
from numba.core import codegen, compiler

_NEEDLESS_PASSES = {
    *("with_lifting", "inline_closure_likes", "inline_inlinables", "make_function_op_code_to_jit_function"),
    *("rewrite_semantic_constants", "dead_branch_prune", "find_literally", "literal_unroll", "inline_overloads"),
}
"""They are for features of Python that the engine's kernels do not use."""


class _Library(codegen.JITCodeLibrary):
    _linking_libraries: list[Any]

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _PartLibrary(_Library):
    def finalize(self) -> None:
        self._finalized = True


class _KernelLibrary(_Library):
    def finalize(self) -> None:
        """LLVM links only what is called already, so callers come before their parts."""
        self._linking_libraries = list(reversed(_parts_first(self._linking_libraries, {})))
        super().finalize()

    def _optimize_final_module(self) -> None:
        """No loop is unrolled, which would take long and gain nothing."""
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_unrolling = False
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(self._final_module, builder)


def _parts_first(libraries: list[Any], found: dict[Any, None]) -> dict[Any, None]:
    """Adds the libraries to `found`, each after all that it needs."""
    for library in libraries:
        if library not in found:
            _parts_first(library._linking_libraries, found)
            found[library] = None
    return found


def _with_room_for_frames(work: Callable[[Any], Any], argument: Any) -> Any:
    """Python keeps frames in small blocks, and frees one as soon as it is empty. A compiler crosses their edges some
    100,000 times. This frame claims to be so large that it gets a block with room for all that it calls.
    """
    return work(argument)


_with_room_for_frames.__code__ = _with_room_for_frames.__code__.replace(co_stacksize=70_000)


class PartCompiler(compiler.Compiler):
    library_class: type[_Library] = _PartLibrary

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [step for step in pipeline.passes if step[0].name() not in _NEEDLESS_PASSES]
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class KernelCompiler(PartCompiler):
    library_class = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        """Garbage is collected less often meanwhile, since each time the whole growing heap may be searched."""
        thresholds = gc.get_threshold()
        gc.set_threshold(100_000, 100)
        try:
            return _with_room_for_frames(super().compile_extra, function)
        finally:
            gc.set_threshold(*thresholds)
