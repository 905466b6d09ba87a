"""Which rows of a model's tables each text uses, and keeping training away from those that too few texts use."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ..data.privacy import FEWEST_TEXTS, train_only
from ..layers.words import Words
from ..layouts.bags import Bags
from ..layouts.packed import Packed
from ..models.modeling_base import pack_all
from ..text.batching import batches_by_length
from ..text.padding import NodeRows

_NODES_A_BATCH = 8192
_SEGMENTS_A_ROW = 3  # The first text, the second, and the padding.


class CountedRows(NamedTuple):
    rows: NodeRows
    counts: np.ndarray
    """`[rows, texts in a row]`, from a `TextCounter`."""


class PackedWords(NamedTuple):
    """A batch of encoded rows, as the tables read it."""

    numbers: np.ndarray
    """Which rows they are."""
    words: Words
    positions: Tensor
    exact_match: Tensor | None
    packing: Packed

    def uses(self, bags: Bags, table_size: int) -> sparse.csr_matrix:
        """`[batch, table_size]`: how often each row of the batch uses each row of the table."""
        return _tally(self._segments(bags) // _SEGMENTS_A_ROW, bags.rows, (self.packing.batch, table_size))

    def texts_using(self, parts: list[Bags], table_size: int, counts: np.ndarray) -> np.ndarray:
        """For each row of the table, the sum of the `counts` of the batch's texts that use it."""
        by_segment = np.zeros((self.packing.batch, _SEGMENTS_A_ROW), np.int64)
        by_segment[:, : counts.shape[1]] = counts[self.numbers]
        segments = torch.cat([self._segments(bags) for bags in parts])
        rows = torch.cat([bags.rows.flatten() for bags in parts])
        is_used = _tally(segments, rows, (by_segment.size, table_size)) > 0
        return by_segment.ravel() @ is_used

    def _segments(self, bags: Bags) -> Tensor:
        return self.packing.segments.repeat_interleave(bags.used.sum(1) * bags.rows.shape[1])


def packed_words(rows: NodeRows) -> Iterator[PackedWords]:
    for numbers in batches_by_length(rows.lengths, _NODES_A_BATCH):
        fields = {name: torch.from_numpy(field) for name, field in rows.pad(numbers).items()}
        packing = Packed(fields["attention_mask"], fields.get("token_type_ids"))
        ids, pieces, characters = pack_all(packing, *map(fields.get, ("input_ids", "piece_ids", "character_ids")))
        positions, exact_match = pack_all(packing, fields.get("word_positions"), fields.get("exact_match"))
        yield PackedWords(numbers, Words(ids, pieces, characters, packing.bags), positions, exact_match, packing)


def freeze_rare_rows(model: Any, own_rows: Iterable[CountedRows], device: torch.device) -> None:
    """Leaves as they are the rows of the word tables that fewer than three texts use. The model is still on the CPU."""
    reader = model.base_model.inputs.words
    texts: dict[Tensor, np.ndarray] = {}
    for rows, counts in own_rows:
        for batch in packed_words(rows):
            for table, bags in reader.table_rows(batch.words):
                texts[table] = texts.get(table, 0) + batch.texts_using([bags], len(table), counts)
    for table, found in texts.items():
        train_only(table, torch.from_numpy(found >= FEWEST_TEXTS).to(device))


def _tally(owners: Tensor, rows: Tensor, shape: tuple[int, int]) -> sparse.csr_matrix:
    ones = np.ones(len(owners), np.float32)
    return sparse.csr_matrix((ones, (owners.numpy(), rows.flatten().numpy())), shape=shape)
