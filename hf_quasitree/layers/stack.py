"""A stack of tree layers of any one kind."""

from __future__ import annotations

from typing import cast

from torch import Tensor, nn

from ..configuration.quasitree import QuasiTreeConfig
from ..layouts.forest import Forest
from .basic import Dropout, Linear
from .chain import with_projections
from .quasi import BothWays, QuasiTreeLSTM
from .tbcnn import TBCNN
from .tree_layer import NodeInputs, TreeLayer
from .treelstm import TreeLSTM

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
    """Layers after the first are residual. Their gates read states, and so see whole phrases and not only words.

    A norm follows each layer, and any `top_down` passes come between the layers.
    """

    def __init__(self, input_size: int, config: QuasiTreeConfig) -> None:
        super().__init__()
        self.config = config
        hidden_size = config.hidden_size
        depth = config.num_hidden_layers
        kind = BothWays if config.bidirectional else _LAYERS[config.encoder]
        input_sizes = [input_size] + [hidden_size] * (depth - 1)
        self.layers = nn.ModuleList(
            kind(size, hidden_size, tree=config.tree, num_relations=config.num_relations) for size in input_sizes
        )
        self.norms = nn.ModuleList(
            nn.LayerNorm(hidden_size) if config.layer_norm else nn.Identity() for _ in input_sizes
        )
        self.top_down = nn.ModuleList(TopDown(hidden_size) for _ in range(depth - 1 if config.top_down else 0))
        self.dropout = Dropout(config.hidden_dropout)

    def forward(self, inputs: NodeInputs, forest: Forest) -> list[Tensor]:
        """The states after each layer."""
        first, *later = cast("list[TreeLayer]", list(self.layers))
        states = [first._encode(inputs, forest)]
        for number, layer in enumerate(later):
            vectors = self.dropout(self.norms[number](states[-1]))
            if self.top_down:
                vectors = vectors + self.top_down[number](vectors, forest)
            states.append(states[-1] + layer._encode(NodeInputs(vectors, inputs.relations), forest))

        last = self.norms[-1](states[-1])
        if self.config.word_mlp_size:
            last = with_projections(last, inputs.vectors)
        elif self.config.word_window:
            last = last + inputs.vectors
        return [*states[:-1], last]
