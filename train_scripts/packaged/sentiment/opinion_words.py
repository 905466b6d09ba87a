"""Rows of their own for other languages' words of praise and blame, which their pieces would not give away."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

import base_texts
import torch
from quick_training import Encoder
from torch import Tensor, nn

from hf_quasitree import QuasiTreeForSequenceClassification, QuasiTreeTokenizer
from hf_quasitree.distillation.bases import chain_tokenizer
from hf_quasitree.distillation.pieces import in_order
from hf_quasitree.text.vocabulary import LONGEST_PIECE
from sentiment.translations import POLARITIES

_SHORTEST = 5
_LEAST_OPINION = 0.6


@torch.no_grad()
def _opinions_of(model: QuasiTreeForSequenceClassification, encoder: Encoder, texts: list[str]) -> Tensor:
    """From -1 for a text that is surely negative to 1."""
    chances = model.head(encoder.in_bulk(texts).float())[0].softmax(1)
    return chances @ POLARITIES


def _meanings(data: Path, tokenizer: QuasiTreeTokenizer) -> dict[str, list[int]]:
    """For each word of the dictionaries that is no piece, the English pieces that it translates."""
    vocabulary = tokenizer._vocabulary
    english = set(map(vocabulary.spelling, base_texts.word_shares("en")))
    found = defaultdict(list)
    for pairs in base_texts.translations(data / "world" / "dictionaries").values():
        for original, translation in pairs:
            word = vocabulary.spelling(translation)
            is_new = word not in vocabulary.ids and word not in english
            is_word = word.isalpha() and _SHORTEST <= len(word) <= LONGEST_PIECE
            if is_new and is_word and original in vocabulary.main_ids:
                found[word].append(vocabulary.ids[original])
    return found


@torch.no_grad()
def add_opinion_words(
    model: QuasiTreeForSequenceClassification, tokenizer: QuasiTreeTokenizer, data: Path
) -> QuasiTreeTokenizer:
    """Each gets the mean row of its English meanings. Returns the tokenizer that has them."""
    meanings = _meanings(data, tokenizer)
    originals = sorted({number for own in meanings.values() for number in own})
    opinions = torch.zeros(len(tokenizer))
    encoder = Encoder(model.model, tokenizer)
    opinions[originals] = _opinions_of(model, encoder, tokenizer.convert_ids_to_tokens(originals))
    words = [word for word, own in meanings.items() if opinions[own].mean().abs() >= _LEAST_OPINION]

    table = model.get_input_embeddings()
    rows = torch.stack([table.weight[meanings[word]].mean(0) for word in words])
    table.weight = nn.Parameter(torch.cat([table.weight, rows]))
    table.num_embeddings = len(table.weight)
    tokenizer = chain_tokenizer([*in_order(tokenizer._vocabulary), *words], "en", tokenizer._vocabulary.rules)
    model.config.update({"vocab_size": len(tokenizer), "vocabulary_id": tokenizer._vocabulary_id})
    return tokenizer
