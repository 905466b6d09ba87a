"""Answering a stream chunk by chunk: lines from a pipe as they come, and a large file on all cores."""

from __future__ import annotations

import multiprocessing
import signal
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path
from queue import Queue
from threading import Thread

import torch

from ..data.examples import Example, Text
from .answers import CHUNK
from .predictor import Prediction, Predictor, join_results

_FORKS = sys.platform == "linux"
_BYTES_A_WORKER = 250_000 if _FORKS else 5_000_000
"""What repays the start of a worker. One that is not forked must import torch first."""
_predictor: Predictor
"""A worker's own."""


def as_they_come(examples: Iterable[Example]) -> Iterator[list[Example]]:
    """Chunks of whatever has arrived, so that a slow pipe is answered line by line and a fast one in batches."""
    arrived: Queue[Example | Exception | None] = Queue(CHUNK)

    def read() -> None:
        try:
            for example in examples:
                arrived.put(example)
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    Thread(target=read, daemon=True).start()
    chunk: list[Example] = []
    while isinstance(found := arrived.get(), Example):
        chunk.append(found)
        if arrived.empty() or len(chunk) == CHUNK:
            yield chunk
            chunk = []
    yield chunk
    if found:
        raise found


def count_workers(predictor: Predictor, file: Path) -> int:
    """torch's number of threads is the number of cores, unless OMP_NUM_THREADS says otherwise."""
    if predictor.model.device.type != "cpu" or predictor.tokenizer.parser == "stanza":  # It takes a gigabyte or so.
        return 1
    return max(1, min(torch.get_num_threads(), file.stat().st_size // _BYTES_A_WORKER))


def answer(predictor: Predictor, chunks: Iterable[list[Example]], workers: int = 1) -> Iterator[list[Prediction]]:
    """In order, and with only a few chunks in memory."""
    if workers == 1:
        yield from (join_results(chunk, predictor.results(_usable(chunk))) for chunk in chunks)
        return
    context = multiprocessing.get_context("fork" if _FORKS else "spawn")
    with ProcessPoolExecutor(workers, context, _start_worker, (predictor,)) as pool:
        running: deque[tuple[list[Example], Future[list[list[float] | str]]]] = deque()
        for chunk in chunks:
            running.append((chunk, pool.submit(_results, _usable(chunk))))
            if len(running) == 2 * workers:
                oldest, results = running.popleft()
                yield join_results(oldest, results.result())
        yield from (join_results(chunk, results.result()) for chunk, results in running)


def _usable(chunk: list[Example]) -> list[Sequence[Text]]:
    return [example.texts for example in chunk if not example.problem]


def _start_worker(predictor: Predictor) -> None:
    global _predictor
    _predictor = predictor
    torch.set_num_threads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the main process to report.


def _results(rows: list[Sequence[Text]]) -> list[list[float] | str]:
    return _predictor.results(rows)
