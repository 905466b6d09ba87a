"""One optimiser for every recipe, so that all of its state, the ladder's too, is saved and resumed in one piece."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim.adagrad import adagrad
from torch.optim.adam import adam
from torch.optim.sgd import sgd
from torch.optim.swa_utils import get_ema_multi_avg_fn

from .muon import muon

_MOMENTS = {"adam": 2, "adagrad": 1, "sgd": 0}

Rung = tuple[str, float]
"""An algorithm and its learning rate."""


def parse_ladder(text: str | Sequence[Rung]) -> list[Rung]:
    """Read "adagrad:1e-2,sgd:3e-3", or check the same as pairs."""
    if isinstance(text, str):
        written = [rung for rung in text.split(",") if rung]
    else:
        written = [f"{name}:{rate}" for name, rate in text]
    rungs = []
    for rung in written:
        algorithm, _, rate = rung.strip().partition(":")
        try:
            if algorithm not in _MOMENTS or not float(rate) > 0:
                raise ValueError
        except ValueError:
            raise ValueError(
                f"--optimizer_ladder has {rung!r}. Write adam, adagrad or sgd, a colon and a learning rate."
            ) from None
        rungs.append((algorithm, float(rate)))
    return rungs


class LadderOptimizer(torch.optim.Optimizer):
    """AdamW, Adagrad or SGD, moving down a list of them as dev stalls, on torch's own update functions.

    In a group with `by_rows=True`, only the rows that have a gradient change. If that gradient is sparse, a step
    pays for those rows alone. If it is dense, as on a GPU, the step never waits to learn which they are. Such tables
    are left out of the moving average. A group with `muon=True` holds matrices, which Muon updates.

    Args:
        groups: Parameter groups. Their learning rates are those of the first rung, and later rungs scale them.
        ladder: The algorithms in order, with their learning rates.
        patience: Evaluations with no gain before `report` moves on.
        average_decay: If above 0, `eval()` swaps in a moving average of the weights, and `train()` swaps it out.
        betas: The decay rates of Adam's two moments.
        eps: What Adam adds to its denominator.
        bf16: Whether Muon may multiply in that type.
    """

    def __init__(
        self,
        groups: Iterable[dict[str, Any]],
        ladder: Sequence[Rung],
        *,
        patience: int = 5,
        average_decay: float = 0.0,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        bf16: bool = False,
    ) -> None:
        super().__init__(groups, {"lr": ladder[0][1], "weight_decay": 0.0, "by_rows": False})
        self.ladder = ladder
        self.patience = patience
        self.average_decay = average_decay
        self.betas = betas
        self.eps = eps
        self.bf16 = bf16
        self.progress.update(rung=0, best=-float("inf"), stalls=0, steps=0, averaged=False)

    @property
    def progress(self) -> dict[str, Any]:
        """The ladder's state. It is kept in a parameter group, since those are what `state_dict` saves."""
        return self.param_groups[0]

    @property
    def rung(self) -> Rung:
        return self.ladder[self.progress["rung"]]

    @property
    def has_ended(self) -> bool:
        return self.progress["stalls"] >= self.patience

    def report(self, score: float) -> bool:
        """Take a dev score, where higher is better. Returns False once the last rung has stalled."""
        progress = self.progress
        progress["stalls"] = 0 if score > progress["best"] else progress["stalls"] + 1
        progress["best"] = max(score, progress["best"])
        if progress["stalls"] < self.patience:
            return True
        if progress["rung"] + 1 == len(self.ladder):
            return False
        progress.update(rung=progress["rung"] + 1, stalls=0)
        for state in self.state.values():
            state.pop("moments", None)
        return True

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        if self.has_ended:
            return
        self.progress["steps"] += 1
        for group in self.param_groups:
            weights = [weight for weight in group["params"] if weight.grad is not None]
            if group["by_rows"]:
                for table in weights:
                    if table.grad.is_sparse:
                        self._update_sparse(group, table, table.grad)
                    else:
                        self._update_dense(group, table, table.grad)
            elif weights and group.get("muon"):
                self._update_by_muon(group, weights)
                self._average(weights)
            elif weights:
                self._update(group, weights, [weight.grad for weight in weights], list(map(self._state, weights)))
                self._average(weights)

    def train(self) -> None:
        self._swap_average(False)

    def eval(self) -> None:
        self._swap_average(True)

    def _state(self, weight: Tensor) -> dict[str, Any]:
        state = self.state[weight]
        if "moments" not in state:
            state["moments"] = [torch.zeros_like(weight) for _ in range(_MOMENTS[self.rung[0]])]
            state["step"] = torch.zeros(())
        # A fused kernel wants the count beside the weight, the others on the host. A resume may leave it anywhere.
        state["step"] = state["step"].to(weight.device if self._is_fused(weight) else "cpu")
        return state

    def _is_fused(self, weight: Tensor) -> bool:
        return weight.is_cpu or (weight.is_cuda and self.rung[0] == "adam")

    def _update_sparse(self, group: dict[str, Any], table: Tensor, grad: Tensor) -> None:
        """Copy out the rows that have a gradient, with their moments, update them, and copy them back."""
        state = self._state(table)
        grad = grad.coalesce()
        used = grad.values().abs().amax(dim=1).nonzero()[:, 0]
        rows = grad.indices()[0][used]
        wholes = [table, *state["moments"]]
        parts = [whole.index_select(0, rows) for whole in wholes]
        weight, *moments = parts
        self._update(group, [weight], [grad.values().index_select(0, used)], [{**state, "moments": moments}])
        for whole, part in zip(wholes, parts, strict=True):
            whole.index_copy_(0, rows, part)

    def _update_dense(self, group: dict[str, Any], table: Tensor, grad: Tensor) -> None:
        """Update every row, and put back those with no gradient."""
        state = self._state(table)
        used = grad.any(dim=1, keepdim=True)
        wholes = [table, *state["moments"]]
        before = [whole.clone() for whole in wholes]
        self._update(group, [table], [grad], [state])
        for whole, old in zip(wholes, before, strict=True):
            torch.where(used, whole, old, out=whole)

    def _update_by_muon(self, group: dict[str, Any], weights: list[Any]) -> None:
        for weight in weights:
            state = self.state[weight]
            if "momentum" not in state:
                state["momentum"] = torch.zeros_like(weight)
            momentum = state["momentum"]
            muon(weight, weight.grad, momentum, lr=group["lr"], weight_decay=group["weight_decay"], bf16=self.bf16)

    def _update(
        self, group: dict[str, Any], weights: list[Tensor], grads: list[Any], states: list[dict[str, Any]]
    ) -> None:
        algorithm, rung_rate = self.rung
        rate = group["lr"]
        if self.progress["rung"] > 0:
            _, first_rate = self.ladder[0]
            rate = rate * (rung_rate / first_rate)
        moments = [list(kind) for kind in zip(*(state["moments"] for state in states), strict=True)]
        steps = [state["step"] for state in states]
        options: dict[str, Any] = {"lr": rate, "weight_decay": group["weight_decay"], "maximize": False}
        options["fused"] = self._is_fused(weights[0]) or None
        if algorithm == "adam":
            options.update(beta1=self.betas[0], beta2=self.betas[1], eps=self.eps, decoupled_weight_decay=True)
            adam(weights, grads, moments[0], moments[1], [], steps, amsgrad=False, **options)
        elif algorithm == "adagrad":
            adagrad(weights, grads, moments[0], steps, lr_decay=0.0, eps=1e-10, **options)
        else:
            sgd(weights, grads, [None] * len(weights), momentum=0.0, dampening=0.0, nesterov=False, **options)

    def _average(self, weights: list[Tensor]) -> None:
        if self.average_decay:
            for weight in weights:
                if "shadow" not in self.state[weight]:
                    self.state[weight]["shadow"] = weight.clone()
            steps = self.progress["steps"]
            decay = min(self.average_decay, steps / (steps + 9))  # Forget the random start quickly.
            get_ema_multi_avg_fn(decay)([self.state[weight]["shadow"] for weight in weights], weights, steps)

    @torch.no_grad()
    def _swap_average(self, averaged: bool) -> None:
        if self.progress["averaged"] != averaged:
            self.progress["averaged"] = averaged
            for weight, state in self.state.items():
                if "shadow" in state:
                    shadow = state["shadow"]
                    state["shadow"] = weight.clone()
                    weight.copy_(shadow)
