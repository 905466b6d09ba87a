"""The default model's layer: the Quasi-TreeLSTM over a text's words, forwards and backwards."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from ..kernels.dispatch import quasi_cell
from ..kernels.edges import Edges, Term
from ..layouts.forest import Forest
from .quasi import QuasiTreeLSTM
from .tree_layer import NodeInputs


class BothWays(QuasiTreeLSTM):
    """Half of the channels go up the tree, and half back through its nodes. Both run on from sentence to sentence.

    On a chain, with `s = t - 1` forwards and `s = t + 1` backwards:

        i, o, u, f = sigmoid, sigmoid, tanh, sigmoid(W x_t + U x_s + b)
        c_t = i * u + f * c_s                        h_t = o * tanh(c_t)

    The first half of each matrix's outputs is for the way forwards. The cell sees the way back as further trees.
    """

    def _encode(self, inputs: NodeInputs, forest: Forest) -> Tensor:
        vectors, own_rows = inputs.distinct or (inputs.vectors, None)
        evens = 2 * (forest.numbers if own_rows is None else own_rows)
        rows = torch.cat([evens, evens.flip(0) + 1])
        products = [matrix(vectors) for matrix in self.matrices()]
        terms = [Term(each.view(-1, each.shape[1] // 2), rows) for each in products]
        states = quasi_cell(terms, _there_and_back(forest))
        forwards, backwards = states[: forest.size], states[forest.size :]
        return torch.cat([forwards, backwards.flip(0)], dim=1)


def _there_and_back(forest: Forest) -> Edges:
    """The trees, with each root under the next node of its text, and after them the nodes in reverse, as chains."""
    continues = (forest.segments[1:] == forest.segments[:-1]).long()
    steps = torch.cat([forest.edges.steps.maximum(F.pad(continues, (0, 1))), F.pad(continues.flip(0), (0, 1))])
    return Edges(steps, forest.width, binary=False)
