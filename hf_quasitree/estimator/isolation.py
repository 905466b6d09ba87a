"""Training inside someone else's program, which must find its output, its disk and its random numbers as they were."""

from __future__ import annotations

import io
import random
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import torch

from ..data.cache import cache_in

_ONE_AT_A_TIME = threading.Lock()
"""All that is changed here belongs to the whole process, and so does the state of transformers' `Trainer`."""


@contextmanager
def isolated() -> Iterator[Path]:
    """Gives a temporary folder, which also takes the cache of encoded texts. Nothing is printed meanwhile."""
    with (
        _ONE_AT_A_TIME,
        tempfile.TemporaryDirectory(prefix="hf-quasitree-", ignore_cleanup_errors=True) as name,
        cache_in(Path(name, "cache")),
        _own_random_numbers(),
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
    ):
        yield Path(name)


@contextmanager
def _own_random_numbers() -> Iterator[None]:
    """A run seeds the global generators. A splitter that draws from them would then give the same split every time."""
    of_python = random.getstate()
    of_numpy = np.random.get_state()
    of_torch = torch.get_rng_state()
    try:
        yield
    finally:
        random.setstate(of_python)
        np.random.set_state(of_numpy)
        torch.set_rng_state(of_torch)
