"""The one class that answers for `load`, the command line, evaluation and an exported model.

It imports no torch, because an exported model carries a copy.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from operator import length_hint
from typing import Any, TypeVar

import numpy as np

from ..tasks.heads import Heads, Outputs
from ..tasks.task import Answer, Task
from ..text.parser import TextError
from ..text.words import or_stand_in

CHUNK = 1024
"""The number of texts that are encoded together, which bounds the memory that a long list takes."""
Output = TypeVar("Output")


class TextModel(ABC):
    """A model that takes raw text.

    `texts` is a list, a pandas Series, an Arrow array, a data set's column or any other iterable. A pair is a tuple
    of two texts.
    """

    pairs: bool
    """Whether the model compares two texts."""
    _heads: Heads
    _tree: str | None = None
    """The kind of tree that it reads."""
    _has_thresholds = False

    @property
    def labels(self) -> list[str]:
        """In the order of `predict_proba`'s columns. A tagger's are its intents."""
        return list(self._heads.labels)

    @property
    def heads(self) -> Heads:
        if not self._heads:
            raise ValueError(
                "This checkpoint is a base, with no labels. Call embed, or train from it with --model_name_or_path."
            )
        return self._heads

    @property
    def task(self) -> Task:
        return self.heads.task

    def predict(self, texts: Any, *, min_score: float | None = None) -> list[Answer]:
        """For each text `{"label": ..., "score": ...}`, or with several labels `{"labels": [...], "scores": [...]}`.

        A tagger gives `{"entities": [{"start", "end", "label", "text", "score"}]}`, and any intent as above.
        A label whose score is below `min_score` becomes None or, where there are several, is left out.
        """
        self.heads.check_min_score(min_score)
        chunks = self._in_chunks(self._sides(texts), lambda model, rows: model._answer(rows, min_score))
        return chunks[0] if len(chunks) == 1 else [answer for answers in chunks for answer in answers]

    def predict_proba(self, texts: Any) -> np.ndarray:
        """`[texts, labels]`, and for a tagger those of its intents. A model that predicts a score has one column."""
        return self.task.probabilities(self._outputs(texts).logits)

    def embed(self, texts: Any) -> np.ndarray:
        """`[texts, width]`: one vector for each text or pair."""
        sides = self._sides_with_words(texts)
        if not sides[0]:
            return self._embed(self._encode_one_word())[:0]
        return np.concatenate(self._in_chunks(sides, lambda model, rows: model._embed(rows)))

    @abstractmethod
    def _encode(self, sides: Sequence[Sequence[Any]]) -> Any:
        """`sides` is one list of texts, or two for pairs. Only this step finds fault with a text, by a `TextError`."""

    @abstractmethod
    def _compute(self, rows: Any) -> Outputs:
        """What the heads make of the rows that `_encode` gave."""

    @abstractmethod
    def _embed(self, rows: Any) -> np.ndarray: ...

    def _answer(self, rows: Any, min_score: float | None = None) -> list[Answer]:
        return self._heads.answers(self._compute(rows), min_score)

    def _for_this_process(self) -> TextModel:
        """The model, made fit for a process that may have been forked or be one of several workers."""
        return self

    @property
    def _useful_processes(self) -> int:
        """Among how many a large file is worth sharing."""
        return 1

    def _outputs(self, texts: Any) -> Outputs:
        sides = self._sides_with_words(texts)
        if not sides[0]:
            return Outputs(self._compute(self._encode_one_word()).logits[:0])
        return Outputs.join(self._in_chunks(sides, lambda model, rows: model._compute(rows)))

    def _sides_with_words(self, texts: Any) -> list[list[Any]]:
        """An array has a row for every text, so a text with no words gets a stand-in."""
        return [list(map(or_stand_in, side)) for side in self._sides(texts)]

    def _encode_one_word(self) -> Any:
        """For no texts at all. Only the model knows how wide its empty answer must be."""
        return self._encode([["a"], ["a"]] if self.pairs else [["a"]])

    def _in_chunks(self, sides: list[list[Any]], finish: Callable[[TextModel, Any], Output]) -> list[Output]:
        model = self._for_this_process()
        if len(sides[0]) == 1:
            return [finish(model, model._encode(sides))]
        size = self._chunk_size(len(sides[0]), sum(map(length_hint, sides[0])))

        def read(start: int) -> Output:
            try:
                rows = model._encode([side[start : start + size] for side in sides])
            except TextError as error:  # It counts within the chunk.
                raise TextError(start + error.index, error.problem) from None
            return finish(model, rows)

        return self._for_each(read, range(0, len(sides[0]), size))

    def _chunk_size(self, texts: int, characters: int) -> int:
        return CHUNK

    def _for_each(self, work: Callable[[int], Output], starts: range) -> list[Output]:
        """Works through the chunks that start at these rows."""
        return list(map(work, starts))

    def _sides(self, texts: Any) -> list[list[Any]]:
        """One list of texts, or two for pairs."""
        if not self.pairs and type(texts) is list and set(map(type, texts)) <= {str}:
            return [texts]
        rows = self._rows(texts)
        return [[row[side] for row in rows] for side in range(1 + self.pairs)]

    def _rows(self, texts: Any) -> list[Sequence[Any]]:
        if isinstance(texts, Mapping) or hasattr(texts, "columns") or hasattr(texts, "column_names"):
            remedy = 'zip(table["first"], table["second"])' if self.pairs else 'table["text"]'
            raise TypeError(f"texts is a whole {type(texts).__name__}. Give its texts, as in {remedy}.")
        is_one_text = _is_text(texts) or isinstance(texts, bytes)
        is_one_pair = self.pairs and isinstance(texts, tuple) and len(texts) == 2 and _is_text(texts[0])
        return [self._row(*numbered) for numbered in enumerate([texts] if is_one_text or is_one_pair else texts)]

    def _row(self, index: int, row: Any) -> Sequence[Any]:
        if isinstance(row, str) and not self.pairs:
            return (row,)
        if isinstance(row, Mapping):  # As a pipeline takes it.
            row = [row[name] for name in ("text", "text_pair") if name in row]
        given = row if isinstance(row, tuple | list | np.ndarray) else [row]
        texts = [plain_text(index, text) for text in given]
        if len(texts) != 1 + self.pairs:
            wanted = "compares two texts: give (text, text_pair)" if self.pairs else "reads single texts"
            raise ValueError(f"The row at index {index} has {len(texts)} text(s), and this model {wanted}.")
        if wrong := [text for text in texts if not _is_text(text)]:
            raise ValueError(f"The text at index {index} is {wrong[0]!r:.40}, not a string. Drop or fill such rows.")
        return tuple(texts)


def plain_text(index: int, text: Any) -> Any:
    """An Arrow scalar gives its value, and bytes are read as UTF-8. Anything else stays as it is."""
    if isinstance(text, str):
        return text
    try:
        value = text.as_py() if hasattr(text, "as_py") else text
        return value.decode() if isinstance(value, bytes) else value
    except UnicodeDecodeError as error:
        raise TextError(index, f"is not UTF-8 at byte {error.start}. Decode it from its own encoding.") from None


def _is_text(text: Any) -> bool:
    return isinstance(text, str) or hasattr(text, "word_positions")  # A string or a tree.
