"""Where prepared data is kept between runs, and the one way to compute it on all cores."""

from __future__ import annotations

import hashlib
import json
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import datasets
import multiprocess
import torch
from tqdm.auto import tqdm

from ..messages import no_library_bars
from .cores import usable_cores

BATCH = 1000
_FORKS = sys.platform == "linux"
_FORMAT = 3
"""The version of the cache. Raise it whenever the same input would be cached differently."""
_chosen_folder: ContextVar[Path | None] = ContextVar("cache folder", default=None)


def cache_folder() -> Path:
    folder = _chosen_folder.get() or Path(datasets.config.HF_DATASETS_CACHE) / "hf_quasitree"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def cache_in(folder: Path) -> Iterator[None]:
    """Keeps the cache there, and not in that of `datasets`."""
    before = _chosen_folder.set(folder)
    try:
        yield
    finally:
        _chosen_folder.reset(before)


def cache_key(*parts: Any) -> str:
    return hashlib.sha256(json.dumps([metadata.version("hf_quasitree"), _FORMAT, parts]).encode()).hexdigest()[:32]


@contextmanager
def draft_file(suffix: str = "") -> Iterator[Path]:
    """A file to write and then rename, so that no run finds half of it. It is removed if it is still there."""
    draft = cache_folder() / f"draft-{uuid.uuid4().hex}{suffix}"
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def cached_map(
    dataset: datasets.Dataset, function: Callable[..., Any], key: str, description: str, *, workers: int | None
) -> datasets.Dataset:
    """Map batches and their row numbers, with `key` in place of the hash that `datasets` would guess."""
    if not workers:
        worth_starting = len(dataset) // (5 * BATCH)  # A worker repays its start only if it gets several batches.
        workers = min(worth_starting, _safe_workers()) if worth_starting > 1 else 1
    map_batches = partial(
        dataset.map,
        batched=True,
        batch_size=BATCH,
        with_indices=True,
        remove_columns=dataset.column_names,
        cache_file_name=str(cache_folder() / f"{key}.arrow"),
        new_fingerprint=key,
    )
    if workers > 1:
        if not _FORKS:  # `multiprocess` would fork on macOS too, which is unsafe there once torch has run.
            multiprocess.set_start_method("spawn", force=True)
        return map_batches(partial(_on_one_thread, function), num_proc=workers, desc=description)

    def counted(batch: Any, numbers: list[int]) -> Any:
        result = function(batch, numbers)
        progress.update(len(numbers))
        return result

    with no_library_bars(), tqdm(desc=description, total=len(dataset), delay=2, leave=False, disable=None) as progress:
        return map_batches(counted)


def _safe_workers() -> int:
    """The most workers that may be started.

    A worker that is not forked runs the main script again. Our commands allow for that, but a user's script may not.
    """
    are_forked = _FORKS and multiprocess.get_start_method() == "fork"
    is_our_command = "hf_quasitree.cli" in sys.modules
    return usable_cores() if are_forked or is_our_command else 1


def _on_one_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    torch.set_num_threads(1)
    return function(*arguments)
