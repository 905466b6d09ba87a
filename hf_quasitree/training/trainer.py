"""`QuasiTreeTrainer`: the stock `Trainer`, with what the recipes and small models need."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import TrainerCallback

from ..models.text_padding import IGNORED
from .optimizers import LadderOptimizer, Rung
from .resuming import find_resume
from .trainer_batching import BatchingTrainer
from .trainer_publishing import PublishingTrainer

logger = logging.getLogger(__name__)

_STEPS_BETWEEN_CHECKS = 50  # Of the loss on a GPU, where looking makes the host wait.
_ALGORITHMS = {"adamw_torch": "adam", "adamw_torch_fused": "adam", "adagrad": "adagrad", "sgd": "sgd"}


class QuasiTreeTrainer(BatchingTrainer, PublishingTrainer):
    """Takes everything that `Trainer` does. Give it the tokenizer as `processing_class`, so that it pads.

    With AdamW, Adagrad or SGD as `optim`, a step touches only the rows of the word table that the batch used. A loss
    on `node_labels` is the mean over all labelled nodes of the step, whatever the accumulation and the processes.

    Args:
        embedding_learning_rate: The word table's own learning rate.
        optimizer_ladder: Optimisers to move on to, such as `[("adagrad", 1e-2), ("sgd", 3e-3)]`. Training stops when
            the last one stalls.
        ladder_patience: Evaluations with no gain in `metric_for_best_model` before moving on.
        average_decay: Evaluate and save a moving average of the weights with this decay. 0 is off.
        class_weights: The weight of each class in the loss on `labels`.
    """

    optimizer: Any

    def __init__(
        self,
        *args: Any,
        embedding_learning_rate: float | None = None,
        optimizer_ladder: Sequence[Rung] = (),
        ladder_patience: int = 5,
        average_decay: float = 0.0,
        class_weights: Sequence[float] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.embedding_learning_rate, self.optimizer_ladder = embedding_learning_rate, list(optimizer_ladder)
        self.ladder_patience, self.average_decay = ladder_patience, average_decay
        self.class_weights = None if class_weights is None else torch.tensor(class_weights, device=self.args.device)
        self._loss_sum = torch.zeros((), device=self.args.device)
        self.label_names = self.args.label_names or ["labels"]  # Or evaluation would demand `node_labels` too.
        if not 0 <= average_decay < 1:
            raise ValueError(f"average_decay is {average_decay}; it must be from 0 to less than 1.")
        self._algorithm = (
            None if self.optimizer or self.optimizer_cls_and_kwargs else _ALGORITHMS.get(self.args.optim.value)
        )
        if not self._algorithm and (embedding_learning_rate or optimizer_ladder or average_decay):
            raise ValueError(
                "embedding_learning_rate, optimizer_ladder and average_decay need optim to be one of "
                f"{', '.join(_ALGORITHMS)}. Choose one of those, or set the three to 0, '' and 0."
            )
        if optimizer_ladder:
            if self.args.eval_strategy == "no" or not self.args.metric_for_best_model:
                raise ValueError("optimizer_ladder watches dev, so it needs eval_strategy and metric_for_best_model.")
            self.add_callback(_ClimbLadder)

    def create_optimizer(self, *args: Any, **kwargs: Any) -> torch.optim.Optimizer:
        if self.optimizer is not None or not self._algorithm:
            return super().create_optimizer(*args, **kwargs)
        table, settings = self.model.get_input_embeddings().weight, self.args
        others = [weight for weight in self.model.parameters() if weight.requires_grad and weight is not table]
        groups = [
            {"params": [weight for weight in others if weight.ndim > 1], "weight_decay": settings.weight_decay},
            {"params": [weight for weight in others if weight.ndim <= 1]},
            {"params": [table], "by_rows": True, "lr": self.embedding_learning_rate or settings.learning_rate},
        ]
        self.optimizer = LadderOptimizer(
            groups,
            [(self._algorithm, settings.learning_rate), *self.optimizer_ladder],
            patience=self.ladder_patience,
            average_decay=self.average_decay,
            betas=(settings.adam_beta1, settings.adam_beta2),
            eps=settings.adam_epsilon,
        )
        return self.optimizer

    def train(self, resume_from_checkpoint: str | bool | None = None, *args: Any, **kwargs: Any) -> Any:
        """`resume_from_checkpoint` may also be "latest". That, like True, passes over a half-written checkpoint."""
        checkpoint, table = find_resume(resume_from_checkpoint, self.args), self.model.get_input_embeddings()
        # Only here: sparse gradients would crash any other loop that the model is given to afterwards.
        table.sparse = bool(self._algorithm) and self.args.device.type == "cpu" and self.args.world_size == 1
        try:
            return super().train(checkpoint, *args, **kwargs)
        finally:
            table.sparse = False
            self._use_average()

    def training_step(self, *args: Any, **kwargs: Any) -> Tensor:
        loss = super().training_step(*args, **kwargs)
        self._loss_sum += loss
        if loss.is_cpu or self.state.global_step % _STEPS_BETWEEN_CHECKS == 0:
            self._check_loss()
        return loss

    def get_batch_samples(
        self, epoch_iterator: Iterator[Any], num_batches: int, device: torch.device
    ) -> tuple[list[Any], Any]:
        """A step's batches, and the number of labels in all of them, on all processes."""
        batches, _ = super().get_batch_samples(epoch_iterator, num_batches, device)
        if not batches or (len(batches) == 1 and self.args.world_size == 1):
            return batches, None
        self._unlabel_repeats(batches[-1])
        return batches, self.accelerator.reduce(torch.stack(list(map(_count_labels, batches))).sum().to(device), "sum")

    def compute_loss(
        self, model: nn.Module, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        if return_outputs:
            return super().compute_loss(model, inputs, return_outputs)
        count = _count_labels(inputs)
        if self.class_weights is None:
            loss = super().compute_loss(model, inputs)
        elif "node_labels" in inputs:
            raise ValueError(
                "Class weights are for labels on whole texts, and this data labels phrases. Leave them out."
            )
        else:
            loss = F.cross_entropy(model(**inputs).logits, inputs["labels"], self.class_weights, reduction="sum")
            loss = loss / count.clamp(min=1)
        if num_items_in_batch is None:
            return loss
        # `Trainer` and DDP give every batch the same weight. Undo that, and weigh each by its share of the labels.
        batches = self.current_gradient_accumulation_steps * self.args.world_size
        return loss * (batches * count / num_items_in_batch.clamp(min=1))

    def _save_checkpoint(self, *args: Any, **kwargs: Any) -> None:
        self._check_loss()
        super()._save_checkpoint(*args, **kwargs)

    def _check_loss(self) -> None:
        if not self._loss_sum.isfinite():
            self._loss_sum.zero_()
            raise ValueError(
                f"The loss is NaN or infinite by step {self.state.global_step + 1}, so training stops. Saved "
                "checkpoints are sound. Lower --learning_rate, set --max_grad_norm 1, or use --bf16 in place of --fp16."
            )

    def _unlabel_repeats(self, batch: dict[str, Tensor]) -> None:
        """accelerate fills an epoch's last step up with rows from its first, which one process would not see again."""
        state, settings = self.accelerator.gradient_state, self.args
        is_stream = isinstance(self.train_dataset, torch.utils.data.IterableDataset)
        if settings.world_size > 1 and state.end_of_dataloader and state.remainder > 0 and not is_stream:
            real = state.remainder - settings.process_index * len(batch["input_ids"])
            for name, field in list(batch.items()):
                batch[name] = field[:real] if real > 0 else field.fill_(IGNORED) if "labels" in name else field

    def floating_point_ops(self, inputs: dict[str, Any]) -> int:
        return 0  # The stock estimate is for transformers, and walks all parameters at every step.

    def _clip_grad_norm(self, model: nn.Module) -> Tensor:
        table = self.model.get_input_embeddings().weight
        if table.grad is None or not table.grad.is_sparse:
            return super()._clip_grad_norm(model)
        table.grad = table.grad.coalesce()
        grads = [w.grad.values() if w is table else w.grad for w in model.parameters() if w.grad is not None]
        norm = nn.utils.get_total_norm(grads)
        torch._foreach_mul_(grads, (self.args.max_grad_norm / (norm + 1e-6)).clamp(max=1))
        return norm

    def _get_grad_norm(self, model: nn.Module, grad_norm: Tensor | None = None) -> Tensor | None:
        return grad_norm  # Without clipping, the stock method computes it at every step only for the log.

    def _load_best_model(self) -> None:
        self._use_average()  # First, or a later swap would replace the weights that are loaded now.
        super()._load_best_model()

    def _use_average(self) -> None:
        if self.average_decay and self.optimizer is not None:
            self.optimizer.eval()


def _count_labels(batch: dict[str, Tensor]) -> Tensor:
    return (batch.get("node_labels", batch.get("labels")) != IGNORED).sum()  # type: ignore[union-attr]


class _ClimbLadder(TrainerCallback):
    def on_step_end(self, args: Any, state: Any, control: Any, *, optimizer: Any, **_: Any) -> None:
        if getattr(optimizer, "optimizer", optimizer).has_ended:  # The run was resumed from its very last checkpoint.
            control.should_training_stop = True

    def on_evaluate(
        self, args: Any, state: Any, control: Any, *, metrics: dict[str, float], optimizer: Any, **_: Any
    ) -> None:
        score = metrics.get(f"eval_{args.metric_for_best_model.removeprefix('eval_')}")
        if score is None or optimizer is None:
            return
        ladder: LadderOptimizer = getattr(optimizer, "optimizer", optimizer)  # accelerate wraps it.
        before = ladder.rung
        if not ladder.report(score if args.greater_is_better else -score):
            control.should_training_stop = True
        elif ladder.rung != before:
            logger.info("No gain on dev: moving on to {} at {:g}.".format(*ladder.rung))
