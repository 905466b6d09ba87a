"""Making a base: a small model that learns to give a teacher's sentence embeddings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import PrinterCallback, ProgressCallback, TrainingArguments

from ..models.configuration_quasitree import QuasiTreeConfig
from ..models.modeling_quasitree import QuasiTreeModel
from ..models.text_special_tokens import SPECIAL_TOKENS
from ..models.tokenization_quasitree import QuasiTreeTokenizer
from .noise import Greeter, NoisyRows
from .pieces import make_piece_table
from .teachers import EncoderTeacher
from .trainer import QuasiTreeTrainer

BASE = {
    "word_inputs": "open",
    "embedding_size": 256,
    "unknown_word_rate": 0.0,
    "tree": "dependency",
    "word_window": 3,
    "hidden_size": 96,
    "num_hidden_layers": 2,
    "layer_norm": True,
    "pooling": "weighted",
}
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
    "report_to": "none",
}


def new_base(
    teacher: EncoderTeacher, texts: Sequence[str], *, language: str, pieces: int, overrides: Mapping[str, Any] = {}
) -> tuple[QuasiTreeModel, QuasiTreeTokenizer]:
    """A model that starts as a static embedding: the mean of the teacher's vectors for a text's pieces."""
    fields = {**BASE, **overrides}
    table = make_piece_table(teacher, texts, size=pieces, width=fields["embedding_size"])
    vocabulary = {piece: number for number, piece in enumerate([*SPECIAL_TOKENS, *table.pieces])}
    tokenizer = QuasiTreeTokenizer(vocabulary, tree=fields["tree"], parser="chain", language=language, open_words=True)
    fields["sentence_size"], fields["embedding_size"] = table.way_back.shape
    model = QuasiTreeModel(QuasiTreeConfig(**fields, vocab_size=len(tokenizer), vocabulary_id=tokenizer._vocabulary_id))
    assert model.pooling is not None
    with torch.no_grad():
        model.get_input_embeddings().weight.copy_(F.pad(table.vectors, (0, 0, len(SPECIAL_TOKENS), 0)))
        model.pooling.embed.weight.zero_()[:, : fields["embedding_size"]] = table.way_back
        model.pooling.weigh.weight.zero_()
    return model, tokenizer


def distillation_trainer(
    model: QuasiTreeModel,
    tokenizer: QuasiTreeTokenizer,
    texts: Sequence[str],
    vectors: np.ndarray,
    arguments: TrainingArguments,
    *,
    held_out: int,
    table_rate: float,
) -> QuasiTreeTrainer:
    """The model reads noisy texts, and learns the teacher's `vectors` for the clean ones. The loss is 1 - cosine.

    The first `held_out` texts are for evaluation.
    """
    noisy = NoisyRows(
        [(text,) for text in texts[held_out:]], {"labels": vectors[held_out:]}, tokenizer, Greeter(tokenizer.language)
    )
    clean = [{**tokenizer(texts[row], truncation=True), "labels": vectors[row]} for row in range(held_out)]
    trainer = QuasiTreeTrainer(
        model=model,
        args=arguments,
        train_dataset=noisy,
        eval_dataset=clean,
        processing_class=tokenizer,
        compute_loss_func=_cosine_loss,
        embedding_learning_rate=table_rate,
    )
    trainer.remove_callback(PrinterCallback)
    trainer.remove_callback(ProgressCallback)
    return trainer


def _cosine_loss(output: Any, labels: Tensor, num_items_in_batch: Any = None) -> Tensor:
    return 1 - F.cosine_similarity(output.pooler_output, labels.float()).mean()
