"""A stack of tree layers of any one kind."""

from __future__ import annotations

from typing import cast

from torch import Tensor, nn

from .configuration_quasitree import QuasiTreeConfig
from .encoder_base import NodeInputs, TreeLayer
from .encoder_layers import Dropout, Linear
from .encoder_quasi import QuasiTreeLSTM
from .encoder_tbcnn import TBCNN
from .encoder_treelstm import TreeLSTM
from .inputs_forest import Forest

_LAYERS = {"quasi": QuasiTreeLSTM, "treelstm": TreeLSTM, "tbcnn": TBCNN}


class TopDown(nn.Module):
    """Context from above, by the reverse scan: `c = (1 - f) * tanh(W x) + f * c_parent`, `f = sigmoid(W_f x)`."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.gates = Linear(size, 2 * size)

    def forward(self, states: Tensor, forest: Forest) -> Tensor:
        forget, update = self.gates(states).chunk(2, dim=1)
        forget = forget.sigmoid()
        return forest.scan((1 - forget) * update.tanh(), forget, reverse=True)


class TreeEncoder(nn.Module):
    """Layers after the first are residual. Their gates read states, and so see whole phrases and not only words."""

    def __init__(self, input_size: int, config: QuasiTreeConfig) -> None:
        super().__init__()
        hidden, depth = config.hidden_size, config.num_hidden_layers
        self.layers = nn.ModuleList(
            _LAYERS[config.encoder](
                hidden if number else input_size, hidden, tree=config.tree, num_relations=config.num_relations
            )
            for number in range(depth)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(hidden) if config.layer_norm else nn.Identity() for _ in range(depth))
        self.top_down = nn.ModuleList(TopDown(hidden) for _ in range(depth - 1 if config.top_down else 0))
        self.dropout = Dropout(config.hidden_dropout)

    def forward(self, inputs: NodeInputs, forest: Forest, earlier: list[Tensor] | None = None) -> Tensor:
        """`earlier` collects the states after each layer but the last."""
        first, *later = cast("list[TreeLayer]", list(self.layers))
        states = first._encode(inputs, forest)
        for number, layer in enumerate(later):
            if earlier is not None:
                earlier.append(states)
            vectors = self.dropout(self.norms[number](states))
            if self.top_down:
                vectors = vectors + self.top_down[number](vectors, forest)
            states = states + layer._encode(NodeInputs(vectors, inputs.relations), forest)
        return self.norms[-1](states)
