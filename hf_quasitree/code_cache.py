"""Keeping compiled code between processes.

numba's own cache reads no folder that it cannot write, so a read-only install would compile at every start. It also
fails on a damaged file or a full disk, and numbers its files with no lock. This one has a file for each function,
signature and processor, under a name that follows from those.
"""

from __future__ import annotations

import hashlib
import pickle
import sys
import uuid
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

try:  # Outside a `try`, transformers would demand numba of everyone who loads a checkpoint.
    import numba
    from numba.core import caching, compiler, serialize
    from numba.core.runtime import rtsys
    from numba.misc.appdirs import AppDirs
except ImportError as error:
    raise ImportError("Compiled code needs numba: run `pip install numba`.") from error


def compiled_once(function: Callable[..., Any], version: int, **options: Any) -> Any:
    """`numba.njit`, with this cache. `version` is a checksum of all the source that the function's code depends on."""
    function.__qualname__ += f"_{version:x}"
    dispatcher = numba.njit(function, nogil=True, error_model="numpy", **options)
    dispatcher._cache = _CodeCache(function)
    return dispatcher


class _CodeCache(caching.NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = f"{function.__module__}.{function.__qualname__}"
        self.source = Path(function.__code__.co_filename)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The cached code, or None if no folder has it whole. numba then compiles it."""
        rtsys.initialize(context)  # `context.refresh()` would also import all that only compiling needs, SciPy too.
        for path in self._paths(signature, context.codegen()):
            with suppress(OSError, zlib.error):
                parts = pickle.loads(zlib.decompress(path.read_bytes()))
                return compiler.CompileResult._rebuild(context, *parts)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Write the code to the first folder that can be written, if there is one."""
        content = zlib.compress(serialize.dumps(compiled._reduce()))  # zlib's checksum shows any damage.
        for path in self._paths(signature, compiled.codegen):
            with suppress(OSError):
                _write_whole(path, content)
                return

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        """Where the code may lie: in NUMBA_CACHE_DIR if that is set, else beside the source or in the user's cache."""
        identity = [self.name, str(signature), codegen.magic_tuple(), numba.__version__, sys.version_info[:2]]
        name = f"{hashlib.sha256(repr(identity).encode()).hexdigest()[:32]}.nbc"
        if numba.config.CACHE_DIR:
            return [Path(numba.config.CACHE_DIR, "hf_quasitree", name)]
        users = AppDirs("numba", appauthor=False).user_cache_dir
        return [self.source.parent / "__pycache__" / name, Path(users, "hf_quasitree", name)]


def _write_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{uuid.uuid4().hex}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
