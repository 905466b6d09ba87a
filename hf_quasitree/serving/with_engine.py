"""A checkpoint that the engine can run, through the engine."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..data.cores import usable_cores
from ..data.examples import Text, as_string
from ..engine.chain import ChainNetwork
from ..engine.checkpoint import Checkpoint
from ..engine.locating import Located, locate
from ..engine.network import Network, likeliest
from ..engine.splitting import Spelled, Splitter
from ..engine.tagger import TaggerNetwork
from ..engine.trees import TreeNetwork, Trees
from ..parsers.builtin import PARSER_FILE
from ..parsers.registry import restore_parser, warn_of_change
from ..tasks.task import Answer
from ..text.parser import MAX_NODES
from ..text.reader import TextReader, is_tree
from .arrow_tables import as_strings
from .checkpoints import fetch_file, turn_to_parse
from .loaded import LoadedModel

LONGEST_BOOK = 2_000_000
"""In words."""


def compiled_model(source: str, truncation: bool, cache_bytes: int) -> LoadedModel | None:
    """None if the engine lacks this kind of model, or a file is missing, which transformers then explains."""
    try:
        checkpoint = Checkpoint(source, partial(fetch_file, source))
        if TaggerNetwork.fits(checkpoint):
            return TaggerModel(checkpoint, TaggerNetwork(checkpoint, cache_bytes), truncation)
        if checkpoint.has(tags_words=True):
            return None
        if ChainNetwork.fits(checkpoint):
            return ChainModel(checkpoint, ChainNetwork(checkpoint, cache_bytes), truncation)
        if TreeNetwork.fits(checkpoint):
            return EngineModel(checkpoint, TreeNetwork(checkpoint, cache_bytes), truncation)
    except FileNotFoundError:
        pass
    return None


class EngineModel(LoadedModel):
    """For trees: given ones, or those of the checkpoint's parser."""

    pairs = False

    def __init__(self, checkpoint: Checkpoint, network: Network, truncation: bool) -> None:
        settings = checkpoint.reading
        self._task, self._tree, self._has_thresholds = checkpoint.task, settings["tree"], bool(network.thresholds.size)
        self.network, self.truncation = network, truncation
        self.limit, self.parser_version = settings["model_max_length"], settings["parser_version"]
        parser_file = checkpoint.fetch(PARSER_FILE) if settings["parser"] == "builtin" else None
        parser = restore_parser(settings["parser"], settings["language"], self.parser_version, parser_file)
        self.reader = TextReader(
            parser, checkpoint.vocabulary, 0, settings["tree"], False, (), settings.get("word_shapes", False)
        )

    def _encode(self, sides: Sequence[Sequence[Text]]) -> Trees | Spelled:
        if self.parser_version and not all(map(is_tree, sides[0])):
            warn_of_change(self.parser_version, self.reader.parser)
            self.parser_version = None
        with turn_to_parse():
            return Trees.of(self.reader.encode(sides, limit=self.limit, truncate=self.truncation, allow_words=True))

    @property
    def _useful_processes(self) -> int:
        return usable_cores()

    def _compute(self, rows: Trees | Spelled, *, embed: bool = False) -> np.ndarray:
        return self.network.compute(rows, embed=embed)

    def _answer(self, rows: Trees | Spelled, min_score: float | None = None) -> list[Answer]:
        return self.task.quick_answers(self._compute(rows), min_score, likeliest)


class ChainModel(EngineModel):
    """For a model that reads words in order. Of a tree it takes just the words."""

    def __init__(self, checkpoint: Checkpoint, network: Network, truncation: bool) -> None:
        super().__init__(checkpoint, network, truncation)
        reads_books = self.limit == MAX_NODES and not (truncation or checkpoint.has(tags_words=True))
        self.splitter = Splitter(checkpoint.vocabulary, LONGEST_BOOK if reads_books else self.limit, truncation)

    def _encode(self, sides: Sequence[Sequence[Text]]) -> Spelled:
        (texts,) = sides
        if set(map(type, texts)) <= {str}:
            return self.splitter.split(texts)  # type: ignore[arg-type]
        trees = self.reader.trees(texts, limit=self.limit, truncate=self.truncation, allow_words=True)
        return self.splitter.take_words([tree.words for tree in trees])

    def _compute(self, rows: Any, *, embed: bool = False) -> np.ndarray:
        """A text that is longer than torch's limit is read in equal parts, and gets the mean of their outputs."""
        if len(rows.spans) <= self.limit or (parts := -(-np.diff(rows.bounds) // self.limit)).max() <= 1:
            return self.network.compute(rows, embed=embed)
        edges = zip(rows.bounds, rows.bounds[1:], parts, strict=False)
        starts = [np.linspace(first, last, count, endpoint=False).astype(np.int64) for first, last, count in edges]
        outputs = self.network.compute(rows._replace(bounds=np.concatenate([*starts, rows.bounds[-1:]])), embed=embed)
        means = (np.add.reduceat(outputs, parts.cumsum() - parts) / parts[:, None]).astype(np.float32)
        return means / np.linalg.norm(means, axis=1, keepdims=True) if embed else means

    def _answer_columns(self, columns: list[Any], min_score: float | None) -> list[Answer | str]:
        """The texts go from Arrow's buffer to the engine as one run of bytes, if that is all UTF-8.

        The kernels mark the ends of words and texts with bytes that UTF-8 lacks, and trust those marks.
        """
        if self.task.reads_places or (texts := as_strings(columns[0])) is None:
            return super()._answer_columns(columns, min_score)
        words, problems = self.splitter.split_column(texts)
        answers = iter(self._answer(words, min_score) if len(words.bounds) > 1 else ())
        return [problems[row].for_command_line() if row in problems else next(answers) for row in range(len(texts))]


class TaggerModel(ChainModel):
    def _encode(self, sides: Sequence[Sequence[Text]]) -> Located:  # type: ignore[override]
        texts = list(map(as_string, sides[0]))
        return locate(self.splitter.split(texts), texts, self.reader, self.limit)
