"""Giving the English model a piece, and a row to start from, for the words of every language."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from itertools import islice

import torch
from base_vocabulary import choose_world_pieces, may_be_a_piece, single_letters, vocabulary_of
from quick_teachers import QuickEncoder
from starting_rows import starting_rows
from world_text import World

from hf_quasitree import QuasiTreeModel, QuasiTreeTokenizer
from hf_quasitree.distillation.bases import WORD_RULES, chain_tokenizer
from hf_quasitree.distillation.pieces import count_uses, in_order
from hf_quasitree.text.special_tokens import SPECIAL_TOKENS

PIECES = 256_000
_ENGLISH_WORDS = 9000
_USES_TO_BE_A_TRANSLATION = 5
_USES_TO_BE_ENGLISH = 20
_SHARE_TO_BE_FOREIGN = 3e-5


def world_tokenizer(
    english: QuasiTreeTokenizer, words: Counter[str], world: World, teacher: QuickEncoder
) -> QuasiTreeTokenizer:
    """The English pieces, then common English `words` that were cut into several, then the rest, the most used first.

    Without pieces of their own, such words would be taken for the stems of other languages.
    """
    pieces = in_order(english._vocabulary)
    cut = (word for word, _ in words.most_common() if word not in english._vocabulary.ids and may_be_a_piece(word))
    pieces += islice(filter(str.isascii, cut), _ENGLISH_WORDS)
    room = PIECES - len(SPECIAL_TOKENS) - len(pieces)
    foreign = choose_world_pieces(pieces, single_letters(teacher.pieces), world.shares, world.weights, room)

    vocabulary = vocabulary_of([*pieces, *foreign], len(english))
    uses: Counter[int] = Counter()
    for language, own in world.shares.items():
        uses.update(count_uses(vocabulary, _in_a_billion(own, world.weights[language])))
    foreign.sort(key=lambda piece: -uses[vocabulary.ids[piece]])
    return chain_tokenizer([*pieces, *foreign], "en", replace(WORD_RULES, english_ids=len(english)))


@torch.no_grad()
def add_rows(
    model: QuasiTreeModel,
    english: QuasiTreeTokenizer,
    tokenizer: QuasiTreeTokenizer,
    words: Counter[str],
    world: World,
    teacher: QuickEncoder,
) -> None:
    """An English word keeps its vector, unless English hardly uses it and another language does. Endings are zeros."""
    vocabulary = tokenizer._vocabulary
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    model.config.vocabulary_id = tokenizer._vocabulary_id
    table = model.get_input_embeddings().weight
    table[len(english) :] = 0
    last_english = len(english) + _ENGLISH_WORDS
    for word in tokenizer.convert_ids_to_tokens(list(range(len(english), last_english))):
        table[vocabulary.ids[word]] = table[english._vocabulary.pieces(word)].sum(0)

    uses = count_uses(vocabulary, words)
    english_rows = {
        word: table[number]
        for word, number in vocabulary.ids.items()
        if number < last_english and word.isascii() and word.isalpha() and words[word] >= _USES_TO_BE_A_TRANSLATION
    }
    common = (word for own in world.shares.values() for word, share in own.items() if share > _SHARE_TO_BE_FOREIGN)
    in_foreign_use = {vocabulary.pieces(word)[0] for word in common}
    for number, row in starting_rows(vocabulary, world.shares, english_rows, teacher, list(world.alone)).items():
        if number >= last_english or (uses[number] < _USES_TO_BE_ENGLISH and number in in_foreign_use):
            table[number] = row


def _in_a_billion(shares: dict[str, float], weight: float) -> Counter[str]:
    return Counter({word: round(1e9 * weight * share) for word, share in shares.items()})
