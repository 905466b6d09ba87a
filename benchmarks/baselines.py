"""The models that MCSM is compared with. For comparison only: they train in our loop, and are not part of the package.

Each is a body that turns a packed pair into one vector, and shares MCSM's word features and classifier.
"""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.modeling_outputs import SequenceClassifierOutput

from hf_quasitree.models.configuration_mcsm import MCSMConfig
from hf_quasitree.models.encoder_alignment import align
from hf_quasitree.models.encoder_layers import Embedding, Linear, gather_windows
from hf_quasitree.models.encoder_mcsm import run_lstm
from hf_quasitree.models.inputs_mcsm import WordFeatures
from hf_quasitree.models.inputs_packing import Packing, neighbours
from hf_quasitree.models.inputs_words import Words
from hf_quasitree.models.modeling_base import SentencePreTrainedModel, pack_all
from hf_quasitree.models.modeling_heads import Head, match

LSTM_SIZE = 100


def by_question(states: Tensor, packing: Packing) -> tuple[Tensor, Tensor]:
    """Packed words as `[batch, 2, longest question, channels]` with zero padding, and their mask."""
    texts, width = packing.segments // 3 * 2 + packing.sides, int(packing.ranks.max()) + 1
    slots = (texts * width + packing.ranks)[packing.pack(packing.mask)]
    size = 2 * packing.batch * width
    padded = states.new_zeros(size, states.shape[1]).index_copy(0, slots, states[packing.pack(packing.mask)])
    mask = torch.zeros(size, dtype=torch.bool, device=states.device).index_fill(0, slots, True)
    return padded.view(packing.batch, 2, width, -1), mask.view(packing.batch, 2, width)


def ends(states: Tensor, mask: Tensor) -> Tensor:
    """A BiLSTM's final states, `[batch, 2, direction, size]`, from `by_question` of its outputs."""
    forward, backward = states.chunk(2, dim=3)
    last = (mask.sum(2) - 1)[:, :, None, None].expand(-1, -1, 1, forward.shape[3])
    return torch.cat([forward.gather(2, last), backward[:, :, :1]], dim=2)


def mlp(input_size: int, size: int) -> nn.Module:
    return nn.Sequential(Linear(input_size, size), nn.ReLU(), Linear(size, size), nn.ReLU())


class SiameseCNN(nn.Module):
    """One convolution with max pooling, for both questions (Wang, Hamza and Florian 2017)."""

    def __init__(self, input_size: int, config: MCSMConfig) -> None:
        super().__init__()
        self.window, kernels = config.window, config.hidden_size or input_size
        self.convolution = Linear(config.window * input_size, kernels)
        self.size = 4 * kernels

    def forward(self, words: Tensor, packing: Packing, input_ids: Tensor) -> Tensor:
        states = self.convolution(gather_windows(words, neighbours(packing.segments, self.window))).relu()
        return match(packing.pool(states, "max"), "absolute")


class SiameseLSTM(nn.Module):
    """One BiLSTM's final states, for both questions (Wang, Hamza and Florian 2017)."""

    size = 8 * LSTM_SIZE

    def __init__(self, input_size: int, config: MCSMConfig) -> None:
        super().__init__()
        self.lstm = nn.LSTM(input_size, LSTM_SIZE, bidirectional=True)

    def forward(self, words: Tensor, packing: Packing, input_ids: Tensor) -> Tensor:
        return match(ends(*by_question(run_lstm(self.lstm, words, packing), packing)).flatten(2), "absolute")


