"""`QuasiTreeTrainer`: the stock `Trainer`, with what the recipes and small models need."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import reduce
from pathlib import Path
from typing import Any

import datasets
import torch
from accelerate.utils import find_batch_size
from torch import Tensor, nn
from transformers import DataCollatorWithPadding, Trainer, TrainerCallback
from transformers.trainer_pt_utils import nested_concat
from transformers.trainer_utils import has_length

from ..kernels.backend import is_static
from ..publishing.uploads import create_repo, publish
from ..storage.folders import explained_writes, swapped_in
from ..text.padding import IGNORED
from .batches import COMPILED_WIDTHS, ArrayCollator, BoundedCollator, SimilarLengths, parts_of
from .devices import adapt
from .muon import hidden_matrices
from .optimizers import LadderOptimizer, Rung
from .resuming import find_resume

logger = logging.getLogger(__name__)

_ALGORITHMS = {"adamw_torch": "adam", "adamw_torch_fused": "adam", "adagrad": "adagrad", "sgd": "sgd"}
_WITHOUT_CUDA_GRAPHS = {"reduce-overhead": "default", "max-autotune": "max-autotune-no-cudagraphs"}
_LARGE_TABLE = 4096
_MAX_NODES_ON_CPU = 2**14
_MAX_NODES_ELSEWHERE = 2**17


class QuasiTreeTrainer(Trainer):
    """Takes everything that `Trainer` does. Give it the tokenizer as `processing_class`, so that it pads.

    With AdamW, Adagrad or SGD as `optim`, a step changes only the rows of the word tables that the batch used. A loss
    on `node_labels` is the mean over all labelled nodes of the step, whatever the accumulation and the processes.

    Args:
        embedding_learning_rate: The word tables' own learning rate.
        muon_learning_rate: Update the hidden layers' matrices by Muon, at this rate, such as 0.02. 0 is off.
        optimizer_ladder: Optimisers to move on to, such as `[("adagrad", 1e-2), ("sgd", 3e-3)]`. Training stops when
            the last one stalls.
        ladder_patience: Evaluations with no gain in `metric_for_best_model` before moving on.
        average_decay: Evaluate and save a moving average of the weights with this decay. 0 is off.
        class_weights: The weight of each class in the training loss.
    """

    optimizer: Any
    data_collator: Any

    def __init__(
        self,
        *args: Any,
        embedding_learning_rate: float | None = None,
        muon_learning_rate: float = 0.0,
        optimizer_ladder: Sequence[Rung] = (),
        ladder_patience: int = 5,
        average_decay: float = 0.0,
        class_weights: Sequence[float] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.embedding_learning_rate = embedding_learning_rate
        self.optimizer_ladder = list(optimizer_ladder)
        self.ladder_patience = ladder_patience
        self.average_decay = average_decay
        self.muon_learning_rate = muon_learning_rate
        self.class_weights = None if class_weights is None else torch.tensor(class_weights, device=self.args.device)
        self._loss_sum = torch.zeros((), device=self.args.device)
        self.label_names = self.args.label_names or ["labels"]  # Or evaluation would demand `node_labels` too.
        if not 0 <= average_decay < 1:
            raise ValueError(f"average_decay is {average_decay}; it must be from 0 to less than 1.")
        self._has_own_optimizer = bool(self.optimizer or self.optimizer_cls_and_kwargs)
        if not self._algorithm and (embedding_learning_rate or muon_learning_rate or optimizer_ladder or average_decay):
            raise ValueError(
                "embedding_learning_rate, muon_learning_rate, average_decay and optimizer_ladder need optim to be one "
                f"of {', '.join(_ALGORITHMS)}. Choose one of those, or set the ladder to '' and the others to 0."
            )
        if muon_learning_rate < 0 or (muon_learning_rate and optimizer_ladder):
            raise ValueError(
                f"muon_learning_rate is {muon_learning_rate}. It cannot be below 0, nor above 0 with optimizer_ladder."
            )
        if optimizer_ladder:
            if self.args.eval_strategy == "no" or not self.args.metric_for_best_model:
                raise ValueError("optimizer_ladder watches dev, so it needs eval_strategy and metric_for_best_model.")
            self.add_callback(_ClimbLadder)
        if average_decay:
            self.add_callback(_RestOnAverage)

    @property
    def _algorithm(self) -> str | None:
        """The first rung of `LadderOptimizer`, or None where that is not used."""
        return None if self._has_own_optimizer else _ALGORITHMS.get(self.args.optim)

    def create_accelerator_and_postprocess(self) -> None:
        adapt(self.args)
        super().create_accelerator_and_postprocess()
        compiling = self.accelerator.state.dynamo_plugin
        compiling.dynamic = False  # A graph for each of a few shapes, as CUDA graphs need.
        if self.args.gradient_accumulation_steps > 1:  # A CUDA graph overwrites the gradients of its last run.
            compiling.mode = _WITHOUT_CUDA_GRAPHS.get(compiling.mode, compiling.mode)

    def create_optimizer(self, *args: Any, **kwargs: Any) -> torch.optim.Optimizer:
        if self.optimizer is not None or not self._algorithm:
            return super().create_optimizer(*args, **kwargs)
        rate = self.args.learning_rate
        decay = self.args.weight_decay
        tables = [table.weight for table in word_tables(self.model)]
        matrices = hidden_matrices(self.model) if self.muon_learning_rate else []
        taken = set(map(id, [*tables, *matrices]))
        others = [weight for weight in self.model.parameters() if weight.requires_grad and id(weight) not in taken]
        groups = [
            {"params": [weight for weight in others if weight.ndim > 1], "weight_decay": decay},
            {"params": [weight for weight in others if weight.ndim <= 1]},
            {"params": tables, "by_rows": True, "lr": self.embedding_learning_rate or rate},
        ]
        if matrices:
            groups.append({"params": matrices, "muon": True, "lr": self.muon_learning_rate, "weight_decay": decay})
        self.optimizer = LadderOptimizer(
            groups,
            [(self._algorithm, rate), *self.optimizer_ladder],
            patience=self.ladder_patience,
            average_decay=self.average_decay,
            betas=(self.args.adam_beta1, self.args.adam_beta2),
            eps=self.args.adam_epsilon,
            bf16=self.args.bf16,
        )
        return self.optimizer

    def train(self, resume_from_checkpoint: str | bool | None = None, *args: Any, **kwargs: Any) -> Any:
        """`resume_from_checkpoint` may also be "latest". That, like True, passes over a half-written checkpoint."""
        alone_on_cpu = not (is_static(self.args.device) or self.args.torch_compile or self.args.world_size > 1)
        loan = _LendToModel(self.class_weights, sparse=alone_on_cpu)
        self.add_callback(loan)
        try:
            with explained_writes(self.args.output_dir):
                return super().train(find_resume(resume_from_checkpoint, self.args), *args, **kwargs)
        finally:
            self.remove_callback(loan)
            loan.take_back()

    def get_batch_samples(
        self, epoch_iterator: Iterator[Any], num_batches: int, device: torch.device
    ) -> tuple[list[Any], Any]:
        """A step's batches and, if there are several, the number of labels in all of them, on all processes."""
        batches, _ = super().get_batch_samples(epoch_iterator, num_batches, device)
        parts = [part for batch in batches for part in parts_of(batch)]
        if not parts or (len(parts) == 1 and self.args.world_size == 1):
            return batches, None
        self._unlabel_repeats(batches[-1])
        return batches, self.accelerator.reduce(
            torch.stack(list(map(self._count_labels, parts))).sum().to(device), "sum"
        )

    def training_step(self, model: nn.Module, inputs: Any, num_items_in_batch: Any = None) -> Tensor:
        *earlier, last = parts_of(inputs)
        losses = []
        for part in earlier:
            with self.accelerator.no_sync(model):  # Other processes may have fewer parts.
                losses.append(super().training_step(model, part, num_items_in_batch))
        loss = sum(losses, super().training_step(model, last, num_items_in_batch))
        self._loss_sum += loss
        if not is_static(loss.device):  # Elsewhere, looking would make the host wait.
            self._check_loss()
        return loss

    def compute_loss(
        self, model: nn.Module, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        if return_outputs:
            return super().compute_loss(model, inputs, return_outputs)
        if self.class_weights is not None and "node_labels" in inputs:
            raise ValueError("Class weights are for whole texts, and this data labels phrases. Leave them out.")
        with self._compiling_only_common_shapes(inputs):
            loss = self._mean_loss(model, inputs)
        if num_items_in_batch is None:
            return loss
        # `Trainer` and DDP give every batch the same weight. Undo that, and weigh each by its share of the labels.
        batches = self.args.world_size * (1 if self.compute_loss_func else self.current_gradient_accumulation_steps)
        return loss * (batches * self._count_labels(inputs) / num_items_in_batch.clamp(min=1))

    def _mean_loss(self, model: nn.Module, inputs: dict[str, Any]) -> Tensor:
        """A training batch's loss, as a mean over what `_count_labels` counts."""
        return super().compute_loss(model, dict(inputs))

    def _count_labels(self, batch: dict[str, Tensor]) -> Tensor:
        """The labelled nodes or else the labelled rows, whose label may be a vector."""
        if "node_labels" in batch:
            return (batch["node_labels"] != IGNORED).sum()
        labels = batch["labels"]
        return (labels != IGNORED).view(len(labels), -1).any(dim=1).sum()

    def prediction_step(self, model: nn.Module, inputs: Any, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        step = super().prediction_step
        parts = parts_of(inputs)
        if len(parts) == 1:
            return step(model, parts[0], *args, **kwargs)
        losses, *outputs = zip(*(step(model, part, *args, **kwargs) for part in parts), strict=True)
        sizes = list(map(find_batch_size, parts))
        loss = None if losses[0] is None else sum(map(torch.mul, losses, sizes)) / sum(sizes)
        return loss, *(None if output[0] is None else reduce(nested_concat, output) for output in outputs)

    def log(self, *args: Any, **kwargs: Any) -> None:
        self._check_loss()
        super().log(*args, **kwargs)

    def floating_point_ops(self, inputs: dict[str, Any]) -> int:
        return 0  # The stock estimate is for transformers, and walks all parameters at every step.

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """The files are written aside and then swapped in, so that a failure leaves the earlier model whole."""
        self._check_loss()
        folder = Path(output_dir or self.args.output_dir)
        with swapped_in(folder) if self.args.should_save else nullcontext(folder) as stage:
            super().save_model(str(stage), _internal_call=True)
        if self.args.push_to_hub and not _internal_call:
            self.push_to_hub(commit_message="Model save")

    def init_hf_repo(self, token: str | None = None, private: bool | None = None) -> None:
        if self.is_world_process_zero():
            self.push_in_progress = None
            repo = self.args.hub_model_id or Path(self.args.output_dir).absolute().name
            private = self.args.hub_private_repo if private is None else private
            self.hub_model_id = create_repo(repo, private=private, token=token or self.args.hub_token)

    def push_to_hub(
        self,
        commit_message: str | None = "End of training",
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        private: bool | None = None,
        **_: Any,
    ) -> Any:
        """Save, and publish as `hf-quasitree publish` does. The stock method uploads local paths and the token."""
        self.save_model(_internal_call=True)
        if not self.is_world_process_zero():
            return None
        self.init_hf_repo(token, private)
        commit: dict[str, Any] = {"commit_message": commit_message, "revision": revision or self.args.hub_revision}
        return publish(self.args.output_dir, self.hub_model_id, token=token or self.args.hub_token, **commit)

    # The next three methods override private ones, for speed. A test holds `Trainer` to their signatures.

    def _get_dataloader(
        self,
        dataset: Any,
        description: str,
        batch_size: int,
        sampler_fn: Any = None,
        is_training: bool = False,
        dataloader_key: str | None = None,
    ) -> Any:
        """Pads from flat arrays where it can, and bounds batches by nodes. Evaluation keeps the rows' order."""
        sampler = self._order(dataset, sampler_fn) if is_training else None
        collate = original = self.data_collator
        if isinstance(dataset, datasets.Dataset) and collate == DataCollatorWithPadding(self.processing_class):
            collate = ArrayCollator.of(self._remove_unused_columns(dataset)) or collate
        rows = dataset if collate is original else range(len(dataset))
        max_nodes = _MAX_NODES_ON_CPU if self.args.device.type == "cpu" else _MAX_NODES_ELSEWHERE
        widths = COMPILED_WIDTHS if is_training and self.args.torch_compile else ()
        self.data_collator = BoundedCollator(collate, max_nodes, widths, getattr(self.processing_class, "pairs", False))
        try:
            return super()._get_dataloader(
                rows, description, batch_size, lambda _: sampler, is_training, dataloader_key
            )
        finally:
            self.data_collator = original

    def _clip_grad_norm(self, model: nn.Module) -> Tensor:
        """The stock method cannot take sparse gradients."""
        weights = [weight for weight in model.parameters() if weight.grad is not None]
        if not any(weight.grad.is_sparse for weight in weights):  # type: ignore[union-attr]
            return super()._clip_grad_norm(model)
        grads = list(map(_gradient_values, weights))
        norm = nn.utils.get_total_norm(grads)
        if norm > self.args.max_grad_norm:
            torch._foreach_mul_(grads, self.args.max_grad_norm / (norm + 1e-6))
        return norm

    def _get_grad_norm(self, model: nn.Module, grad_norm: Tensor | None = None) -> Tensor | None:
        """Without clipping, the stock method computes it only for the log, and fails on sparse gradients."""
        return grad_norm

    def _order(self, dataset: Any, stock_sampler: Any) -> Any:
        settings = self.args
        if isinstance(dataset, torch.utils.data.IterableDataset):
            return None
        if settings.train_sampling_strategy != "group_by_length" or not has_length(dataset):
            return stock_sampler(dataset)
        if settings.length_column_name in getattr(dataset, "column_names", ()):
            lengths = dataset.with_format("numpy")[settings.length_column_name][:]
        else:
            lengths = [len(row["input_ids"]) for row in dataset]
        rows_a_step = settings.train_batch_size * settings.gradient_accumulation_steps * settings.world_size
        return SimilarLengths(lengths, rows_a_step, settings.seed if settings.data_seed is None else settings.data_seed)

    def _compiling_only_common_shapes(self, inputs: dict[str, Any]) -> Any:
        """An epoch's last batch, or one with a very long text, is not worth a graph of its own."""
        if not self.args.torch_compile:
            return nullcontext()
        rows, width = inputs["input_ids"].shape
        is_common = rows == self.args.train_batch_size and width in COMPILED_WIDTHS
        return nullcontext() if is_common else torch.compiler.set_stance("force_eager")

    def _check_loss(self) -> None:
        if not self._loss_sum.isfinite():
            self._loss_sum.zero_()
            raise ValueError(
                f"The loss is NaN or infinite by step {self.state.global_step + 1}, so training stops. Saved "
                "checkpoints are sound. Lower --learning_rate, set --max_grad_norm 1, or use --bf16 in place of --fp16."
            )

    def _unlabel_repeats(self, batch: Any) -> None:
        """accelerate fills an epoch's last step up with rows from its first, which one process would not see again."""
        state = self.accelerator.gradient_state
        is_stream = isinstance(self.train_dataset, torch.utils.data.IterableDataset)
        if self.args.world_size == 1 or not state.end_of_dataloader or state.remainder <= 0 or is_stream:
            return
        real = state.remainder - self.args.process_index * self.args.train_batch_size
        for part in parts_of(batch):
            size = find_batch_size(part)
            for name, field in list(part.items()):
                if real > 0:
                    part[name] = field[:real]
                elif "labels" in name:
                    field.fill_(IGNORED)
            real -= size


def word_tables(model: Any) -> list[nn.Embedding | nn.EmbeddingBag]:
    """The input embeddings if they can train, and every other lookup table so large that a batch uses little of it."""
    first = model.get_input_embeddings()
    tables = (module for module in model.modules() if isinstance(module, nn.Embedding | nn.EmbeddingBag))
    return [table for table in tables if table is first or table.num_embeddings >= _LARGE_TABLE]


def _gradient_values(weight: Any) -> Tensor:
    if not weight.grad.is_sparse:
        return weight.grad
    weight.grad = weight.grad.coalesce()
    return weight.grad.values()


def _unwrap(optimizer: Any) -> Any:
    return getattr(optimizer, "optimizer", optimizer)  # accelerate wraps it.


class _LendToModel(TrainerCallback):
    """Sets, on whichever model is trained, what must not outlast training: sparse gradients crash other loops."""

    def __init__(self, class_weights: Tensor | None, *, sparse: bool) -> None:
        self.class_weights = class_weights
        self.sparse = sparse
        self.originals: list[tuple[nn.Module, str, Any]] = []

    def on_train_begin(self, args: Any, state: Any, control: Any, *, model: Any, optimizer: Any, **_: Any) -> None:
        if self.sparse and isinstance(_unwrap(optimizer), LadderOptimizer):
            for table in word_tables(model):
                self._lend(table, "sparse", True)
        if self.class_weights is not None:
            self._lend(model.head, "class_weights", self.class_weights)

    def take_back(self) -> None:
        for module, name, value in reversed(self.originals):
            setattr(module, name, value)

    def _lend(self, module: nn.Module, name: str, value: Any) -> None:
        self.originals.append((module, name, getattr(module, name)))
        setattr(module, name, value)


class _RestOnAverage(TrainerCallback):
    """Leaves the moving average in the model wherever training may end. The next step swaps it out again."""

    def on_epoch_end(self, args: Any, state: Any, control: Any, *, optimizer: Any, **_: Any) -> None:
        optimizer.eval()

    on_train_begin = on_epoch_end


class _ClimbLadder(TrainerCallback):
    def on_step_end(self, args: Any, state: Any, control: Any, *, optimizer: Any, **_: Any) -> None:
        if _unwrap(optimizer).has_ended:  # The run was resumed from its very last checkpoint.
            control.should_training_stop = True

    def on_evaluate(
        self, args: Any, state: Any, control: Any, *, metrics: dict[str, float], optimizer: Any, **_: Any
    ) -> None:
        score = metrics.get(f"eval_{args.metric_for_best_model.removeprefix('eval_')}")
        if score is None or optimizer is None:
            return
        ladder: LadderOptimizer = _unwrap(optimizer)
        before = ladder.rung
        if not ladder.report(score if args.greater_is_better else -score):
            control.should_training_stop = True
        elif ladder.rung != before:
            logger.info("No gain on dev: moving on to {} at {:g}.".format(*ladder.rung))
