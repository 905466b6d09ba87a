"""Answering a stream chunk by chunk: lines from a pipe as they come, and a large file on all cores."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from dataclasses import dataclass
from itertools import chain
from queue import Queue
from threading import Thread
from typing import Any, NamedTuple

from ..data.cores import usable_cores
from ..data.examples import Example, Text, around_errors
from ..tasks.heads import Outputs
from ..tasks.task import Answer
from .text_model import CHUNK, TextModel, plain_text

_FORKS = sys.platform == "linux"
_BYTES_A_WORKER = 250_000 if _FORKS else 5_000_000
"""What repays the start of a worker. One that is not forked must import torch first."""
_CHARACTERS_A_CHUNK = 500_000
_question: Question
"""A worker's own."""


class Prediction(NamedTuple):
    example: Example
    answer: Any
    """None if the example has a problem. It is passed through, so that results line up with the input."""


@dataclass(frozen=True)
class Question:
    """What is asked of a model for every row."""

    model: TextModel
    min_score: float | None = None
    all_scores: bool = False

    def ask(self, rows: Sequence[Sequence[Text | bytes]]) -> list[Any]:
        """For each row of texts its answer or, as a string, what is wrong with it. Bytes are read as UTF-8."""
        if not rows:
            return []
        model = self.model._for_this_process()

        def encode(some: Sequence[Sequence[Text | bytes]]) -> Any:
            sides = range(1 + model.pairs)
            return model._encode([[plain_text(index, row[side]) for index, row in enumerate(some)] for side in sides])

        encoded, problems = around_errors(encode, rows)
        answers = iter(self._answers(encoded) if len(rows) > len(problems) else ())
        return [problems.get(number) or next(answers) for number in range(len(rows))]

    def _answers(self, encoded: Any) -> Sequence[Any]:
        if not self.all_scores:
            return self.model._answer(encoded, self.min_score)
        task = self.model.task
        outputs = self.model._compute(encoded)
        answers: list[Answer] = self.model.heads.answers(outputs, self.min_score)
        for answer, scores in zip(answers, task.probabilities(outputs.logits).tolist(), strict=True):
            answer["all_scores"] = dict(zip(task.labels, scores, strict=True))
        return answers


class ForOutputs(Question):
    """Its answer for a row is that row's `Outputs`."""

    def _answers(self, encoded: Any) -> Sequence[Any]:
        logits, entities = self.model._compute(encoded)
        return [Outputs(logits[row : row + 1], entities[row : row + 1]) for row in range(len(logits))]


def chunks_of(examples: Iterable[Example]) -> Iterator[list[Example]]:
    """Bounded in rows, and in characters too."""
    chunk, size = [], 0
    for example in examples:
        chunk.append(example)
        size += sum(len(text) for text in example.texts if isinstance(text, str))
        if len(chunk) == CHUNK or size >= _CHARACTERS_A_CHUNK:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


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


def count_workers(model: TextModel, size: int) -> int:
    """For inputs of `size` bytes."""
    repaid = size // _BYTES_A_WORKER
    return min(repaid, model._useful_processes, usable_cores()) if repaid > 1 else 1


def answer(question: Question, chunks: Iterable[list[Example]], workers: int = 1) -> Iterator[list[Prediction]]:
    """In order, and with only a few chunks in memory."""
    if workers == 1:
        yield from (_join(chunk, question.ask(_usable(chunk))) for chunk in chunks)
        return
    context = multiprocessing.get_context("fork" if _FORKS else "spawn")
    with ProcessPoolExecutor(workers, context, _start_worker, (question,)) as pool:
        running: deque[tuple[list[Example], Future[list[Any]]]] = deque()
        try:
            for chunk in chunks:
                running.append((chunk, pool.submit(_ask, _usable(chunk))))
                if len(running) == 2 * workers:
                    oldest, results = running.popleft()
                    yield _join(oldest, results.result())
            yield from (_join(chunk, results.result()) for chunk, results in running)
        except BrokenExecutor as error:
            raise OSError(
                "A worker was killed, perhaps for lack of memory. Run it again, with fewer --workers."
            ) from error


def outputs_of(model: TextModel, examples: Iterable[Example]) -> Iterator[Prediction]:
    return chain.from_iterable(answer(ForOutputs(model), chunks_of(examples)))


def _usable(chunk: list[Example]) -> list[Sequence[Text]]:
    return [example.texts for example in chunk if not example.problem]


def _join(chunk: list[Example], results: list[Any]) -> list[Prediction]:
    """`results` are those of the examples that had no problem."""
    waiting = iter(results)
    found = [(example, example.problem or next(waiting)) for example in chunk]
    return [
        Prediction(example._replace(problem=result), None) if isinstance(result, str) else Prediction(example, result)
        for example, result in found
    ]


def _start_worker(question: Question) -> None:
    global _question
    _question = question
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the main process to report.
    Thread(target=_exit_with_the_parent, daemon=True).start()


def _exit_with_the_parent() -> None:
    """A parent that is killed cannot tell its workers to stop."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _ask(rows: list[Sequence[Text]]) -> list[Any]:
    return _question.ask(rows)
