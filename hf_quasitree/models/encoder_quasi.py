"""The Quasi-TreeLSTM layer."""

from __future__ import annotations

from torch import Tensor

from .encoder_base import TreeLayer
from .forest import Forest
from .layers import GroupedLinear, Linear
from .linear import autocast_input


class QuasiTreeLSTM(TreeLayer):
    """A Tree-LSTM whose gates read the children's inputs, not their states (Huo, Zhang, Liu and Li 2017).

        i, o, u = sigmoid, sigmoid, tanh(W x_j + U window_j + b)
        f_k = sigmoid(W_f x_j + U_f x_k + b_f)          dependency: window_j is the sum of the children's x_k
        f_k = sigmoid(W_f x_j + U_k window_j + b_f)     constituency: window_j is [x_left; x_right]
        c_j = i * u + sum_k f_k * c_k
        h_j = o * tanh(c_j)

    So the gates of all nodes come from a few matrix products, and what is left is one `tree_scan`.
    Call it as `layer(inputs, parents, attention_mask)`, from `[batch, nodes, input_size]` to
    `[batch, nodes, hidden_size]`. `TreeLayer` describes the arguments.
    """

    def build(self) -> None:
        inputs, hidden = self.input_size, self.hidden_size
        self.node = Linear(inputs, 3 * hidden)
        self.parent_forget = Linear(inputs, hidden, initial_bias=1.0)
        if self.binary:
            self.window = Linear(2 * inputs, 5 * hidden, bias=False)  # i, o, u, f_left, f_right
        elif self.num_relations:
            self.by_relation = GroupedLinear(
                inputs, 4 * hidden, groups=self.num_relations + 1, bias=False
            )  # i, o, u, f
        else:
            self.window = Linear(inputs, 3 * hidden, bias=False)
            self.child_forget = Linear(inputs, hidden, bias=False)

    def encode(self, inputs: Tensor, forest: Forest, relations: Tensor | None) -> Tensor:
        gates, forget = self._convolve(autocast_input(inputs), forest, relations)
        input_gate, output_gate, update = gates.chunk(3, dim=1)
        cells = forest.scan(input_gate.sigmoid() * update.tanh(), forget.sigmoid())
        return output_gate.sigmoid() * cells.tanh()

    def _convolve(self, inputs: Tensor, forest: Forest, relations: Tensor | None) -> tuple[Tensor, Tensor]:
        """The paper's convolution module: i, o, u `[nodes, 3 * hidden]` and f `[nodes, hidden]`, before activation."""
        hidden = self.hidden_size
        gates = self.node(inputs)
        at_parent = self.parent_forget(inputs.index_select(0, forest.heads))
        if self.binary:
            from_children, by_side = self.window(forest.windows(inputs)).split([3 * hidden, 2 * hidden], dim=1)
            forget = (
                (by_side.unflatten(1, (2, hidden)) + at_parent[:, None]).flatten(0, 1).index_select(0, forest.slots)
            )
        elif self.num_relations:
            sent, at_child = self.by_relation(inputs, self.relation_groups(relations)).split(
                [3 * hidden, hidden], dim=1
            )
            from_children, forget = (
                forest.windows(sent.contiguous()),
                at_parent.index_select(0, forest.slots) + at_child,
            )
        else:
            from_children = self.window(forest.windows(inputs))
            forget = at_parent.index_select(0, forest.slots) + self.child_forget(inputs)
        return gates.index_add_(0, forest.heads, from_children.contiguous()), forget
