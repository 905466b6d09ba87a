"""What a command shows: messages and progress on standard error, and results on standard output."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def shown_messages() -> Iterator[None]:
    """On standard error. Of several processes, only the first speaks."""
    logger, handler = logging.getLogger("hf_quasitree"), logging.StreamHandler()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def say(text: str) -> None:
    """Print a result. If nobody reads standard output any more, the work still goes on."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        discard_output()


def discard_output() -> None:
    """For a broken pipe, on which Python would fail again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def no_library_bars() -> Iterator[None]:
    """transformers and datasets draw a bar for every file that they save, and the first warns of quick saves."""
    import datasets
    import transformers

    shown = [each for each in (datasets.logging, transformers.logging) if each.is_progress_bar_enabled()]
    for library in shown:
        library.disable_progress_bar()
    saving = logging.getLogger("transformers.trainer_utils")
    saving.addFilter(_is_not_about_file_times)
    try:
        yield
    finally:
        saving.removeFilter(_is_not_about_file_times)
        for library in shown:
            library.enable_progress_bar()


def _is_not_about_file_times(record: logging.LogRecord) -> bool:
    return "mtime" not in record.getMessage()
