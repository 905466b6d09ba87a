"""The Quasi-TreeLSTM layer."""

from __future__ import annotations

from torch import Tensor, nn

from ..kernels.backend import autocast_input
from ..kernels.dispatch import both_ways_cell, quasi_cell
from ..kernels.edges import Term
from ..layouts.forest import Forest
from .basic import GroupedLinear, Linear
from .tree_layer import NodeInputs, TreeLayer

_MOST_NODES = 0.75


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

    def _build(self) -> None:
        inputs, hidden = self.input_size, self.hidden_size
        self.node = Linear(inputs, 3 * hidden)
        self.parent_forget = Linear(inputs, hidden, initial_bias=1.0)
        if self.binary:  # Each gives i, o, u, f_left, f_right.
            self.left, self.right = Linear(inputs, 5 * hidden, bias=False), Linear(inputs, 5 * hidden, bias=False)
        elif self.num_relations:  # i, o, u, f
            self.by_relation = GroupedLinear(inputs, 4 * hidden, groups=self.num_relations + 1, bias=False)
        else:
            self.window = Linear(inputs, 3 * hidden, bias=False)
            self.child_forget = Linear(inputs, hidden, bias=False)

    def matrices(self) -> list[nn.Module]:
        """In the order of the cell's terms. Not for a layer with weights by relation."""
        of_children = [self.left, self.right] if self.binary else [self.window, self.child_forget]
        return [self.node, self.parent_forget, *of_children]

    def _encode(self, inputs: NodeInputs, forest: Forest) -> Tensor:
        return quasi_cell(self._convolve(inputs, forest), forest.edges)

    def _convolve(self, inputs: NodeInputs, forest: Forest) -> list[Term]:
        """The paper's convolution module, as the four terms that the cell adds up."""
        vectors = autocast_input(inputs.vectors)
        if self.num_relations:
            messages = self.by_relation(vectors, inputs.relation_groups(self.num_relations))
            products = [self.node(vectors), self.parent_forget(vectors), *messages.split(3 * self.hidden_size, dim=1)]
            return [Term(each) for each in products]
        if not forest.is_worth_picking(vectors.numel() * self.hidden_size):
            return [Term(matrix(vectors)) for matrix in self.matrices()]
        if not self.binary and len(forest.heads) > _MOST_NODES * forest.size:  # As in a chain.
            return [inputs.term(matrix) for matrix in self.matrices()]
        return self._convolve_where_needed(inputs, forest)

    def _convolve_where_needed(self, inputs: NodeInputs, forest: Forest) -> list[Term]:
        """A leaf is nobody's parent, and a child is on one side only, which saves a third of the products."""
        own = [inputs.term(self.node), inputs.term(self.parent_forget, forest.heads)]
        if self.binary:
            lefts, rights = forest.children_by_side
            return [*own, inputs.term(self.left, lefts), inputs.term(self.right, rights)]
        # The product of the sum of a head's children is the sum of their products. The first child brings it.
        firsts = forest.numbers.scatter_reduce(0, forest.parents, forest.numbers, "amin")[forest.heads]
        windows = self.window(forest.windows(autocast_input(inputs.vectors)))
        return [*own, Term.of_some(firsts, forest.size, windows), inputs.term(self.child_forget)]


class BothWays(QuasiTreeLSTM):
    """Half of the channels go up the tree, and half go back through its nodes. Both run on across sentences."""

    def _encode(self, inputs: NodeInputs, forest: Forest) -> Tensor:
        products = [matrix(inputs.vectors) for matrix in self.matrices()]
        steps = forest.edges.steps.maximum((~forest.is_last).long())  # A root's parent is the next node of its text.
        return both_ways_cell(products, None, steps, forest.is_last, forest.width)
