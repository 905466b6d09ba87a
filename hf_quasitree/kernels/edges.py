"""What every backend's kernels take: the edges of a batch, and the products that make up the gates."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor


def computed_once(method: Callable[[Any], Any]) -> Any:
    """A property that is kept in `self.known`. `torch.compile` cannot trace the lock of `functools.cached_property`."""
    name = method.__name__

    def get(self: Any) -> Any:
        if name not in self.known:
            self.known[name] = method(self)
        return self.known[name]

    return property(get, doc=method.__doc__)


class Edges:
    """Nodes are numbered from 0 through the whole batch. A root is its own parent, so any node can serve as an index.

    Args:
        steps: `[nodes]`: how many nodes after each one its parent comes. 0 for a root. Only the reverse scan in plain
            torch takes parents that come earlier.
        width: The nodes in a row of the padded batch. No edge joins two rows.
        binary: Whether a node has at most two children, a left and a right one.
    """

    def __init__(self, steps: Tensor, width: int, *, binary: bool) -> None:
        self.steps, self.width, self.binary = steps, width, binary
        self.numbers = torch.arange(steps.shape[0], device=steps.device)
        self.parents = self.numbers + steps
        self.known: dict[str, Any] = {}

    @computed_once
    def is_root(self) -> Tensor:
        return self.steps == 0

    @computed_once
    def is_child(self) -> Tensor:
        """`[nodes, 1]`: 0.0 for a root and otherwise 1.0. Multiplying by it is several times faster than masking."""
        return (self.steps != 0)[:, None].float()

    @computed_once
    def child_counts(self) -> Tensor:
        return self._add_up(self.steps.sign())

    @computed_once
    def siblings(self) -> Tensor:
        """`[nodes]`: the other child of each node's parent in a binary tree, or the node itself if there is none."""
        sibling_steps = self._add_up(self.steps)[self.parents] - self.steps
        return torch.where(sibling_steps * self.steps > 0, self.parents - sibling_steps, self.numbers)

    @computed_once
    def child_sides(self) -> Tensor:
        """`[nodes]`: 1 for a right child, which is one that is not its parent's first. All 0 in dependency trees."""
        return (self.siblings < self.numbers).long() if self.binary else torch.zeros_like(self.steps)

    def _add_up(self, numbers: Tensor) -> Tensor:
        """Each node's sum over its children, of numbers that are 0 at the roots. MPS cannot add 64-bit integers."""
        return torch.zeros_like(numbers, dtype=torch.int32).index_add(0, self.parents, numbers.int())


class Term(NamedTuple):
    """The products of one matrix with the nodes' inputs."""

    products: Tensor
    rows: Tensor | None = None
    """`[nodes]`: the row of `products` that each node reads, or -1 for zeros. None if every node has its own."""

    @classmethod
    def of_some(cls, nodes: Tensor, size: int, products: Tensor, rows: Tensor | None = None) -> Term:
        """Among `size` nodes, `nodes` read `rows`, or one row each, and the others read zeros."""
        rows = torch.arange(nodes.shape[0]) if rows is None else rows
        return cls(products, rows.new_full((size,), -1).scatter(0, nodes, rows))

    def by_node(self) -> Tensor:
        """`[nodes, width]`."""
        return self.products if self.rows is None else F.pad(self.products, (0, 0, 0, 1))[self.rows]
