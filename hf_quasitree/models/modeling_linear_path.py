"""A linear model over hashed n-grams, whose logits are added to the network's."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import initialization as init

from .inputs_ngrams import MULTIPLIER, Bags, Hasher
from .inputs_packing import Packing, full_precision
from .inputs_words import Words, words_around


class LinearPath(nn.Module):
    """TF-IDF in two parts: words with pairs of words, and character 2- to 5-grams. It is fitted, not trained.

    A row of `table` holds an n-gram's weights times its IDF, and last that IDF squared. So each part's logits are
    `sum(weights * idf) / sqrt(sum(idf^2))` over the n-grams of the text. In a pair, those of a word that both texts
    have are other features than those of a word that only one has. Closed word inputs have no characters, so there
    an id stands for a word's hash, and the second part is left out.
    """

    table: Tensor

    def __init__(self, buckets: int, outputs: int) -> None:
        super().__init__()
        self.hasher = Hasher()
        self.register_buffer("table", torch.empty(buckets, outputs + 1))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        init.zeros_(self.table)

    def forward(self, words: Words, positions: Tensor, exact_match: Tensor | None, packing: Packing) -> Tensor:
        """From packed fields to `[batch, outputs]`."""
        if words.characters is None:
            by_node = [bags.sum(self.table) for bags in self.ngrams(words, positions, exact_match, packing)]
        else:
            hashes, by_characters = map(words.by_node, self.of_words(words.characters, exact_match))
            by_node = [self._word_rows(hashes, positions, packing).sum(self.table), by_characters]
        sums = full_precision(packing.sum(torch.cat(by_node, dim=1))).sum(1).unflatten(1, (len(by_node), -1))
        return (sums[..., :-1] / sums[..., -1:].clamp(min=1).sqrt()).sum(1)

    def of_words(self, characters: Tensor, exact_match: Tensor | None) -> tuple[Tensor, Tensor]:
        """What depends on each word alone: its hash, and the sum of its character n-grams' rows."""
        characters = _mark_matches(characters, exact_match)
        return self.hasher.words(characters), self._character_rows(characters).sum(self.table)

    def ngrams(self, words: Words, positions: Tensor, exact_match: Tensor | None, packing: Packing) -> list[Bags]:
        """The rows of each part."""
        if words.characters is not None:
            characters = _mark_matches(words.characters, exact_match)
            return [
                self._word_rows(self.hasher.words(characters), positions, packing),
                self._character_rows(characters),
            ]
        if words.ids.is_floating_point():
            raise ValueError("This model's linear path reads the words' ids. Pass input_ids, not inputs_embeds.")
        return [self._word_rows(words.ids if exact_match is None else 2 * words.ids + exact_match, positions, packing)]

    def _word_rows(self, words: Tensor, positions: Tensor, packing: Packing) -> Bags:
        previous = F.pad(words, (0, 1))[words_around(packing, positions, 3)[:, 0]]
        rows = torch.stack([words, MULTIPLIER * (previous + 1) + words], dim=1) % self.table.shape[0]
        return Bags.of(rows[:, None], positions[:, None] > 0)

    def _character_rows(self, characters: Tensor) -> Bags:
        return self.hasher.ngrams(characters, 2, 5, self.table.shape[0])


def _mark_matches(characters: Tensor, exact_match: Tensor | None) -> Tensor:
    """Moves the characters of a word that both texts have beyond Unicode, where they are unlike any other."""
    return characters if exact_match is None else characters + 2**21 * exact_match[:, None] * (characters != 0)
