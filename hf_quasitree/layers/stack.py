"""A stack of tree layers of any one kind."""

from __future__ import annotations

from typing import cast

from torch import Tensor, nn

from ..configuration.quasitree import QuasiTreeConfig
from ..layouts.forest import Forest
from .basic import Dropout, Linear
from .both_ways import BothWays
from .quasi import QuasiTreeLSTM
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
    """Layers after the first are residual. Their gates read states, and so see whole phrases and not only words."""

    def __init__(
        self, layers: list[TreeLayer], *, norms: list[nn.Module], top_down: list[TopDown], dropout: Dropout
    ) -> None:
        """A norm follows each layer. Any `top_down` passes come between the layers."""
        super().__init__()
        self.layers, self.norms, self.top_down = nn.ModuleList(layers), nn.ModuleList(norms), nn.ModuleList(top_down)
        self.dropout = dropout

    def forward(self, inputs: NodeInputs, forest: Forest) -> list[Tensor]:
        """The states after each layer."""
        first, *later = cast("list[TreeLayer]", list(self.layers))
        states = [first._encode(inputs, forest)]
        for number, layer in enumerate(later):
            vectors = self.dropout(self.norms[number](states[-1]))
            if self.top_down:
                vectors = vectors + self.top_down[number](vectors, forest)
            states.append(states[-1] + layer._encode(NodeInputs(vectors, inputs.relations), forest))
        return [*states[:-1], self.norms[-1](states[-1])]


def make_encoder(input_size: int, config: QuasiTreeConfig) -> TreeEncoder:
    hidden, depth = config.hidden_size, config.num_hidden_layers
    kind = BothWays if config.bidirectional else _LAYERS[config.encoder]
    input_sizes = [input_size] + [hidden] * (depth - 1)
    return TreeEncoder(
        [kind(size, hidden, tree=config.tree, num_relations=config.num_relations) for size in input_sizes],
        norms=[nn.LayerNorm(hidden) if config.layer_norm else nn.Identity() for _ in range(depth)],
        top_down=[TopDown(hidden) for _ in range(depth - 1 if config.top_down else 0)],
        dropout=Dropout(config.hidden_dropout),
    )
