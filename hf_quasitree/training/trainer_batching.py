"""The part of `QuasiTreeTrainer` that makes batches."""

from __future__ import annotations

from typing import Any

import datasets
from transformers import DataCollatorWithPadding, Trainer
from transformers.trainer_utils import has_length

from .flat_rows import FlatRows
from .sampling import SimilarLengths


class BatchingTrainer(Trainer):
    data_collator: Any

    def create_accelerator_and_postprocess(self) -> None:
        if self.args.accelerator_config.dispatch_batches is None:  # Dispatching a stream needs batches of one width.
            self.args.accelerator_config.dispatch_batches = False
        super().create_accelerator_and_postprocess()

    def _get_dataloader(
        self, dataset: Any, description: str, batch_size: int, sampler_fn: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        collator, rows = self.data_collator, None
        if isinstance(dataset, datasets.Dataset) and collator == DataCollatorWithPadding(self.processing_class):
            rows = FlatRows.of(self._remove_unused_columns(dataset, description=description))
        if rows is None:
            return super()._get_dataloader(dataset, description, batch_size, sampler_fn, *args, **kwargs)
        self.data_collator = rows
        try:
            numbers, sampler = range(len(dataset)), sampler_fn and (lambda _: sampler_fn(dataset))
            return super()._get_dataloader(numbers, description, batch_size, sampler, *args, **kwargs)
        finally:
            self.data_collator = collator

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        settings, dataset = self.args, self.train_dataset if train_dataset is None else train_dataset
        if settings.train_sampling_strategy != "group_by_length" or not has_length(dataset):
            return super()._get_train_sampler(dataset)
        if settings.length_column_name in getattr(dataset, "column_names", ()):
            lengths = dataset.with_format("numpy")[settings.length_column_name][:]
        else:
            lengths = [len(row["input_ids"]) for row in dataset]
        rows_a_step = settings.train_batch_size * settings.gradient_accumulation_steps * settings.world_size
        return SimilarLengths(lengths, rows_a_step, settings.seed if settings.data_seed is None else settings.data_seed)

    def _get_eval_sampler(self, eval_dataset: Any) -> None:
        return None  # In order. Grouping by length would shuffle what `predict` returns.
