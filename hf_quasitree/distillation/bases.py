"""Making a base: a small model that learns to give a teacher's sentence embeddings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from transformers import PrinterCallback, ProgressCallback, TrainingArguments

from ..augmentation.mail import MailWriter
from ..augmentation.noise import NoisyRows
from ..configuration.quasitree import QuasiTreeConfig
from ..data.privacy import TextCounter
from ..data.rare_words import ordinary_words
from ..encoder_names import CHAIN
from ..layers.text_pooling import TextPooling
from ..loop.resuming import resumed_tokenizer
from ..loop.table_rows import CountedRows
from ..loop.trainer import QuasiTreeTrainer
from ..models.modeling_quasitree import QuasiTreeModel
from ..models.tokenization_quasitree import QuasiTreeTokenizer
from ..text.segmenting import WordRules
from ..text.special_tokens import SPECIAL_TOKENS
from .pieces import choose_pieces, in_order, piece_table
from .similarity import NearNeighbours, similarity_loss
from .teachers import EncoderTeacher

BASE = {"encoder": CHAIN, "embedding_size": 256, "word_mlp_size": 256, "hidden_size": 128, "unknown_word_rate": 0.0}
"""The config of a base, from which that of a model that starts from one is made."""
WORD_RULES = WordRules(skip_markup=True, join_unspaced=True, fold_letters=True)
SCHEDULE = {
    "optim": "adamw_torch",
    "learning_rate": 3e-3,
    "weight_decay": 0.01,
    "max_grad_norm": 0.0,
    "warmup_steps": 0.03,
    "num_train_epochs": 5,
    "per_device_train_batch_size": 128,
    "per_device_eval_batch_size": 128,
    "prediction_loss_only": True,
    "report_to": [],
}
TABLE_RATE = 1e-2
_FIXED_BY_THE_TABLES = (
    *("vocab_size", "vocabulary_id", "embedding_size", "table_bits", "table_rows"),
    *("ngram_size", "ngram_buckets", "sentence_size"),
)
_COMMONEST_WORDS = 20_000
_TEXTS_AT_ONCE = 10_000


def base_tokenizer(
    teacher: EncoderTeacher, words: Counter[str], training: TrainingArguments, *, language: str, pieces: int
) -> QuasiTreeTokenizer:
    """With the teacher's pieces that suit `words` and the language, or with those of the run that is resumed.

    The language's commonest words stand in for the texts' rare ones, which may have no say in a vocabulary.
    """
    if resumed := resumed_tokenizer(training):
        return resumed
    words = words | Counter(islice(ordinary_words(language), _COMMONEST_WORDS))
    return chain_tokenizer(choose_pieces(teacher, words, pieces), language, WORD_RULES)


def chain_tokenizer(pieces: Iterable[str], language: str, rules: WordRules) -> QuasiTreeTokenizer:
    ids = {token: number for number, token in enumerate([*SPECIAL_TOKENS, *pieces])}
    return QuasiTreeTokenizer(
        ids, tree="dependency", parser="chain", language=language, open_words=True, word_rules=rules.as_settings()
    )


def new_base(
    teacher: EncoderTeacher, tokenizer: QuasiTreeTokenizer, words: Counter[str], config: Mapping[str, Any] = BASE
) -> QuasiTreeModel:
    """A model that starts as a static embedding: the mean of the teacher's vectors for a text's pieces."""
    return static_base(tokenizer, teacher.vectors_of_pieces(in_order(tokenizer._vocabulary)), words, config)


def static_base(
    tokenizer: QuasiTreeTokenizer, piece_vectors: np.ndarray, words: Counter[str], config: Mapping[str, Any] = BASE
) -> QuasiTreeModel:
    """A model whose embedding of a text is the mean of its pieces' vectors. Those are in the order of their ids."""
    fields = {**config, "vocab_size": len(tokenizer), "vocabulary_id": tokenizer._vocabulary_id}
    vectors, way_back = piece_table(piece_vectors, tokenizer._vocabulary, words, fields["embedding_size"])
    fields["sentence_size"], fields["embedding_size"] = way_back.shape
    model = QuasiTreeModel(QuasiTreeConfig(**fields))
    assert isinstance(model.pooling, TextPooling)
    with torch.no_grad():
        model.get_input_embeddings().weight.copy_(F.pad(vectors, (0, 0, len(SPECIAL_TOKENS), 0)))
        model.pooling.embed.weight.zero_()[:, : fields["embedding_size"]] = way_back
        model.pooling.weigh.weight.zero_()
    return model


def base_from_tables(earlier: QuasiTreeModel, config: Mapping[str, Any] = BASE) -> QuasiTreeModel:
    """A model with another base's vocabulary, which starts from its tables of pieces and n-grams."""
    kept = {name: getattr(earlier.config, name) for name in _FIXED_BY_THE_TABLES}
    model = QuasiTreeModel(QuasiTreeConfig(**{**config, **kept}))
    assert isinstance(model.pooling, TextPooling) and isinstance(earlier.pooling, TextPooling)
    model.inputs.words.load_state_dict(earlier.inputs.words.state_dict())
    width = model.inputs.words.size
    with torch.no_grad():
        model.pooling.embed.weight.zero_()[:, :width] = earlier.pooling.embed.weight[:, :width]
        model.pooling.weigh.weight.zero_()
    return model


def counted_texts(texts: Sequence[str], tokenizer: QuasiTreeTokenizer) -> Iterator[CountedRows]:
    counter = TextCounter()
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        part = texts[start : start + _TEXTS_AT_ONCE]
        rows = tokenizer._reader().encode([part], limit=tokenizer.model_max_length, truncate=True)
        yield CountedRows(rows, counter.count_rows([text] for text in part))


def distillation_trainer(
    model: QuasiTreeModel,
    tokenizer: QuasiTreeTokenizer,
    texts: Sequence[str],
    vectors: np.ndarray,
    arguments: TrainingArguments,
    *,
    held_out: int,
    table_rate: float = TABLE_RATE,
) -> QuasiTreeTrainer:
    """The model reads noisy texts, and learns the teacher's `vectors` for the clean ones.

    The first `held_out` texts are for evaluation.
    """
    to_learn = texts[held_out:]
    mail = MailWriter(tokenizer.language, to_learn)
    noisy = NoisyRows([(text,) for text in to_learn], {"labels": vectors[held_out:]}, tokenizer, mail)
    clean = [{**tokenizer(texts[row], truncation=True), "labels": vectors[row]} for row in range(held_out)]
    trainer = _NeighbourTrainer(
        model=model,
        args=arguments,
        train_dataset=noisy,
        eval_dataset=clean,
        processing_class=tokenizer,
        compute_loss_func=lambda output, labels, **_: similarity_loss(output.pooler_output, labels),
        embedding_learning_rate=table_rate,
    )
    trainer.remove_callback(PrinterCallback)
    trainer.remove_callback(ProgressCallback)
    return trainer


class _NeighbourTrainer(QuasiTreeTrainer):
    def _get_train_sampler(self, train_dataset: Any = None) -> NearNeighbours:
        return NearNeighbours(self.train_dataset.columns["labels"], self.args.seed)
