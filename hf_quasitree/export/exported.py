"""An exported model, on NumPy, ONNX Runtime and regex alone. Its folder carries this file and its imports."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import onnxruntime

from ..serving.text_model import TextModel
from ..storage.markers import EXPORT_SETTINGS, whole_copy
from ..tasks.heads import Heads, Outputs, heads_of
from ..tasks.spans import tag_logits
from ..text.balanced_parser import BalancedParser
from ..text.batching import batches_by_length, joined_in_order, listed_in_order
from ..text.chain_parser import ChainParser
from ..text.gap_parser import GapParser
from ..text.padding import NodeRows
from ..text.parser import Parser
from ..text.reader import TextReader
from ..text.segmenting import WordRules
from ..text.vocabulary import ClosedVocabulary, OpenVocabulary

SETTINGS, VOCABULARY, PARSER = EXPORT_SETTINGS, "vocabulary.json", "parser.json"
MODEL_GRAPH, WORDS_GRAPH, PARSER_GRAPH = "model.onnx", "words.onnx", "parser.onnx"

_BATCH_NODES = 384  # The activations then stay in the cache.
_BATCH_WORDS = 64
_REMEMBERED_BYTES = 2**27


def load(folder: str | Path | None = None, *, threads: int = 1, truncation: bool = False) -> ExportedModel:
    """A model with `predict`, `predict_proba` and `embed`, all of which take raw text.

    Args:
        folder: What `hf-quasitree export` wrote. By default, the folder that this code came in.
        threads: How many ONNX Runtime may use for one call. More than one helps only wide models.
        truncation: Whether to cut texts that pass the length limits, rather than raise a ValueError.
    """
    return ExportedModel(whole_copy(Path(folder or Path(__file__).parent.parent).resolve()), threads, truncation)


class ExportedModel(TextModel):
    """Threads may share it. It pickles as the path of its folder."""

    def __init__(self, folder: Path, threads: int, truncation: bool) -> None:
        settings = _read_json(folder / SETTINGS)
        ids = _read_json(folder / VOCABULARY)
        self.pairs = settings["pairs"]
        self._arguments = (folder, threads, truncation)
        self._truncation = truncation
        self._limit = settings["max_nodes"]
        self._lock = Lock()
        self._by_process = {os.getpid(): self}
        self._heads = heads_of(settings["config"]) if settings["task"] else Heads()
        self._graph = _Graph(folder / MODEL_GRAPH, threads)
        self._words = None
        if settings["open_words"]:
            graph = _Graph(folder / WORDS_GRAPH, threads)
            rules = WordRules.of(settings.get("word_rules"))
            self._words = _ComputedWords(ids, graph, lower=settings["do_lower_case"], rules=rules)
        parser: Parser = ChainParser() if settings["parser"] == "chain" else BalancedParser()
        if settings["parser"] == "builtin":
            parser = _ExportedParser(_read_json(folder / PARSER), _Graph(folder / PARSER_GRAPH, threads))
        vocabulary = self._words or ClosedVocabulary(ids, lower=settings["do_lower_case"])
        self._reader = TextReader(
            parser,
            vocabulary,
            0,
            settings["tree"],
            settings["noun_chunks"],
            settings["relations"],
            settings["word_shapes"],
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return ExportedModel, self._arguments

    def _for_this_process(self) -> TextModel:
        if os.getpid() not in self._by_process:  # A fork has none of the threads, and may find the lock held.
            self._by_process[os.getpid()] = ExportedModel(*self._arguments)
        return self._by_process[os.getpid()]

    def _encode(self, sides: Sequence[Sequence[Any]]) -> _Encoded:
        with self._lock:
            offsets = bool(self._heads.spans)
            rows = self._reader.encode(sides, limit=self._limit, truncate=self._truncation, offsets=offsets)
            return _Encoded(rows, self._words.tables if self._words else {})

    def _compute(self, encoded: _Encoded) -> Outputs:
        if not self._heads.spans:
            (logits,), batches = self._run(encoded, ["logits"])
            return Outputs(joined_in_order(logits, batches))
        (tags, *intents), batches = self._run(encoded, ["logits", "intent_logits"] if self._heads.text else ["logits"])
        entities = self._heads.spans.decode(tag_logits(encoded.rows, listed_in_order(tags, batches)))
        return Outputs(joined_in_order(intents[0], batches) if intents else np.zeros((len(entities), 0)), entities)

    def _embed(self, encoded: _Encoded) -> np.ndarray:
        (embeddings,), batches = self._run(encoded, ["embeddings"])
        return joined_in_order(embeddings, batches)

    def _run(self, encoded: _Encoded, outputs: list[str]) -> tuple[list[Sequence[np.ndarray]], list[np.ndarray]]:
        """For each of the graph's `outputs` its array for each batch, and the numbers of each batch's rows."""
        batches = list(batches_by_length(encoded.rows.lengths, _BATCH_NODES))
        results = []
        for numbers in batches:
            batch = encoded.rows.pad(numbers)
            batch |= {name: table.take(batch["input_ids"], axis=0) for name, table in encoded.tables.items()}
            results.append(self._graph.run(batch, outputs))
        return list(zip(*results, strict=True)), batches


class _Encoded(NamedTuple):
    rows: NodeRows
    tables: Mapping[str, np.ndarray]
    """Those of `_ComputedWords` that the rows refer to."""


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

    def __init__(self, ids: Mapping[str, int], graph: _Graph, *, lower: bool, rules: WordRules) -> None:
        super().__init__(ids, lower=lower, rules=rules)
        self.graph = graph
        self.rows: dict[str | None, int] = {}
        self.tables: dict[str, np.ndarray] = {}
        self.free_bytes = 0
        self.row_bytes = sum(4 * math.prod(output.shape[1:]) for output in graph.session.get_outputs())

    def look_up(self, words: Sequence[str | None]) -> dict[str, np.ndarray]:
        new = self._unknown(words)
        if self._bytes_for(new) > self.free_bytes:
            self._make_room(words)
            new = self._unknown(words)
        for start in range(0, len(new), _BATCH_WORDS):
            self._add(new[start : start + _BATCH_WORDS])
        return {"input_ids": np.fromiter(map(self.rows.__getitem__, words), np.int64, len(words))}

    def _unknown(self, words: Sequence[str | None]) -> list[str | None]:
        """Sorted, since a word's place in a batch can change its vector's last bit, which int8 rounding magnifies."""
        return sorted(set(words).difference(self.rows), key=repr)

    def _bytes_for(self, words: Collection[str | None]) -> int:
        return self.row_bytes * len(words) + sum(map(len, filter(None, words)))

    def _make_room(self, words: Sequence[str | None]) -> None:
        """Forgets the later half of the words. Those that came first are mostly the common ones."""
        kept = len(self.rows) // 2
        self.rows = dict(islice(self.rows.items(), kept))
        self.free_bytes = max(_REMEMBERED_BYTES - self._bytes_for(self.rows), self._bytes_for(self._unknown(words)))
        full = self.tables
        self.tables = {}
        for name, table in full.items():
            self._table_like(name, table)[:kept] = table[:kept]

    def _table_like(self, name: str, rows: np.ndarray) -> np.ndarray:
        """The table of this name, which is made with room for as many words as may still come."""
        if name not in self.tables:
            capacity = len(self.rows) + self.free_bytes // self.row_bytes
            self.tables[name] = np.empty((capacity, *rows.shape[1:]), rows.dtype)
        return self.tables[name]

    def _add(self, words: list[str | None]) -> None:
        start = len(self.rows)
        end = start + len(words)
        spelling = {name: field.astype(np.int64) for name, field in super().look_up(words).items()}
        for name, found in zip(self.graph.outputs, self.graph.run(spelling), strict=True):
            self._table_like(name, found)[start:end] = found
        self.rows.update(zip(words, range(start, end), strict=True))
        self.free_bytes -= self._bytes_for(words)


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
