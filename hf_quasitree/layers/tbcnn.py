"""The tree-based convolution layer."""

from __future__ import annotations

from torch import Tensor

from ..kernels.backend import autocast_input
from ..layouts.forest import Forest
from .basic import GroupedLinear, Linear
from .tree_layer import NodeInputs, TreeLayer


class TBCNN(TreeLayer):
    """One convolution over each node and its children (Mou et al. 2015).

        y_j = relu(W x_j + sum_k W_(k) x_k + b)

    `W_(k)` is chosen by the child's side in a constituency tree. In a dependency tree it is one matrix, or is chosen
    by the child's relation. A state sees no further than the children, so this layer wants max pooling after it.
    """

    def _build(self) -> None:
        self.node = Linear(self.input_size, self.hidden_size)
        if self.num_relations:
            self.by_relation = GroupedLinear(
                self.input_size, self.hidden_size, groups=self.num_relations + 1, bias=False
            )
        else:
            self.window = Linear((1 + self.binary) * self.input_size, self.hidden_size, bias=False)

    def _encode(self, inputs: NodeInputs, forest: Forest) -> Tensor:
        vectors = autocast_input(inputs.vectors)
        if self.num_relations:
            from_children = forest.windows(self.by_relation(vectors, inputs.relation_groups(self.num_relations)))
        else:
            from_children = self.window(forest.windows(vectors))
        return forest.add_to_heads(inputs.project(self.node), from_children).relu()
