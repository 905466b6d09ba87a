"""A training loop for a CPU and millions of short texts. `Trainer` would spend half its time padding and collating."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hf_quasitree import QuasiTreeModel, QuasiTreeTokenizer
from hf_quasitree.engine.words.batches import ChainReader
from hf_quasitree.layers.words import Words
from hf_quasitree.layouts.packed import Packed
from hf_quasitree.loop.muon import hidden_matrices
from hf_quasitree.loop.optimizers import LadderOptimizer
from hf_quasitree.models.modeling_base import Batch

_LONGEST = 256  # In words.
_TEXTS_AT_ONCE = 512
_WARM_UP = 0.02
_REPORTS = 20


class Encoder:
    """Gives `[texts, features]` for raw texts: what a head reads, which starts with the embedding."""

    def __init__(self, model: QuasiTreeModel, tokenizer: QuasiTreeTokenizer) -> None:
        self.model = model
        self.reader = ChainReader(tokenizer._vocabulary, _LONGEST)

    def __call__(self, texts: Sequence[str]) -> Tensor:
        rows = self.reader.encode(texts)
        packing = Packed(torch.from_numpy(np.arange(rows.lengths.max()) < rows.lengths[:, None]), None)
        ids, pieces, characters = (
            torch.from_numpy(rows.fields[name]) for name in ("input_ids", "piece_ids", "character_ids")
        )
        words = self.model.read_words(Words(ids, pieces, characters, packing.bags))
        return self.model.read_texts(words, Batch(), packing).features

    @torch.no_grad()
    def in_bulk(self, texts: Sequence[str]) -> Tensor:
        """In half precision, with no gradient and no dropout."""
        self.model.eval()
        return torch.cat([self(texts[at : at + _TEXTS_AT_ONCE]).half() for at in range(0, len(texts), _TEXTS_AT_ONCE)])


class RowAdagrad(torch.optim.Optimizer):
    """Adagrad with one sum of squares for each row of a table, so that a rare row moves far and a frequent one settles.

    A row starts as if it had met `earlier_steps` gradients of the usual size, which may differ from row to row.
    """

    def __init__(self, table: Any, rate: float, earlier_steps: Tensor | float) -> None:
        super().__init__([table.weight], {"lr": rate})
        table.sparse = True
        self.table = table.weight
        self.earlier_steps = earlier_steps
        self.sums: Tensor | None = None

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        assert self.table.grad is not None
        rows = self.table.grad._indices()[0]
        gradients = self.table.grad._values()
        squares = gradients.square().mean(1)
        if not squares.any():  # As at first for the n-grams, which no layer reads yet.
            return
        if self.sums is None:
            self.sums = torch.ones(len(self.table)) * self.earlier_steps * squares[squares > 0].median()
        self.sums.index_add_(0, rows, squares)
        self.table.index_add_(0, rows, gradients * (-self.param_groups[0]["lr"] * self.sums[rows].rsqrt())[:, None])


def network_optimizer(model: torch.nn.Module, rate: float, muon_rate: float) -> torch.optim.Optimizer:
    """For all but the tables. Muon takes the hidden matrices, and Adam the rest."""
    named = {name: weight for name, weight in model.named_parameters() if ".words." not in name}
    hidden = set(map(id, hidden_matrices(model))) if muon_rate else set()
    matrices = [weight for name, weight in named.items() if id(weight) in hidden and "pooling." not in name]
    others = [weight for weight in named.values() if id(weight) not in set(map(id, matrices))]
    groups: list[dict[str, Any]] = [
        {"params": others},
        {"params": matrices, "muon": True, "lr": muon_rate, "weight_decay": 0.01},
    ]
    return LadderOptimizer(groups, [("adam", rate)], betas=(0.9, 0.99))


def train(
    model: torch.nn.Module, optimizers: Sequence[torch.optim.Optimizer], loss_of: Callable[[int], Tensor], steps: int
) -> None:
    """`loss_of` takes the step's number. The rates rise briefly, and then fall to 0."""

    def share_of_rate(step: int) -> float:
        return min((step + 1) / (_WARM_UP * steps), 1 - step / steps)

    schedules = [torch.optim.lr_scheduler.LambdaLR(optimizer, share_of_rate) for optimizer in optimizers]
    model.train()
    start = time.monotonic()
    losses = []
    for step in range(steps):
        loss = loss_of(step)
        loss.backward()
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
        losses.append(loss.item())
        if len(losses) >= steps / _REPORTS:
            print(
                f"Step {step + 1:,} of {steps:,}: loss {np.mean(losses):.4f}, {time.monotonic() - start:.0f} s",
                flush=True,
            )
            losses.clear()
    model.eval()
