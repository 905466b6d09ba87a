"""How a word becomes a vector: from a closed table, or from its pieces and its character n-grams."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import initialization as init

from ..configuration.base import SentenceModelConfig
from ..kernels.rows import check_ids, gather_windows, replace_rows
from ..layouts.bags import Bags, PackedBags
from ..layouts.packing import Packing
from ..text.special_tokens import INNER_ID, PAD_ID, UNKNOWN_ID
from .basic import Embedding, Linear
from .ngrams import Hasher
from .quantized import QuantizedEmbedding

_SMALL_PRODUCT = 2**21
_KEY_FACTORS = np.random.default_rng(0).integers(2**63, size=64) | 1


class Words(NamedTuple):
    """The fields that spell packed nodes. `ids` is `[nodes]`, or the table's vectors for them, `[nodes, size]`."""

    ids: Tensor
    pieces: Tensor | None = None
    characters: Tensor | None = None
    bags: type[Bags] = Bags
    """Those of the batch's layout."""

    def are_worth_sharing(self, hidden_size: int) -> bool:
        """Whether finding the `distinct` words saves time. It needs values on the host, and enough words."""
        if self.bags is not PackedBags or self.ids.is_floating_point():
            return False
        return len(self.ids) * hidden_size**2 >= _SMALL_PRODUCT

    def distinct(self) -> tuple[Words, Tensor]:
        """For open words on a CPU: each different one, and which of those every node has."""
        assert self.pieces is not None and self.characters is not None
        numbers = torch.cat([self.ids[:, None], self.pieces, self.characters], dim=1).numpy()
        _, firsts, rows = np.unique(numbers @ _KEY_FACTORS[: numbers.shape[1]], return_index=True, return_inverse=True)
        return Words(self.ids[firsts], self.pieces[firsts], self.characters[firsts], self.bags), torch.from_numpy(rows)


class WordValues(NamedTuple):
    """What a model takes from each word alone, whatever text it stands in."""

    vectors: Tensor
    projections: Tensor | None = None
    """With `word_mlp_size`."""
    ids: Tensor | None = None
    """Where the id alone decides the vector, so that a layer can find the words that repeat."""
    rows: Tensor | None = None
    """If only the distinct words were read, the row that each node reads."""

    def by_node(self, values: Tensor) -> Tensor:
        """`vectors` or `projections`, with a row for each node."""
        return values if self.rows is None else values.index_select(0, self.rows)


class ClosedWords(nn.Module):
    """A table of words, and beside it a vector for unknown words, which trains even when the table is frozen.

    Every training word is in the vocabulary, so a share of them, `unknown_rate`, is read as unknown in training.
    The table itself answers with that vector, so that `inputs_embeds=table(input_ids)` changes nothing.
    """

    table: nn.Embedding

    def __init__(self, vocab_size: int, size: int, *, frozen: bool, unknown_rate: float) -> None:
        super().__init__()
        self.size, self.frozen, self.unknown_rate = size, frozen, unknown_rate
        self.table = Embedding(vocab_size, size).requires_grad_(not frozen)
        self.table.register_forward_hook(self._fill_in_unknown)
        self.unknown = nn.Parameter(torch.zeros(size))

    def replace_table(self, table: nn.Embedding) -> None:
        if table is not self.table:
            table.register_forward_hook(self._fill_in_unknown)
        self.table = table

    def reset_parameters(self) -> None:
        init.zeros_(self.unknown)

    def forward(self, words: Words) -> Tensor:
        ids = words.ids
        if ids.is_floating_point():
            return ids
        check_ids(ids, self.table)
        if self.training and self.unknown_rate:
            is_drawn = (torch.rand(ids.shape, device=ids.device) < self.unknown_rate) & (ids > INNER_ID)
            ids = ids.masked_fill(is_drawn, UNKNOWN_ID)
        return self.table(ids)

    def table_rows(self, words: Words) -> list[tuple[Tensor, Bags]]:
        """The table, with the row that each word reads."""
        return [(self.table.weight, _piece_rows(words.ids[:, None], words.bags))]

    def _fill_in_unknown(self, table: nn.Module, inputs: tuple[Tensor], vectors: Tensor) -> Tensor:
        if self.frozen:  # `requires_grad=False` does not survive a reload.
            vectors = vectors.detach()
        is_unknown = inputs[0].flatten() == UNKNOWN_ID
        return replace_rows(vectors.view(-1, self.size), is_unknown, self.unknown.to(vectors.device)).view_as(vectors)


