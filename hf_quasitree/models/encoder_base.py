"""The one signature of all tree layers."""

from __future__ import annotations

from typing import Literal

from torch import Tensor, nn

from .forest import Forest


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
        self.build()

    def forward(
        self, inputs: Tensor, parents: Tensor, attention_mask: Tensor | None = None, relation_ids: Tensor | None = None
    ) -> Tensor:
        """`[batch, nodes, input_size]` to `[batch, nodes, hidden_size]`. The rest is as the tokenizer gives it."""
        if inputs.shape != (*parents.shape, self.input_size):
            raise ValueError(
                f"inputs has shape {list(inputs.shape)}; with these parents it must be {[*parents.shape, self.input_size]}."
            )
        forest = Forest(parents, attention_mask, binary=self.binary)
        relations = None if relation_ids is None else forest.pack(relation_ids)
        return forest.unpack(self.encode(forest.pack(inputs), forest, relations))

    def build(self) -> None:
        """Create the weights."""
        raise NotImplementedError

    def encode(self, inputs: Tensor, forest: Forest, relations: Tensor | None) -> Tensor:
        """`forward` on packed nodes: `[nodes, input_size]` to `[nodes, hidden_size]`."""
        raise NotImplementedError

    def relation_groups(self, relations: Tensor | None) -> Tensor:
        """Group 0 is all the relations that have no weights of their own."""
        if relations is None:
            raise ValueError("This layer has weights for each dependency relation. Pass relation_ids.")
        return relations * (relations <= self.num_relations)
