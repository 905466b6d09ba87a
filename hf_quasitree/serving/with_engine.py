"""A checkpoint that the engine can run, through the engine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ..data.cores import usable_cores
from ..data.examples import Text, as_string
from ..encoder_names import CHAIN
from ..engine.chain import ChainNetwork
from ..engine.checkpoint import Checkpoint
from ..engine.likeliest import likeliest
from ..engine.network import Network
from ..engine.tagger import TaggerNetwork
from ..engine.trees import TreeNetwork, Trees
from ..engine.words.splitter import Splitter, Words
from ..parsers.builtin import PARSER_FILE
from ..parsers.registry import restore_parser, warn_of_change
from ..tasks.heads import Outputs
from ..tasks.task import Answer
from ..text.parser import MAX_NODES
from ..text.reader import TextReader, is_tree
from .arrow_tables import as_strings
from .checkpoints import turn_to_parse
from .loaded import LoadedModel
from .text_model import CHUNK, Output
from .threads import Threads

LONGEST_BOOK = 2_000_000
"""In words."""
_CHARACTERS_A_CHUNK = 16_000
_SLOTS_A_THREAD = 1500
"""About so many of the cache's slots are borrowed for a chunk."""


def compiled_model(checkpoint: Checkpoint, truncation: bool, cache_bytes: int, threads: Threads) -> LoadedModel:
    """For a checkpoint that the engine supports."""
    if checkpoint.config["encoder"] != CHAIN:
        return EngineModel(checkpoint, TreeNetwork(checkpoint, cache_bytes), truncation)
    if checkpoint.heads.spans:
        return TaggerModel(checkpoint, TaggerNetwork(checkpoint, cache_bytes), truncation, threads)
    return ChainModel(checkpoint, ChainNetwork(checkpoint, cache_bytes), truncation, threads)


class EngineModel(LoadedModel):
    """For trees: given ones, or those of the checkpoint's parser."""

    pairs = False

    def __init__(self, checkpoint: Checkpoint, network: Network, truncation: bool) -> None:
        settings = checkpoint.reading
        self._heads = checkpoint.heads
        self._tree = settings["tree"]
        self._has_thresholds = bool(network.thresholds.size)
        self.network = network
        self.truncation = truncation
        self.limit = settings["model_max_length"]
        self.parser_version = settings["parser_version"]
        parser_file = checkpoint.fetch(PARSER_FILE) if settings["parser"] == "builtin" else None
        parser = restore_parser(settings["parser"], settings["language"], self.parser_version, parser_file)
        self.reader = TextReader(
            parser, checkpoint.vocabulary, 0, settings["tree"], False, (), settings.get("word_shapes", False)
        )

    def _encode(self, sides: Sequence[Sequence[Text]]) -> Trees | Words:
        if self.parser_version and not all(map(is_tree, sides[0])):
            warn_of_change(self.parser_version, self.reader.parser)
            self.parser_version = None
        with turn_to_parse():
            return Trees.of(self.reader.encode(sides, limit=self.limit, truncate=self.truncation, allow_words=True))

    @property
    def _vocabulary(self) -> Any:
        return self.reader.vocabulary

    @property
    def _useful_processes(self) -> int:
        return usable_cores()

    def _compute(self, rows: Any) -> Outputs:
        return self.network.compute(rows)

    def _embed(self, rows: Any) -> np.ndarray:
        return self.network.embed(rows)

    def _answer(self, rows: Any, min_score: float | None = None) -> list[Answer]:
        return self._heads.answers(self._compute(rows), min_score, likeliest)


class ChainModel(EngineModel):
    """For a model that reads words in order. Of a tree it takes just the words."""

    def __init__(self, checkpoint: Checkpoint, network: Network, truncation: bool, threads: Threads) -> None:
        super().__init__(checkpoint, network, truncation)
        reads_books = self.limit == MAX_NODES and not (truncation or checkpoint.heads.spans)
        limit = LONGEST_BOOK if reads_books else self.limit
        self.splitter = Splitter(checkpoint.vocabulary, limit, truncation)
        self.threads = threads

    def _shortest_text(self) -> str:
        return "a"

    def _chunk_size(self, texts: int, characters: int) -> int:
        """Small enough to stay in the processor's cache, and to give each thread many."""
        return min(CHUNK, _CHARACTERS_A_CHUNK * texts // max(characters, 1) + 1)

    def _for_each(self, work: Callable[[int], Output], starts: range) -> list[Output]:
        threads = min(len(starts), self.network.slots // _SLOTS_A_THREAD)
        if threads > 1:
            threads = min(threads, self.threads.count())
        if threads <= 1:
            return super()._for_each(work, starts)
        with ThreadPoolExecutor(threads) as pool:
            try:
                results = pool.map(work, starts)
            except RuntimeError:  # A pool takes no work once the program's main thread has ended.
                results = map(work, starts)
            return list(results)

    def _encode(self, sides: Sequence[Sequence[Text]]) -> Words:
        (texts,) = sides
        if set(map(type, texts)) <= {str}:
            return self.splitter.split(texts)  # type: ignore[arg-type]
        trees = self.reader.trees(texts, limit=self.limit, truncate=self.truncation, allow_words=True)
        return self.splitter.take_words([tree.words for tree in trees])

    def _compute(self, rows: Words) -> Outputs:
        if self._has_a_book(rows):
            return Outputs(self._mean_of_parts(rows, lambda parts: self.network.compute(parts).logits))
        return self.network.compute(rows)

    def _embed(self, rows: Words) -> np.ndarray:
        if self._has_a_book(rows):
            means = self._mean_of_parts(rows, self.network.embed)
            return means / np.linalg.norm(means, axis=1, keepdims=True)
        return self.network.embed(rows)

    def _has_a_book(self, rows: Words) -> bool:
        """Whether any text is longer than torch's limit."""
        return len(rows.spans) > self.limit and np.diff(rows.bounds).max() > self.limit

    def _mean_of_parts(self, rows: Words, compute: Callable[[Words], np.ndarray]) -> np.ndarray:
        """Reads each text in equal parts that are within the limit, and gives the mean of their results."""
        parts = -(-np.diff(rows.bounds) // self.limit)
        texts = zip(rows.bounds, rows.bounds[1:], parts, strict=False)
        starts = [np.linspace(first, last, count, endpoint=False).astype(np.int64) for first, last, count in texts]
        results = compute(rows._replace(bounds=np.concatenate([*starts, rows.bounds[-1:]])))
        return (np.add.reduceat(results, parts.cumsum() - parts) / parts[:, None]).astype(np.float32)

    def _answer_columns(self, columns: list[Any], min_score: float | None) -> list[Answer | str]:
        """The texts go to the engine as bytes, if they are all UTF-8, which its kernels take on trust."""
        if self._heads.spans or (texts := as_strings(columns[0])) is None:
            return super()._answer_columns(columns, min_score)
        words, problems = self.splitter.split_bytes(columns[0].fill_null(b"").to_pylist())
        answers = iter(self._answer(words, min_score) if len(words.bounds) > 1 else ())
        return [problems[row].for_command_line() if row in problems else next(answers) for row in range(len(texts))]


class TaggerModel(ChainModel):
    def _encode(self, sides: Sequence[Sequence[Text]]) -> Words:
        texts = list(map(as_string, sides[0]))
        return self.splitter.split(texts)._replace(texts=texts)
