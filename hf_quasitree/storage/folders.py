"""Writing a checkpoint's folder, so that no failure loses the earlier model and nobody else's file is touched."""

from __future__ import annotations

import ctypes
import errno
import os
import re
import shutil
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..flat_code import flat_sources
from .markers import CONFIG, FINISHED, MANIFEST, MARKERS, markers_in, whole_copy

RESULTS = "all_results.json"

_CODE = Path(__file__).parent.parent / "models"
_ENTRY_POINTS = ("modeling_quasitree.py", "modeling_mcsm.py", "tokenization_quasitree.py", "processing_quasitree.py")
_TOKENIZER_FILES = {"tokenizer.json", "tokenizer_config.json", "processor_config.json", "parser.safetensors"}
_MODEL_FILES = {CONFIG, "model.safetensors", "modules.json", "sentence_bert_config.json", "training_args.bin", RESULTS}
PREPARED_FILES = {MANIFEST, "vectors.npy", "train", "validation", "test"}
_UNFINISHED = ".hf-quasitree-saving"
_LOCK = ".hf-quasitree-lock"
_AT_FDCWD = -100
_RENAME_EXCHANGE = 2  # macOS calls the same flag RENAME_SWAP.
# torch and the Rust libraries report a failed write in exceptions of their own.
_FAILED_WRITE = re.compile(r"inline_container|iostream error|\(os error \d+\)")


def holds_model(folder: Path) -> bool:
    return _mentions(folder / CONFIG, r'"model_type":\s*"(quasitree|mcsm)"')


def files_to_write(*, prepared: bool) -> set[str]:
    """The names that a checkpoint, or prepared data, may take."""
    code = {name for entry in _ENTRY_POINTS for name in flat_sources(_CODE / entry)}
    contents = PREPARED_FILES if prepared else {*_MODEL_FILES, "README.md"}
    return code | _TOKENIZER_FILES | contents


def our_files(folder: Path) -> set[str]:
    """The names in `folder` that this package wrote, in this release or an earlier one."""
    from transformers.dynamic_module_utils import get_relative_import_files

    names: set[str] = set()
    if holds_model(folder):
        names |= _MODEL_FILES
    if (folder / MANIFEST).is_file():
        names |= PREPARED_FILES
    if _mentions(folder / "tokenizer_config.json", "QuasiTreeTokenizer"):
        names |= _TOKENIZER_FILES
    if holds_model(folder) and _mentions(folder / "README.md", r"(?m)^- hf_quasitree\s"):
        names.add("README.md")
    if not names:
        return names
    for entry in _ENTRY_POINTS:
        with suppress(FileNotFoundError):
            names |= {entry, *(Path(file).name for file in get_relative_import_files(folder / entry))}
    return {name for name in names if (folder / name).exists()}


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other processes and threads from writing the folder, and first finishes any save that was cut off."""
    is_new = not folder.exists()
    folder = folder.resolve()
    lock = FileLock(folder / _LOCK, timeout=0, is_singleton=True)
    try:
        lock.acquire()
    except Timeout:
        raise FileExistsError(
            f"Another run is writing to {folder}. Wait for it, or choose another --output_dir."
        ) from None
    try:
        if whole_copy(folder) != folder:
            _move_in(folder / FINISHED, folder, outdated=())
        yield
    finally:
        with suppress(OSError):
            if lock.lock_counter == 1:
                (folder / _LOCK).unlink()
        lock.release()
        with suppress(OSError):
            if is_new:
                folder.rmdir()  # This fails, as it should, if anything was saved.


@contextmanager
def swapped_in(folder: Path, *, outdated: Collection[str] = ()) -> Iterator[Path]:
    """An empty folder to write into. Its files then join `folder` all at once, and those named `outdated` leave it."""
    folder = folder.resolve()
    stage = folder / _UNFINISHED
    with explained_writes(folder), locked(folder):
        try:
            _remove(stage)
            stage.mkdir()
            yield stage
            for weights in stage.glob("*.safetensors"):  # safetensors ignores the umask.
                weights.chmod(stage.stat().st_mode & 0o666)
            _remove(folder / FINISHED)
            finished = stage.rename(folder / FINISHED)
            leaving = {*(path.name for path in finished.iterdir()), *outdated, FINISHED}
            was_exchanged = False
            if markers_in(folder):  # Only a folder that could be loaded before must stay loadable throughout.
                was_exchanged = _exchange(finished, folder, leaving)
            if not was_exchanged:
                _move_in(finished, folder, outdated)
        finally:
            shutil.rmtree(stage, ignore_errors=True)


@contextmanager
def explained_writes(folder: str | Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        if not is_full and not _FAILED_WRITE.search(str(error)):
            raise
        raise OSError(
            f"Could not write to {folder}: is the disk full? What was saved before is whole. Free some space, and "
            "try again. A run goes on with --resume_from_checkpoint latest."
        ) from error


def _move_in(finished: Path, folder: Path, outdated: Collection[str]) -> None:
    """Bring the files of `finished` into the folder one by one. `finished` stays whole until all are there.

    Nothing loads a folder without its marker, so the old marker is removed first and the new one arrives last.
    """
    new = sorted(path.name for path in finished.iterdir())
    for name in sorted({*new, *outdated}, key=lambda name: name not in MARKERS):
        _remove(folder / name)
    for name in sorted(new, key=lambda name: name in MARKERS):
        _link(finished / name, folder / name)
    _remove(finished)


def _exchange(stage: Path, folder: Path, leaving: Collection[str]) -> bool:
    """Build the folder's next state beside it, from hard links, and swap the two in one system call.

    Returns False where that cannot be done. `_move_in` is second best: if it is cut off, the folder has no marker, and
    the whole copy is found only by `whole_copy`, not by `from_pretrained` or a pipeline.
    """
    if sys.platform not in ("linux", "darwin") or Path.cwd().is_relative_to(folder):
        return False
    twin = folder.with_name(f".{folder.name}{FINISHED}")
    system = ctypes.CDLL(None)
    try:
        _remove(twin)
        twin.mkdir()
        shutil.copymode(folder, twin)
        staying = [path for path in folder.iterdir() if path.name not in leaving]
        for path in [*stage.iterdir(), *staying]:
            _link(path, twin / path.name)
        if sys.platform == "darwin":
            return system.renamex_np(bytes(twin), bytes(folder), _RENAME_EXCHANGE) == 0
        return system.renameat2(_AT_FDCWD, bytes(twin), _AT_FDCWD, bytes(folder), _RENAME_EXCHANGE) == 0
    except (OSError, AttributeError):  # The folder is a mount point, its parent is read-only, or the C library is old.
        return False
    finally:
        shutil.rmtree(twin, ignore_errors=True)


def _link(source: str | Path, target: str | Path) -> None:
    if Path(source).is_symlink():
        Path(target).symlink_to(Path(source).readlink())
    elif Path(source).is_dir():
        shutil.copytree(source, target, symlinks=True, copy_function=_link)
    else:
        try:
            os.link(source, target)
        except OSError as error:
            if error.errno == errno.EXDEV:
                raise
            shutil.copy2(source, target)  # The file system has no hard links.


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _mentions(file: Path, pattern: str) -> bool:
    return file.is_file() and bool(re.search(pattern.encode(), file.read_bytes()))
