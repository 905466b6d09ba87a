"""The one signature of all tree layers."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn

from ..kernels.backend import autocast_input
from ..kernels.edges import Term, computed_once
from ..layouts.choosing import make_forest
from ..layouts.forest import Forest


class NodeFields(NamedTuple):
    """The batch's `word_positions`, `exact_match` and `relation_ids`, packed. Each is None if the batch lacks it."""

    positions: Tensor | None
    exact_match: Tensor | None
    relations: Tensor | None


@dataclass
class NodeInputs:
    """What a layer reads, for packed nodes."""

    vectors: Tensor
    relations: Tensor | None = None
    kinds: Tensor | None = None
    """Nodes of one kind have the same vector, so a first layer need not repeat their products."""
    distinct: Tensor | None = None
    rows: Tensor | None = None
    """For the chain encoder, the different vectors, and the row among them that each node has."""
    known: dict[str, Any] = field(default_factory=dict, init=False)

    @computed_once
    def twins(self) -> Tensor | None:
        """For each node, the first node of its kind."""
        if self.kinds is None:
            return None
        distinct, which = self.kinds.unique(return_inverse=True)
        numbers = torch.arange(len(which))
        return torch.empty_like(distinct).scatter_reduce_(0, which, numbers, "amin", include_self=False)[which]

    def project(self, layer: nn.Module, nodes: Tensor | None = None) -> Tensor:
        """`layer` of the vectors of `nodes`, or of all nodes."""
        products, rows = self._distinct_products(layer, nodes)
        return products if rows is None else products.index_select(0, rows)

    def term(self, layer: nn.Module, nodes: Tensor | None = None) -> Term:
        """What `project` gives, for a kernel to look up. The other nodes read zeros."""
        products, rows = self._distinct_products(layer, nodes)
        return Term(products, rows) if nodes is None else Term.of_some(nodes, self.vectors.shape[0], products, rows)

    def _distinct_products(self, layer: nn.Module, nodes: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """One product for all twins, and the row of each of `nodes`. No rows means one each."""
        vectors, rows = autocast_input(self.vectors), None
        if self.twins is not None:
            nodes, rows = (self.twins if nodes is None else self.twins[nodes]).unique(return_inverse=True)
        return layer(vectors if nodes is None else vectors.index_select(0, nodes)), rows

    def relation_groups(self, count: int) -> Tensor:
        """Group 0 is all the relations beyond the `count` most frequent."""
        if self.relations is None:
            raise ValueError("This layer has weights for each dependency relation. Pass relation_ids.")
        return self.relations * (self.relations <= count)


class TreeLayer(nn.Module):
    """A layer from one vector per node to one state per node.

    Args:
        input_size: The width of each node's input.
        hidden_size: The width of each node's state.
        tree: A dependency node has any number of unordered children, a constituency node a left and a right one.
        num_relations: How many dependency relations have child weights of their own.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        *,
        tree: Literal["constituency", "dependency"] = "dependency",
        num_relations: int = 0,
    ) -> None:
        super().__init__()
        if tree not in ("constituency", "dependency"):
            raise ValueError(f"tree is {tree!r}; it must be 'constituency' or 'dependency'.")
        if num_relations and tree != "dependency":
            raise ValueError(f"num_relations={num_relations} needs tree='dependency'.")
        self.input_size, self.hidden_size, self.num_relations = input_size, hidden_size, num_relations
        self.binary = tree == "constituency"
        self._build()

    def forward(
        self, inputs: Tensor, parents: Tensor, attention_mask: Tensor | None = None, relation_ids: Tensor | None = None
    ) -> Tensor:
        """`[batch, nodes, input_size]` to `[batch, nodes, hidden_size]`. The rest is as the tokenizer gives it."""
        if inputs.shape != (expected := (*parents.shape, self.input_size)):
            raise ValueError(f"inputs has shape {list(inputs.shape)}; with these parents it must be {list(expected)}.")
        forest = make_forest(parents, attention_mask, binary=self.binary)
        relations = None if relation_ids is None else forest.pack(relation_ids)
        return forest.unpack(self._encode(NodeInputs(forest.pack(inputs), relations), forest))

    def _build(self) -> None:
        """Create the weights."""
        raise NotImplementedError

    def _encode(self, inputs: NodeInputs, forest: Forest) -> Tensor:
        """`forward` on packed nodes. Returns `[nodes, hidden_size]`."""
        raise NotImplementedError