class MatchPyramid(nn.Module):
    """Two 2-D convolutions over the matrix of word-by-word cosines (Pang et al. 2016)."""

    size = 16 * 4 * 4

    def __init__(self, input_size: int, config: MCSMConfig) -> None:
        super().__init__()
        self.first = nn.Conv2d(1, 8, 5, padding=2)
        self.second = nn.Sequential(nn.Conv2d(8, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten())

    def forward(self, words: Tensor, packing: Packing, input_ids: Tensor) -> Tensor:
        questions, mask = by_question(F.normalize(words, dim=1), packing)
        images = self.first((questions[:, 0] @ questions[:, 1].mT)[:, None]).relu()
        # Dynamic pooling: each image is pooled over its own extent, so that padding plays no part.
        sizes = mask.sum(2).tolist()
        pooled = [
            F.adaptive_max_pool2d(image[:, :rows, :columns], 8)
            for image, (rows, columns) in zip(images, sizes, strict=True)
        ]
        return self.second(torch.stack(pooled))


class DecAtt(nn.Module):
    """Attend, compare and sum (Parikh et al. 2016)."""

    size = 2 * 200

    def __init__(self, input_size: int, config: MCSMConfig) -> None:
        super().__init__()
        self.project, self.attend, self.compare = Linear(input_size, 200, bias=False), mlp(200, 200), mlp(400, 200)

    def forward(self, words: Tensor, packing: Packing, input_ids: Tensor) -> Tensor:
        words = self.project(words)
        aligned = align(self.attend(words), words, packing)
        return packing.pool(self.compare(torch.cat([words, aligned], dim=1)), "sum").flatten(1)


class BiMPM(nn.Module):
    """Bilateral multi-perspective matching (Wang, Hamza and Florian 2017).

    Weighted cosines are matrix products of squared weights, so that no `[words, perspectives, channels]` tensor is
    made except for max-pooled matching. The character LSTM runs once for each distinct word of a batch. A word
    outside the vocabulary has no spelling here, since the batch format carries none.
    """

    size = 4 * LSTM_SIZE
    perspectives, longest_word = 20, 10
    spellings: Tensor

    def __init__(self, input_size: int, config: MCSMConfig) -> None:
        super().__init__()
        self.register_buffer("spellings", torch.zeros(config.vocab_size, self.longest_word, dtype=torch.uint8))
        self.characters, self.speller = Embedding(256, 20), nn.LSTM(20, 50, batch_first=True)
        self.context = nn.LSTM(input_size + 50, LSTM_SIZE, bidirectional=True)
        self.weights = nn.Parameter(
            torch.randn(2, 4, self.perspectives, LSTM_SIZE) * 0.1
        )  # direction, kind of matching
        self.aggregate = nn.LSTM(8 * self.perspectives, LSTM_SIZE, bidirectional=True)

    def learn_spellings(self, vocab: dict[str, int]) -> None:
        words = sorted(vocab, key=vocab.__getitem__)
        letters = b"".join(
            word.encode(errors="replace")[: self.longest_word].rjust(self.longest_word, b"\0") for word in words
        )
        self.spellings.copy_(torch.frombuffer(bytearray(letters), dtype=torch.uint8).view_as(self.spellings))

    def forward(self, words: Tensor, packing: Packing, input_ids: Tensor) -> Tensor:
        distinct, which = packing.pack(input_ids).unique(return_inverse=True)
        spelled = self.speller(self.characters(self.spellings[distinct].long()))[1][0][0].index_select(0, which)
        states, mask = by_question(
            run_lstm(self.context, torch.cat([words, spelled.to(words.dtype)], dim=1), packing), packing
        )
        finals = ends(states, mask)
        matches = [
            self._match(half, mask, finals[:, :, way], self.weights[way])
            for way, half in enumerate(states.chunk(2, dim=3))
        ]
        matched = torch.cat(matches, dim=3)[
            packing.segments // 3, packing.sides, packing.ranks.clamp(max=mask.shape[2] - 1)
        ]
        return ends(*by_question(run_lstm(self.aggregate, matched, packing), packing)).flatten(1)

    def _match(self, states: Tensor, mask: Tensor, finals: Tensor, weights: Tensor) -> Tensor:
        """`[batch, 2, words, 4 * perspectives]`: each word against the other question, in one direction."""
        full, pooled, attentive, best = weights.square()
        others, hidden = states.flip(1), ~mask.flip(1)[:, :, None, :]
        unit = F.normalize(states, dim=3)
        cosines = unit @ unit.flip(1).mT
        nearest = cosines.masked_fill(hidden, -2).argmax(3, keepdim=True).expand_as(states)
        scale = _inverse_norms(states, pooled).mT  # [batch, 2, perspectives, words]
        products = ((states[:, 0, None] * pooled[:, None].to(states.dtype)).flatten(1, 2) @ states[:, 1].mT).unflatten(
            1, (self.perspectives, -1)
        )
        products = (products * scale[:, 0, :, :, None] * scale[:, 1, :, None]).masked_fill(
            ~(mask[:, 0, None, :, None] & mask[:, 1, None, None]), -1
        )
        return torch.cat(
            [
                _weighted_cosines(states, finals.flip(1)[:, :, None], full),
                torch.stack([products.max(3).values.mT, products.max(2).values.mT], dim=1),
                _weighted_cosines(states, cosines @ others, attentive),  # A cosine ignores the weights' sum.
                _weighted_cosines(states, others.gather(2, nearest), best),
            ],
            dim=3,
        )


def _inverse_norms(vectors: Tensor, squared_weights: Tensor) -> Tensor:
    return (vectors.square() @ squared_weights.T + 1e-8).rsqrt()


def _weighted_cosines(a: Tensor, b: Tensor, squared_weights: Tensor) -> Tensor:
    return (a * b) @ squared_weights.T * _inverse_norms(a, squared_weights) * _inverse_norms(b, squared_weights)


class Baseline(SentencePreTrainedModel):
    config_class = MCSMConfig

    def __init__(self, body: Any, config: MCSMConfig, tokenizer: Any) -> None:
        super().__init__(config)
        self.inputs = WordFeatures(config)
        self.body = body(self.inputs.size, config)
        self.head = Head(self.body.size, config)
        self.post_init()
        if isinstance(self.body, BiMPM):
            self.body.learn_spellings(tokenizer.get_vocab())

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor,
        word_positions: Tensor | None = None,
        exact_match: Tensor | None = None,
        phrase_ids: Tensor | None = None,
        labels: Tensor | None = None,
        vocabulary_id: Tensor | None = None,
    ) -> SequenceClassifierOutput:
        packing = Packing(attention_mask, token_type_ids)
        words = self.inputs(Words(packing.pack(input_ids)), packing, *pack_all(packing, phrase_ids, exact_match))
        logits, loss = self.head(self.body(words, packing, input_ids), labels)
        return SequenceClassifierOutput(loss=loss, logits=logits)
