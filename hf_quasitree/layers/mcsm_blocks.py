"""MCSM's layers, on packed words. No convolution or recurrence crosses from one question into the next."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from ..configuration.mcsm import MCSMConfig
from ..kernels.rows import gather_windows
from ..layouts.packing import Packing, neighbours
from .alignment import SoftAlignment
from .basic import Dropout, GroupedLinear, Linear


class Highway(nn.Module):
    """`H = T * (W2 E + b2) + (1 - T) * E`, where `T = sigmoid(W1 E + b1)`."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.gate, self.transform = Linear(size, size), Linear(size, size)

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.lerp(inputs, self.transform(inputs), self.gate(inputs).sigmoid())


class GatedConvolutions(nn.Module):
    """The paper's self-interaction: one convolution offers new content, and another decides how much to take.

    E1 = relu(conv1(H));  G = W sigmoid(conv2(H));  M = H * (1 - G) + G * E1
    """

    def __init__(self, size: int, config: MCSMConfig) -> None:
        super().__init__()
        self.window, self.bounded = config.window, config.bounded_gate
        self.convolutions = GroupedLinear(config.window * size, 2 * size, groups=2 - config.share_convolutions)
        self.gate = GroupedLinear(size, size, groups=2 - config.share_gate, bias=False)

    def forward(self, states: Tensor, packing: Packing) -> Tensor:
        content, gates = self.content_and_gates(states, packing)
        return torch.lerp(states.to(content.dtype), content, gates)

    def content_and_gates(self, states: Tensor, packing: Packing) -> tuple[Tensor, Tensor]:
        content, control = self.convolutions(
            gather_windows(states, neighbours(packing.segments, self.window)), packing.sides
        ).chunk(2, dim=1)
        gates = (
            self.gate(control, packing.sides).sigmoid() if self.bounded else self.gate(control.sigmoid(), packing.sides)
        )
        return content.relu(), gates


class PlainConvolution(nn.Module):
    """The ablation `M = relu(conv(H))`."""

    def __init__(self, size: int, config: MCSMConfig) -> None:
        super().__init__()
        self.window = config.window
        self.convolution = GroupedLinear(config.window * size, size, groups=2 - config.share_convolutions)

    def forward(self, states: Tensor, packing: Packing) -> Tensor:
        return self.convolution(gather_windows(states, neighbours(packing.segments, self.window)), packing.sides).relu()


class BiLSTM(nn.Module):
    """The ablation `M = [forward LSTM; backward LSTM]`. It needs the lengths on the host, so a GPU waits for it."""

    def __init__(self, size: int, config: MCSMConfig) -> None:
        super().__init__()
        if size % 2:
            raise ValueError(f"encoder='bilstm' needs an even width, not {size}. Change hidden_size.")
        self.lstm = nn.LSTM(size, size // 2, bidirectional=True)

    def forward(self, states: Tensor, packing: Packing) -> Tensor:
        return run_lstm(self.lstm, states, packing)


def run_lstm(lstm: nn.LSTM, states: Tensor, packing: Packing) -> Tensor:
    """Run over each text apart, with no padding: step by step, and within a step from the longest text down."""
    lengths, ranks = packing.segments.bincount(), packing.numbers - packing.segment_starts[packing.segments]
    longest_first = lengths.argsort(descending=True, stable=True).argsort()
    order = (ranks * len(lengths) + longest_first[packing.segments]).argsort()
    outputs, _ = lstm(PackedSequence(states.index_select(0, order), ranks.bincount().cpu()))
    return outputs.data.index_select(0, order.argsort())


_ENCODERS = {"gated": GatedConvolutions, "cnn": PlainConvolution, "bilstm": BiLSTM}


class Block(nn.Module):
    """One encoder. With alignment, each word then meets the other question, which the published model never lets it."""

    def __init__(self, size: int, config: MCSMConfig) -> None:
        super().__init__()
        self.encoder = _ENCODERS[config.encoder](size, config)
        self.alignment = SoftAlignment(size, size) if config.alignment else None
        self.norms = nn.ModuleList(nn.LayerNorm(size) for _ in range(2 * config.alignment))
        self.dropout = Dropout(config.hidden_dropout)

    def forward(self, states: Tensor, packing: Packing) -> Tensor:
        states = self.encoder(states, packing)
        if self.alignment is None:
            return self.dropout(states)
        states = self.norms[0](states)
        return self.norms[1](states + self.dropout(self.alignment(states, packing)))
