"""A linear model over hashed n-grams, whose logits are added to the network's."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from transformers import initialization as init

from ..layouts.bags import Bags
from ..layouts.packing import Packing
from ..text.vocabulary import HASH_MULTIPLIER
from .ngrams import Hasher
from .words import Words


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
        return self.read_texts(*self.read_words(words, exact_match), positions, packing)

    def read_words(self, words: Words, exact_match: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """What depends on each word alone: its hash, and the sum of any character n-grams' rows."""
        hashes, characters = self._spell(words, exact_match)
        return hashes, None if characters is None else self._character_rows(characters, words.bags).sum(self.table)

    def read_texts(self, hashes: Tensor, by_characters: Tensor | None, positions: Tensor, packing: Packing) -> Tensor:
        by_words = self._word_rows(hashes, positions, packing).sum(self.table)
        parts = [by_words] if by_characters is None else [by_words, by_characters]
        sums = packing.sum(torch.cat(parts, dim=1)).sum(1).unflatten(1, (len(parts), -1))
        return (sums[..., :-1] / sums[..., -1:].clamp(min=1).sqrt()).sum(1)

    def ngrams(self, words: Words, positions: Tensor, exact_match: Tensor | None, packing: Packing) -> list[Bags]:
        """The rows of each part."""
        hashes, characters = self._spell(words, exact_match)
        by_words = self._word_rows(hashes, positions, packing)
        return [by_words] if characters is None else [by_words, self._character_rows(characters, words.bags)]

    def _spell(self, words: Words, exact_match: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """Each word's hash, and any characters. Both differ for a word that the other text has too."""
        if words.characters is not None:
            characters = _mark_matches(words.characters, exact_match)
            return self.hasher.words(characters), characters
        if words.ids.is_floating_point():
            raise ValueError("This model's linear path reads the words' ids. Pass input_ids, not inputs_embeds.")
        return words.ids if exact_match is None else 2 * words.ids + exact_match, None

    def _word_rows(self, words: Tensor, positions: Tensor, packing: Packing) -> Bags:
        is_word = positions > 0
        places = (packing.numbers - packing.ranks + positions) * is_word  # In reading order, from 1.
        in_order = words.new_zeros(packing.size + 1).scatter(0, places, words)
        previous = in_order[places - 1] * (positions > 1)
        rows = torch.stack([words, HASH_MULTIPLIER * (previous + 1) + words], dim=1) % self.table.shape[0]
        return packing.bags.of(rows[:, None], is_word[:, None])

    def _character_rows(self, characters: Tensor, bags: type[Bags]) -> Bags:
        return self.hasher.ngrams(characters, 2, 5, self.table.shape[0], bags)


def _mark_matches(characters: Tensor, exact_match: Tensor | None) -> Tensor:
    """Moves the characters of a word that both texts have beyond Unicode, where they are unlike any other."""
    return characters if exact_match is None else characters + 2**21 * exact_match[:, None] * (characters != 0)
