"""The model from which the sentiment model starts: the base, with all that it knows of a piece in that piece's row."""

from __future__ import annotations

from itertools import chain

import numpy as np
import torch
import torch.nn.functional as F
from base_targets import ON_OPINIONS, expected_stars
from quick_teachers import QuickClassifier
from torch import Tensor

from hf_quasitree import QuasiTreeForSequenceClassification, QuasiTreeModel, QuasiTreeTokenizer
from hf_quasitree.data.labels.sst import LABELS
from hf_quasitree.distillation.bases import chain_tokenizer
from hf_quasitree.distillation.pieces import in_order
from hf_quasitree.layers.basic import VECTOR_DEVIATION
from hf_quasitree.layers.words import Words
from hf_quasitree.layouts.bags import PackedBags
from hf_quasitree.packaged import packaged_checkpoint
from hf_quasitree.tasks.classes import Classes
from hf_quasitree.text.special_tokens import SPECIAL_TOKENS
from hf_quasitree.text.vocabulary import CONTINUES
from sentiment.written_rows import GROUPS

ON_FILMS = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
KINDS = [
    [word.lower() for name in names.split() for word in GROUPS[name] if " " not in word]
    for names in ("religion sexuality race nationality", "members", "faith", "country")
]
"""Words that can take each other's place in a sentence."""
_OPINION_WIDTH = 4
_NEIGHBOURS = 8


@torch.no_grad()
def starting_model(rated_words: list[str]) -> tuple[QuasiTreeForSequenceClassification, QuasiTreeTokenizer]:
    """A row has the principal components of its piece's vector, and what two teachers think of it as a word.

    No n-grams are left, since they would tell apart words that have the same row.
    """
    base = QuasiTreeModel.from_pretrained(packaged_checkpoint("base"))
    vocabulary = QuasiTreeTokenizer.from_pretrained(packaged_checkpoint("base"))._vocabulary
    pieces = list(dict.fromkeys([*in_order(vocabulary), *chain.from_iterable(KINDS)]))
    tokenizer = chain_tokenizer(pieces, "en", vocabulary.rules)

    spelled = {name: torch.from_numpy(field).long() for name, field in vocabulary.look_up(pieces).items()}
    vectors = base.inputs.words(Words(spelled["input_ids"], spelled["piece_ids"], spelled["character_ids"], PackedBags))
    width = base.config.embedding_size
    vectors[[piece.startswith(CONTINUES) for piece in pieces], width:] = 0
    vectors = F.pad(vectors, (0, 0, len(SPECIAL_TOKENS), 0))
    english = vectors[: vocabulary.rules.english_ids]
    axes = torch.linalg.eigh(english.T @ english).eigenvectors[:, _OPINION_WIDTH - width :]
    axes = axes @ torch.linalg.qr(torch.randn(axes.shape[1], axes.shape[1])).Q  # So that 4 bits suit every column.
    table = torch.cat([vectors @ axes, _opinions(tokenizer, rated_words)], dim=1)
    level_groups(table, tokenizer)

    weights = base.state_dict() | {"inputs.words.table.weight": table, "inputs.words.ngrams.weight": torch.zeros(1, 1)}
    for name in base.get_input_embeddings().state_dict():
        del weights[f"inputs.words.table.{name}"]
    for name in ("inputs.projection.direct.weight", "inputs.projection.hidden.weight", "pooling.embed.weight"):
        for_words, rest = weights[name].tensor_split([vectors.shape[1]], dim=1)
        for_opinions = for_words.std() * torch.randn(len(rest), _OPINION_WIDTH)
        weights[name] = torch.cat([for_words @ axes, for_opinions, torch.zeros(len(rest), 1), rest], dim=1)

    config = base.config
    config.update({"vocab_size": len(tokenizer), "vocabulary_id": tokenizer._vocabulary_id, "table_bits": 32})
    config.update({"ngram_size": 1, "ngram_buckets": 1, **Classes(tuple(LABELS["fine"])).config_fields()})
    config.update({"unknown_word_rate": 0.03, "embedding_dropout": 0.3, "output_dropout": 0.2, "phrase_labels": True})
    model = QuasiTreeForSequenceClassification(config)
    model.model.load_state_dict(weights)
    model.head.output.weight.zero_()
    return model, tokenizer


def _opinions(tokenizer: QuasiTreeTokenizer, words: list[str]) -> Tensor:
    """`[pieces, _OPINION_WIDTH]`, so that words beyond the labelled rows count too. Any other piece has zeros."""
    ids = tokenizer._vocabulary.main_ids
    stars = QuickClassifier(ON_OPINIONS).answers(words).astype(np.float32)
    is_piece = np.array([word in ids for word in words])
    own = [word for word in words if word in ids]
    films = QuickClassifier(ON_FILMS).answers(own).astype(np.float32)
    stars = stars[is_piece]
    found = np.column_stack(
        [expected_stars(stars), stars[:, 0] - stars[:, 2], stars[:, 4] - stars[:, 2], films @ [-1, 1]]
    )
    table = torch.zeros(len(tokenizer), _OPINION_WIDTH)
    table[[ids[word] for word in own]] = torch.from_numpy(
        VECTOR_DEVIATION * (found - found.mean(0)) / found.std(0)
    ).float()
    return table


@torch.no_grad()
def level_groups(table: Tensor, tokenizer: QuasiTreeTokenizer) -> None:
    """Gives the words of each of `KINDS` the mean of their rows."""
    for words in KINDS:
        rows = tokenizer.convert_tokens_to_ids(words)
        table[rows] = table[rows].mean(0)


@torch.no_grad()
def carry_over(table: Tensor, before: Tensor, english: Tensor, foreign: Tensor) -> None:
    """Moves each `foreign` row as its nearest `english` rows have moved, and gives it their teachers' opinions."""
    start = before.clone()
    start[:, -_OPINION_WIDTH:] = 0
    changes = table[english] - start[english]
    directions = F.normalize(start[english])
    for rows in foreign.split(4096):
        cosines, nearest = (F.normalize(start[rows]) @ directions.T).topk(_NEIGHBOURS)
        shares = (20 * cosines).softmax(1) * cosines.clamp(min=0)
        table[rows] = start[rows] + (shares[..., None] * changes[nearest]).sum(1)
