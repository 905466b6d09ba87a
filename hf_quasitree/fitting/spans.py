"""The `Trainer` of a tagger. It takes the splits as they were prepared, and judges whole spans."""

from __future__ import annotations

from typing import Any

import datasets
import numpy as np
import torch
from transformers import DataCollatorForTokenClassification
from transformers.trainer_utils import PredictionOutput

from ..augmentation.tagged_rows import TaggedRows
from ..data.rare_words import RareWords
from ..evaluation.calibration import fit_scale
from ..evaluation.evaluators import judge
from ..loop.trainer import QuasiTreeTrainer
from ..serving.text_model import batches_by_length
from ..serving.with_torch import TorchModel

_SHIFTS = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, -0.5)
_LEAST_GAIN = 0.003
_CHARACTERS_A_BATCH = 16_384


class TaggingTrainer(QuasiTreeTrainer):
    def __init__(self, *, train_dataset: datasets.Dataset, compute_metrics: Any, **options: Any) -> None:
        model, tokenizer = options["model"], options["processing_class"]
        texts, labels = _texts_and_marks(train_dataset, TorchModel(model, tokenizer))
        hides = "public_texts" in train_dataset.column_names
        rare = RareWords(texts, tokenizer._vocabulary.knows, tokenizer.language) if hides else None
        rows = TaggedRows(texts, list(labels), model.config, tokenizer, rare, varies=True)
        super().__init__(train_dataset=rows, data_collator=DataCollatorForTokenClassification(tokenizer), **options)

    def train(self, *args: Any, **kwargs: Any) -> Any:
        output = super().train(*args, **kwargs)
        self._balance(*_texts_and_marks(self.eval_dataset, self._tagger()))
        return output

    def evaluate(self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval") -> Any:
        metrics = self.predict(eval_dataset or self.eval_dataset, metric_key_prefix=metric_key_prefix).metrics
        self.log(metrics)
        self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def predict(self, test_dataset: Any, ignore_keys: Any = None, metric_key_prefix: str = "test") -> PredictionOutput:
        """Its predictions are answers, and its labels `Marks`."""
        tagger = self._tagger()
        texts, labels = _texts_and_marks(test_dataset, tagger)
        answers = tagger._outputs(texts, embed=False)
        figures = judge(tagger.task).measure(answers, labels) | {"loss": self._run(texts, labels)[0]}
        return PredictionOutput(
            answers, labels, {f"{metric_key_prefix}_{name}": value for name, value in figures.items()}
        )

    def _tagger(self) -> TorchModel:
        return TorchModel(self.model.eval(), self.processing_class, truncation=True)

    @torch.no_grad()
    def _run(self, texts: list[str], labels: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The loss, and the logits and numbers of the rows' intents."""
        rows, losses, logits = TaggedRows(texts, list(labels), self.model.config, self.processing_class), [], []
        batches = list(batches_by_length(np.array(list(map(len, texts))), _CHARACTERS_A_BATCH))
        for numbers in batches:
            batch = self._prepare_inputs(self.data_collator(rows.__getitems__(numbers.tolist())))
            output = self.model(**batch, valid_tags=False)
            losses.append(output.loss.item() * len(numbers))
            logits.append(output.get("intent_logits", output.logits[:, 0]).float().cpu().numpy())
        return sum(losses) / len(texts), np.concatenate(logits), np.array(rows.intents)[np.concatenate(batches)]

    @torch.no_grad()
    def _balance(self, texts: list[str], labels: np.ndarray) -> None:
        """On dev: lower the tag O where that gains in F1, as it does when names are new, and calibrate the intents."""
        head, tagger, figures = self.model.head, self._tagger(), {}
        outside = head.tags.bias[self.model.config.label2id["O"]]
        trained = outside.item()
        for shift in _SHIFTS:
            outside.fill_(trained - shift)
            f1 = judge(tagger.task).measure(tagger._outputs(texts, embed=False), labels)["f1"]
            figures[shift] = f1 - _LEAST_GAIN * abs(shift)
        outside.fill_(trained - max(figures, key=figures.__getitem__))
        _, logits, intents = self._run(texts, labels)
        if (intents >= 0).any():
            scale = fit_scale(logits[intents >= 0], intents[intents >= 0])
            head.intent.weight *= scale
            head.intent.bias *= scale


def _texts_and_marks(split: datasets.Dataset, tagger: TorchModel) -> tuple[list[str], np.ndarray]:
    columns = split.select_columns(["texts", "labels"])[:]
    return [text for (text,) in columns["texts"]], tagger.task.from_column(columns["labels"])
