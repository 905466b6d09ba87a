"""An exported model, on NumPy, ONNX Runtime and regex alone. Its folder carries this file and its imports."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import onnxruntime

from ..models.parser_balanced import BalancedParser
from ..models.parser_base import Parser
from ..models.parser_chain import ChainParser
from ..models.parser_gaps import GapParser
from ..models.task import Task
from ..models.text_reader import TextReader
from ..models.text_vocabulary import ClosedVocabulary, OpenVocabulary
from .answers import TextModel, batches_by_length

SETTINGS, VOCABULARY, PARSER = "exported.json", "vocabulary.json", "parser.json"
MODEL_GRAPH, WORDS_GRAPH, PARSER_GRAPH = "model.onnx", "words.onnx", "parser.onnx"

_BATCH_NODES = 384  # The activations then stay in the cache.
_BATCH_WORDS = 256
_REMEMBERED_WORDS = 30_000


def load(folder: str | Path | None = None, *, threads: int = 1, truncation: bool = False) -> ExportedModel:
    """A model with `predict`, `predict_proba` and `embed`, all of which take raw text.

    Args:
        folder: What `hf-quasitree export` wrote. By default, the folder that this code came in.
        threads: How many ONNX Runtime may use for one call. More than one helps only wide models.
        truncation: Whether to cut texts that pass the length limits, rather than raise a ValueError.
    """
    return ExportedModel(Path(folder or Path(__file__).parent.parent).resolve(), threads, truncation)


class ExportedModel(TextModel):
    """Threads may share it. It pickles as the path of its folder."""

    def __init__(self, folder: Path, threads: int, truncation: bool) -> None:
        self._arguments, self._truncation, self._lock = (folder, threads, truncation), truncation, Lock()
        settings, ids = _read_json(folder / SETTINGS), _read_json(folder / VOCABULARY)
        self.pairs, self._limit = settings["pairs"], settings["max_nodes"]
        self.task = Task(settings["task"], tuple(settings["labels"])) if settings["task"] else None
        self._graph, self._words = _Graph(folder / MODEL_GRAPH, threads), None
        if settings["open_words"]:
            self._words = _ComputedWords(ids, _Graph(folder / WORDS_GRAPH, threads), lower=settings["do_lower_case"])
        parser: Parser = ChainParser() if settings["parser"] == "chain" else BalancedParser()
        if settings["parser"] == "builtin":
            parser = _ExportedParser(_read_json(folder / PARSER), _Graph(folder / PARSER_GRAPH, threads))
        vocabulary = self._words or ClosedVocabulary(ids, lower=settings["do_lower_case"])
        self._reader = TextReader(
            parser, vocabulary, 0, settings["tree"], settings["noun_chunks"], settings["relations"]
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return ExportedModel, self._arguments

    def _compute(self, sides: list[list[Any]], embed: bool) -> np.ndarray:
        with self._lock:
            rows = self._reader.encode(sides, limit=self._limit, truncate=self._truncation)
            tables = self._words.tables if self._words else {}
        wanted = ["embeddings" if embed else "logits"]

        def run(batch: dict[str, np.ndarray]) -> np.ndarray:
            batch |= {name: table.take(batch["input_ids"], axis=0) for name, table in tables.items()}
            return self._graph.run(batch, wanted)[0]

        if len(rows) == 1:  # Nothing to sort or pad.
            return run({name: field[None].astype(np.int64, copy=False) for name, field in rows.fields.items()})
        batches = list(batches_by_length(rows.lengths, _BATCH_NODES))
        return np.concatenate([run(rows.pad(numbers)) for numbers in batches])[np.concatenate(batches).argsort()]


class _Graph:
    def __init__(self, path: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(_found(path), options, providers=["CPUExecutionProvider"])
        self.inputs = [each.name for each in self.session.get_inputs()]
        self.outputs = [each.name for each in self.session.get_outputs()]

    def run(self, fields: Mapping[str, np.ndarray], outputs: list[str] | None = None) -> list[np.ndarray]:
        return self.session.run(outputs or self.outputs, {name: fields[name] for name in self.inputs})


class _ComputedWords(OpenVocabulary):
    """Puts each new word through the graph of words, and keeps its outputs. `input_ids` is then its row of `tables`.

    Rows are only ever added. Full tables are replaced, not cleared, so whoever still holds them can go on reading.
    """

    def __init__(self, ids: Mapping[str, int], graph: _Graph, *, lower: bool) -> None:
        super().__init__(ids, lower=lower)
        self.graph, self.capacity = graph, _REMEMBERED_WORDS
        self.rows: dict[str | None, int] = {}
        self.tables: dict[str, np.ndarray] = {}

    def look_up(self, words: Sequence[str | None]) -> dict[str, np.ndarray]:
        # Sorted, since a word's place in a batch can change its vector's last bit, and int8 rounding magnifies that.
        if new := sorted(set(words).difference(self.rows), key=repr):
            if len(self.rows) + len(new) > self.capacity:
                new = sorted(set(words), key=repr)
                self.rows, self.tables, self.capacity = {}, {}, max(_REMEMBERED_WORDS, len(new))
            for start in range(0, len(new), _BATCH_WORDS):
                self._add(new[start : start + _BATCH_WORDS])
        return {"input_ids": np.fromiter(map(self.rows.__getitem__, words), np.int64, len(words))}

    def _add(self, words: list[str | None]) -> None:
        start, end = len(self.rows), len(self.rows) + len(words)
        spelling = {name: field.astype(np.int64) for name, field in super().look_up(words).items()}
        for name, found in zip(self.graph.outputs, self.graph.run(spelling), strict=True):
            if name not in self.tables:
                self.tables[name] = np.empty((self.capacity, *found.shape[1:]), found.dtype)
            self.tables[name][start:end] = found
        self.rows.update(zip(words, range(start, end), strict=True))


class _ExportedParser(GapParser):
    def __init__(self, description: Mapping[str, Any], graph: _Graph) -> None:
        super().__init__(description)
        self.graph = graph

    def _score(self, features: np.ndarray, sentences: np.ndarray) -> Sequence[np.ndarray]:
        return self.graph.run({"features": features, "sentences": sentences})


def _read_json(path: Path) -> Any:
    return json.loads(_found(path).read_bytes())


def _found(path: Path) -> Path:
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing. Copy the whole folder that `hf-quasitree export` wrote.")
    return path
