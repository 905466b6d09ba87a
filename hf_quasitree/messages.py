"""What a command shows: messages and progress on standard error, and results on standard output."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module

_INSTALL_WHOLE = (
    "Install the whole of hf_quasitree: run `pip install .` in a clone, or install its git URL without "
    "#subdirectory=slim."
)


@contextmanager
def shown_messages() -> Iterator[None]:
    """Show the package's log on standard error. Of several processes, all but the first show only errors."""
    logger = logging.getLogger("hf_quasitree")
    handler = logging.StreamHandler()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def explained_imports(additions: Mapping[str, str]) -> Iterator[None]:
    """Where the slim install lacks a library, says what to install: its entry in `additions`, or the whole package."""
    try:
        yield
    except ModuleNotFoundError as error:
        if not error.name:
            raise
        library = error.name.partition(".")[0]
        remedy = f"Run `pip install {additions[library]}`." if library in additions else _INSTALL_WHOLE
        raise ModuleNotFoundError(f"This needs {library}, which is not installed. {remedy}", name=error.name) from error


def say(text: str) -> None:
    """Print a result. If nobody reads standard output any more, the work still goes on."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        discard_output()


def discard_output() -> None:
    """Send standard output nowhere. After a broken pipe, Python would otherwise fail again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def no_bars_from(name: str) -> Iterator[None]:
    """Hide the progress bars of transformers or datasets, which draw one for every file that they load or save."""
    library = import_module(name).logging
    was_shown = library.is_progress_bar_enabled()
    library.disable_progress_bar()
    try:
        yield
    finally:
        if was_shown:
            library.enable_progress_bar()


@contextmanager
def no_library_bars() -> Iterator[None]:
    """Hide both libraries' progress bars, and transformers' warning that quickly saved checkpoints share a time."""
    saving = logging.getLogger("transformers.trainer_utils")

    def is_not_about_file_times(record: logging.LogRecord) -> bool:  # A new one each time, since these blocks nest.
        return "mtime" not in record.getMessage()

    saving.addFilter(is_not_about_file_times)
    try:
        with no_bars_from("datasets"), no_bars_from("transformers"):
            yield
    finally:
        saving.removeFilter(is_not_about_file_times)
