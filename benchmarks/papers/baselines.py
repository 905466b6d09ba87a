"""The models that MCSM is compared with. For comparison only: they train in our loop, and are not part of the package.

Each is a body that turns a packed pair into one vector, and shares MCSM's word features and classifier.
`hidden_size` is its width: the kernels of a convolution, or both directions of a BiLSTM together. The two that read
characters have no spelling for a word outside the vocabulary, since a batch of closed word inputs carries none.
"""

from __future__ import annotations

from typing import Any
from zlib import crc32

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.modeling_outputs import SequenceClassifierOutput

from hf_quasitree.configuration.mcsm import MCSMConfig
from hf_quasitree.kernels.backend import autocast_input
from hf_quasitree.kernels.rows import gather_windows
from hf_quasitree.layers.alignment import align
from hf_quasitree.layers.basic import Dropout, Embedding, Linear
from hf_quasitree.layers.head import make_head, match
from hf_quasitree.layers.mcsm_inputs import WordFeatures
from hf_quasitree.layers.words import Words
from hf_quasitree.layouts.choosing import make_packing
from hf_quasitree.layouts.packing import Packing, neighbours
from hf_quasitree.models.modeling_base import SentencePreTrainedModel, pack_all

PERSPECTIVES = 20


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


class BiLSTM(nn.Module):
    """On the output of `by_question`, with zeros for padding. Padded rows, unlike packed ones, get a fused kernel."""

    def __init__(self, input_size: int, size: int) -> None:
        super().__init__()
        self.onward, self.back = (nn.LSTM(input_size, size // 2, batch_first=True) for _ in range(2))

    def forward(self, questions: Tensor, mask: Tensor) -> Tensor:
        # torch picks an LSTM's kernel before autocast changes the input's type, which fails on a CPU without bf16.
        rows, lengths, width = autocast_input(questions.flatten(0, 1)), mask.sum(2).view(-1, 1), mask.shape[2]
        places = torch.arange(width, device=mask.device)
        mirrored = (lengths - 1 - places) % width + width * torch.arange(len(rows), device=mask.device)[:, None]

        def reverse(states: Tensor) -> Tensor:
            return states.flatten(0, 1).index_select(0, mirrored.flatten()).view_as(states)

        states = torch.cat([self.onward(rows)[0], reverse(self.back(reverse(rows))[0])], dim=2)
        return states.unflatten(0, (-1, 2)) * mask[..., None]


def mlp(input_size: int, size: int) -> nn.Module:
    return nn.Sequential(Linear(input_size, size), nn.ReLU(), Linear(size, size), nn.ReLU())


class SiameseCNN(nn.Module):
    """One convolution with max pooling, for both questions (Wang, Hamza and Florian 2017)."""

    def __init__(self, input_size: int, config: MCSMConfig) -> None:
        super().__init__()
        self.window, self.width = config.window, config.hidden_size
        self.convolution, self.size = Linear(self.window * input_size, self.width), 4 * self.width

    def encode(self, words: Tensor, packing: Packing) -> Tensor:
        states = self.convolution(gather_windows(words, neighbours(packing.segments, self.window))).relu()
        return packing.pool(states, "max")

    def forward(self, words: Tensor, packing: Packing, input_ids: Tensor) -> Tensor:
        return match(self.encode(words, packing), "absolute")


class SiameseLSTM(nn.Module):
    """One BiLSTM's final states, for both questions (Wang, Hamza and Florian 2017)."""

    def __init__(self, input_size: int, config: MCSMConfig) -> None:
        super().__init__()
        self.width = config.hidden_size
        self.lstm, self.size = BiLSTM(input_size, self.width), 4 * self.width

    def encode(self, words: Tensor, packing: Packing) -> Tensor:
        questions, mask = by_question(words, packing)
        return ends(self.lstm(questions, mask), mask).flatten(2)

    def forward(self, words: Tensor, packing: Packing, input_ids: Tensor) -> Tensor:
        return match(self.encode(words, packing), "absolute")


class MultiPerspectiveCNN(nn.Module):
    """A Siamese model whose two vectors are compared by weighted cosines (Wang, Hamza and Florian 2017)."""

    size = PERSPECTIVES
    encoder: type[SiameseCNN | SiameseLSTM] = SiameseCNN

    def __init__(self, input_size: int, config: MCSMConfig) -> None:
        super().__init__()
        self.siamese = self.encoder(input_size, config)
        self.weights = nn.Parameter(torch.randn(1, PERSPECTIVES, self.siamese.width) * 0.1)

    def forward(self, words: Tensor, packing: Packing, input_ids: Tensor) -> Tensor:
        first, second = self.siamese.encode(words, packing).unbind(1)
        return _weighted_cosines(first, second, self.weights[0].square())


class MultiPerspectiveLSTM(MultiPerspectiveCNN):
    encoder = SiameseLSTM


class LDC(SiameseCNN):
    """Lexical decomposition and composition (Wang, Mi and Ittycheriah 2016).

    Each word is split into its projection on its best match in the other question, and the rest. The convolution
    reads the two parts as channels.
    """

    def __init__(self, input_size: int, config: MCSMConfig) -> None:
        super().__init__(2 * input_size, config)

    def encode(self, words: Tensor, packing: Packing) -> Tensor:
        return super().encode(self.decompose(words, packing), packing)

    @staticmethod
    def decompose(words: Tensor, packing: Packing) -> Tensor:
        unit = F.normalize(words, dim=1).to(words.dtype)
        rows = packing.unpack(unit.detach())
        is_other = (packing.is_second[:, :, None] != packing.is_second[:, None]) & packing.mask[:, None]
        places = (rows @ rows.mT).masked_fill(~is_other, -2).argmax(2)
        best = unit.index_select(0, packing.pack(places + packing.segment_starts[::3, None]))
        alike = (words * best).sum(1, keepdim=True) * best
        return torch.cat([alike, words - alike], dim=1)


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

    def __init__(self, input_size: int, config: MCSMConfig) -> None:
        super().__init__()
        width, self.size = config.hidden_size, 2 * config.hidden_size
        self.project = Linear(input_size, width, bias=False)
        self.attend, self.compare = mlp(width, width), mlp(2 * width, width)

    def forward(self, words: Tensor, packing: Packing, input_ids: Tensor) -> Tensor:
        words = self.project(words)
        aligned = align(self.attend(words), words, packing)
        return packing.sum(self.compare(torch.cat([words, aligned], dim=1))).flatten(1)


class CharacterDecAtt(DecAtt):
    """DecAtt with no word vectors: a word is the sum of its hashed character 3- to 5-grams (Tomar et al. 2017)."""

    buckets, most_ngrams = 2**16, 30
    spellings: Tensor

    def __init__(self, input_size: int, config: MCSMConfig) -> None:
        super().__init__(config.hidden_size, config)
        self.register_buffer("spellings", torch.zeros(config.vocab_size, self.most_ngrams, dtype=torch.int32))
        self.ngrams, self.dropout = Embedding(self.buckets, config.hidden_size), Dropout(config.embedding_dropout)

    def learn_spellings(self, words: list[str]) -> None:
        rows = []
        for word in (f"<{word}>".encode(errors="replace") for word in words):
            ngrams = [word[at : at + size] for size in (3, 4, 5) for at in range(len(word) - size + 1)]
            ids = [1 + crc32(ngram) % (self.buckets - 1) for ngram in ngrams]
            rows.append((ids + [0] * self.most_ngrams)[: self.most_ngrams])
        self.spellings.copy_(torch.tensor(rows))

    def forward(self, words: Tensor, packing: Packing, input_ids: Tensor) -> Tensor:
        distinct, which = packing.pack(input_ids).unique(return_inverse=True)
        options = {"mode": "sum", "padding_idx": 0, "sparse": self.ngrams.sparse}
        sums = F.embedding_bag(self.spellings[distinct], self.ngrams.weight, **options)  # type: ignore[arg-type]
        return super().forward(self.dropout(sums.index_select(0, which)), packing, input_ids)


class BiMPM(nn.Module):
    """Bilateral multi-perspective matching (Wang, Hamza and Florian 2017).

    Weighted cosines are matrix products of squared weights, so that no `[words, perspectives, channels]` tensor is
    made except for max-pooled matching. The character LSTM runs once for each distinct word of a batch.
    """

    longest_word = 10
    spellings: Tensor

    def __init__(self, input_size: int, config: MCSMConfig) -> None:
        super().__init__()
        width, self.size = config.hidden_size, 2 * config.hidden_size
        self.register_buffer("spellings", torch.zeros(config.vocab_size, self.longest_word, dtype=torch.uint8))
        self.characters, self.speller = Embedding(256, 20), nn.LSTM(20, 50, batch_first=True)
        self.context, self.aggregate = BiLSTM(input_size + 50, width), BiLSTM(8 * PERSPECTIVES, width)
        self.weights = nn.Parameter(torch.randn(2, 4, PERSPECTIVES, width // 2) * 0.1)  # direction, kind of matching

    def learn_spellings(self, words: list[str]) -> None:
        letters = b"".join(
            word.encode(errors="replace")[: self.longest_word].rjust(self.longest_word, b"\0") for word in words
        )
        self.spellings.copy_(torch.frombuffer(bytearray(letters), dtype=torch.uint8).view_as(self.spellings))

    def forward(self, words: Tensor, packing: Packing, input_ids: Tensor) -> Tensor:
        distinct, which = packing.pack(input_ids).unique(return_inverse=True)
        letters = autocast_input(self.characters(self.spellings[distinct].long()))
        spelled = self.speller(letters)[1][0][0].index_select(0, which)
        questions, mask = by_question(torch.cat([words, spelled.to(words.dtype)], dim=1), packing)
        states = self.context(questions, mask)
        finals = ends(states, mask)
        matches = [
            self._match(half, mask, finals[:, :, way], self.weights[way])
            for way, half in enumerate(states.chunk(2, dim=3))
        ]
        return ends(self.aggregate(torch.cat(matches, dim=3), mask), mask).flatten(1)

    def _match(self, states: Tensor, mask: Tensor, finals: Tensor, weights: Tensor) -> Tensor:
        """`[batch, 2, words, 4 * perspectives]`: each word against the other question, in one direction."""
        full, pooled, attentive, best = weights.square()
        others, hidden = states.flip(1), ~mask.flip(1)[:, :, None, :]
        unit = F.normalize(states, dim=3)
        cosines = unit @ unit.flip(1).mT
        nearest = cosines.masked_fill(hidden, -2).argmax(3, keepdim=True).expand_as(states)
        scale = _inverse_norms(states, pooled).mT  # [batch, 2, perspectives, words]
        products = ((states[:, 0, None] * pooled[:, None].to(states.dtype)).flatten(1, 2) @ states[:, 1].mT).unflatten(
            1, (PERSPECTIVES, -1)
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
        self.head = make_head(self.body.size, config)
        self.post_init()
        if isinstance(self.body, BiMPM | CharacterDecAtt):
            self.body.learn_spellings(tokenizer.convert_ids_to_tokens(range(len(tokenizer))))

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
        packing = make_packing(attention_mask, token_type_ids)
        vectors = self.inputs.words(Words(packing.pack(input_ids)))
        words = self.inputs(vectors, packing, *pack_all(packing, phrase_ids, exact_match))
        logits, loss = self.head(self.body(words, packing, input_ids), labels)
        return SequenceClassifierOutput(loss=loss, logits=logits)
