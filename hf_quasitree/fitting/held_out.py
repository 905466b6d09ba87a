"""A trained model's predictions for rows that it did not learn from. Calibration and the figures come from these."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import datasets
import numpy as np

from ..data.prepared_corpus import PreparedCorpus, labels_of
from ..loop.trainer import QuasiTreeTrainer
from ..serving.with_torch import TorchModel
from ..tasks.heads import Heads, Labels, Outputs
from ..tasks.spans import TagLogits, tag_logits
from .off_topic import nearness
from .rows import node_rows


@dataclass(frozen=True)
class HeldOut:
    labels: Labels
    logits: np.ndarray
    """`[rows, labels]`, from the head for whole texts."""
    tags: Sequence[TagLogits]
    """For a tagger, the logits of each row's tags."""
    nearness: np.ndarray
    """Each row's cosine to the nearest centre of the training texts. It is empty if the model has no centres."""

    @classmethod
    def predict(cls, trainer: QuasiTreeTrainer, prepared: PreparedCorpus, split: datasets.Dataset) -> HeldOut:
        model = TorchModel(trainer.model.eval(), prepared.tokenizer, truncation=True)
        if prepared.heads.spans:
            rows = model._encode([[text for (text,) in split["texts"]]])  # The split has no offsets of its words.
            logits, by_word = model.tagger_logits(rows)
            tags = tag_logits(rows, by_word)
        else:
            logits = trainer.predict(split).predictions  # It shares the work among processes.
            tags = []
        cosines = nearness(model, node_rows(split)) if trainer.model.config.centres else np.zeros(0)
        return cls(labels_of(split), logits, tags, cosines)

    @classmethod
    def join(cls, parts: Sequence[HeldOut]) -> HeldOut:
        return cls(
            Labels.join([part.labels for part in parts]),
            np.concatenate([part.logits for part in parts]),
            [row for part in parts for row in part.tags],
            np.concatenate([part.nearness for part in parts]),
        )

    def outputs(self, heads: Heads) -> Outputs:
        """The logits, with any tags decoded into spans."""
        return Outputs(self.logits, heads.spans.decode(self.tags) if heads.spans else ())