class OpenWords(nn.Module):
    """`x = [sum of the word's pieces; mean of its character 3- and 4-grams]`, so that no word is unknown.

    The n-grams are hashed, and carry a word's meaning through a typo, which cuts it into other pieces. In training a
    share of the words, `unknown_word_rate`, is zeros.
    """

    table: nn.Embedding | QuantizedEmbedding

    def __init__(self, config: SentenceModelConfig) -> None:
        super().__init__()
        self.size = config.embedding_size + config.ngram_size
        self.frozen, self.unknown_rate = config.freeze_embeddings, config.unknown_word_rate
        if config.table_bits == 4:
            self.table = QuantizedEmbedding(config.vocab_size, config.embedding_size, config.table_rows)
        else:
            self.table = Embedding(config.vocab_size, config.embedding_size)
        self.ngrams = _StartsAtZero(config.ngram_buckets, config.ngram_size)
        self.hasher = Hasher()
        self.requires_grad_(not self.frozen)

    def replace_table(self, table: nn.Embedding) -> None:
        self.table = table

    def forward(self, words: Words) -> Tensor:
        ids, pieces, characters, bags = words
        assert pieces is not None and characters is not None
        if not ids.is_floating_point():
            check_ids(ids, self.table)
        first = ids if ids.is_floating_point() else self.table(ids)
        later = self._sum_of_pieces(_piece_rows(pieces, bags))
        ngrams = self._ngram_rows(characters, bags)
        counts = 2 * ngrams.used.sum(1, keepdim=True).clamp(min=1)
        vectors = torch.cat([first + later, ngrams.sum(self.ngrams.weight, sparse=self.ngrams.sparse) / counts], dim=1)
        if self.frozen and not ids.is_floating_point():
            vectors = vectors.detach()
        if self.training and self.unknown_rate:
            vectors = vectors * (torch.rand(counts.shape, device=counts.device) >= self.unknown_rate)
        return vectors

    def table_rows(self, words: Words) -> list[tuple[Tensor, Bags]]:
        """The tables that can train, each with the rows that each word reads."""
        assert words.pieces is not None and words.characters is not None
        of_ngrams = (self.ngrams.weight, self._ngram_rows(words.characters, words.bags))
        if not isinstance(self.table, nn.Embedding):
            return [of_ngrams]
        pieces = torch.cat([words.ids[:, None], words.pieces], dim=1)
        return [(self.table.weight, _piece_rows(pieces, words.bags)), of_ngrams]

    def _sum_of_pieces(self, pieces: Bags) -> Tensor:
        if isinstance(self.table, QuantizedEmbedding):
            return pieces.sum_of(self.table.rows)
        return pieces.sum(self.table.weight, sparse=self.table.sparse)

    def _ngram_rows(self, characters: Tensor, bags: type[Bags]) -> Bags:
        return self.hasher.ngrams(characters, 3, 4, self.ngrams.num_embeddings, bags)


def _piece_rows(pieces: Tensor, bags: type[Bags]) -> Bags:
    return bags.of(pieces[..., None], pieces != PAD_ID)


class _StartsAtZero(nn.Embedding):
    """So that a row which training never reached adds nothing."""

    def reset_parameters(self) -> None:
        init.zeros_(self.weight)


def make_words(config: SentenceModelConfig) -> ClosedWords | OpenWords:
    if config.word_inputs == "open":
        return OpenWords(config)
    return ClosedWords(
        config.vocab_size, config.embedding_size, frozen=config.freeze_embeddings, unknown_rate=config.unknown_word_rate
    )


class WordProjection(nn.Module):
    """`z = norm(W x + MLP(x))`: all the depth of the default model lies here, where it is paid once for each word."""

    def __init__(self, input_size: int, mlp_size: int, size: int) -> None:
        super().__init__()
        self.direct, self.norm = Linear(input_size, size), nn.LayerNorm(size)
        self.hidden, self.output = Linear(input_size, mlp_size), Linear(mlp_size, size, bias=False)

    def forward(self, vectors: Tensor) -> Tensor:
        hidden = F.gelu(self.hidden(vectors), approximate="tanh")
        return self.norm(self.direct(vectors) + self.output(hidden))


class WordContext(nn.Module):
    """`z = norm(W x)`, then `z + relu(convolution of z over the words around)`: `[nodes, input]` to `[nodes, size]`."""

    def __init__(self, input_size: int, size: int, window: int) -> None:
        super().__init__()
        self.window = window
        self.projection, self.norm = Linear(input_size, size), nn.LayerNorm(size)
        self.convolution = Linear(window * size, size)

    def forward(self, vectors: Tensor, packing: Packing, positions: Tensor) -> Tensor:
        states, around = self.norm(self.projection(vectors)), words_around(packing, positions, self.window)
        return states + F.relu(self.convolution(gather_windows(states, around)))


def words_around(packing: Packing, positions: Tensor, window: int) -> Tensor:
    """`[nodes, window]`: the nodes of the words around each word in reading order, which a tree's nodes are not in.

    Beyond a text's ends, and around a node with no word, that is one past the last node.
    """
    reach, is_word = window // 2, positions > 0
    # Each text's words get a run of places, with empty places between the runs, and a last one for the other nodes.
    places = packing.numbers - packing.ranks + reach * (packing.segments + 1) + positions
    last = packing.size + reach * (3 * packing.batch + 2)
    nodes = positions.new_full((last + 1,), packing.size).scatter(0, places.where(is_word, last), packing.numbers)
    around = places[:, None] + torch.arange(-reach, reach + 1, device=packing.device)
    return nodes[around].masked_fill(~is_word[:, None], packing.size)
