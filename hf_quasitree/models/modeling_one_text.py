"""One short text through a model like the base, in NumPy.

On twenty words the arithmetic takes a tenth of the time that torch spends on some 250 small calls. This is the same
computation as the modules', for the one case that a pipeline or a server meets most: a single unpadded chain. It
declines anything else, bad input included, and the modules then compute or complain as usual.
"""

from __future__ import annotations

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from .encoder_text_pooling import EMBEDDING_LENGTH, EXPONENT_LIMIT, LEAST_WEIGHT, SHARPNESS
from .inputs_ngrams import MULTIPLIER, PRIME
from .modeling_base import Batch
from .text_special_tokens import PAD_ID

_MAX_WORDS = 200
_LIKE_THE_BASE = {
    "word_inputs": "open",
    "encoder": "quasi",
    "tree": "dependency",
    "pooling": "weighted",
    "layer_norm": True,
    "top_down": False,
    "pairs": False,
    "uses_relations": False,
}
_NGRAM = np.arange(5)

_networks: WeakKeyDictionary[nn.Module, tuple[list[int], _Network | None]] = WeakKeyDictionary()


class OneText(NamedTuple):
    """Each with a batch dimension of 1."""

    states: Tensor
    features: Tensor
    linear_logits: Tensor | None


def encode_one_text(model: Any, modules: list[nn.Module], batch: Batch, linear_path: Any = None) -> OneText | None:
    """What a `QuasiTreeModel` and a `LinearPath` would give, or None. `modules` are all of the model's."""
    if not _is_one_chain(batch):
        return None
    weights = [weight for module in modules for weight in module._parameters.values() if weight is not None]
    addresses = list(map(Tensor.data_ptr, weights))
    known, network = _networks.get(model, (None, None))
    if known != addresses:  # The arrays share the weights' memory, so they follow every other change.
        network = _Network(model) if _is_like_the_base(model.config, weights) else None
        _networks[model] = addresses, network
    if network is None:
        return None
    first, later, characters = batch.input_ids.numpy()[0], batch.piece_ids.numpy()[0], batch.character_ids.numpy()[0]
    pieces = np.concatenate([first[:, None], later], axis=1)
    if pieces.min() < 0 or pieces.max() >= len(network.table):
        return None
    owners, hashes = _ngrams(characters, network.factors)
    words = network.words(pieces, owners, hashes)
    states = network.states(words, continues=batch.parents.numpy()[0, :-1, None] > 0)
    features = network.features(words, states)
    linear = linear_path and _batched(_linear_logits(linear_path.table.numpy(), characters, hashes, network.factors))
    return OneText(_batched(states), _batched(features), linear)


def _is_like_the_base(config: Any, weights: list[nn.Parameter]) -> bool:
    fits = config.word_window and all(getattr(config, name) == value for name, value in _LIKE_THE_BASE.items())
    return bool(fits) and all(weight.is_cpu and weight.dtype == torch.float32 for weight in weights)


def _is_one_chain(batch: Batch) -> bool:
    """The batch's shapes have been checked."""
    rows, width = batch.input_ids.shape
    if rows != 1 or batch.word_positions is None or not 0 < width <= _MAX_WORDS:
        return False
    places = list(range(1, width + 1))
    *parents, last = batch.parents.tolist()[0]
    return (
        batch.parents.dtype == batch.input_ids.dtype == torch.long
        and batch.word_positions.tolist() == [places]
        and last == 0
        and all(parent in (0, following) for parent, following in zip(parents, places[1:], strict=True))
        and (batch.attention_mask is None or all(batch.attention_mask.tolist()[0]))
    )


class _Network:
    """A `QuasiTreeModel`'s weights as arrays. Each method names the modules that it stands in for."""

    def __init__(self, model: Any) -> None:
        arrays = {name: tensor.numpy() for name, tensor in model.state_dict().items()}
        owners = [name.removesuffix(".weight") for name in arrays if name.endswith(".weight")]
        self.layers = {name: (arrays[f"{name}.weight"], arrays.get(f"{name}.bias")) for name in owners}
        self.table, self.ngrams = arrays["inputs.words.table.weight"], arrays["inputs.words.ngrams.weight"]
        self.factors = arrays["inputs.words.hasher.factors"]
        self.window, self.depth = model.config.word_window, model.config.num_hidden_layers
        self.epsilon = model.inputs.context.norm.eps

    def words(self, pieces: np.ndarray, owners: np.ndarray, hashes: np.ndarray) -> np.ndarray:
        """`OpenWords`."""
        is_used = pieces != PAD_ID
        is_used[:, 0] = True
        of_pieces = (is_used.astype(np.float32)[:, None] @ self.table.take(pieces, axis=0))[:, 0]
        shares = (owners.repeat(2) == np.arange(len(pieces))[:, None]).astype(np.float32)
        of_ngrams = shares @ self.ngrams.take(hashes[:, 2:4].ravel() % len(self.ngrams), axis=0)
        return np.concatenate([of_pieces, of_ngrams / np.maximum(shares.sum(1, keepdims=True), 1)], axis=1)

    def states(self, words: np.ndarray, continues: np.ndarray) -> np.ndarray:
        """`WordContext` and `TreeEncoder`. `continues` is false for a word that ends a sentence."""
        own = self._norm("inputs.context.norm", self._linear("inputs.context.projection", words))
        padded = np.zeros((len(own) + self.window - 1, own.shape[1]), np.float32)
        padded[self.window // 2 :][: len(own)] = own
        windows = np.concatenate([padded[start : start + len(own)] for start in range(self.window)], axis=1)
        inputs = own + np.maximum(self._linear("inputs.context.convolution", windows), 0)
        links = continues.astype(np.float32)
        states = self._quasi("encoder.layers.0", inputs, links)
        for number in range(1, self.depth):
            states += self._quasi(f"encoder.layers.{number}", self._norm(f"encoder.norms.{number - 1}", states), links)
        return self._norm(f"encoder.norms.{self.depth - 1}", states) + inputs

    def features(self, words: np.ndarray, states: np.ndarray) -> np.ndarray:
        """`TextPooling`."""
        weights = _sigmoid(self._linear("pooling.weigh", states)[:, 0]) + LEAST_WEIGHT
        weights /= weights.sum()
        powers = np.exp(np.minimum(np.maximum(SHARPNESS * states, -EXPONENT_LIMIT), EXPONENT_LIMIT))
        means, maxima = weights @ states, np.log(weights @ powers) / SHARPNESS
        embedding = self._linear("pooling.embed", np.concatenate([weights @ words, means, maxima]))
        length = max(float(embedding @ embedding) ** 0.5, 1e-12)
        return np.concatenate([embedding * (EMBEDDING_LENGTH / length), means, maxima])

    def _quasi(self, name: str, inputs: np.ndarray, links: np.ndarray) -> np.ndarray:
        """`QuasiTreeLSTM`, where a word's only child is the word before it."""
        size, inputs = inputs.shape[1], np.asfortranarray(inputs)
        children = inputs[:-1] * links
        gates = self._linear(f"{name}.node", inputs)
        gates[1:] += self._linear(f"{name}.window", children)
        forget = self._linear(f"{name}.parent_forget", inputs)[1:] + self._linear(f"{name}.child_forget", children)
        opened = _sigmoid(gates[:, : 2 * size])
        cells = opened[:, :size] * np.tanh(gates[:, 2 * size :])
        rows = list(cells)
        for child, parent, kept in zip(rows, rows[1:], _sigmoid(forget) * links, strict=False):
            parent += kept * child
        return opened[:, size:] * np.tanh(cells)

    def _linear(self, name: str, inputs: np.ndarray) -> np.ndarray:
        weight, bias = self.layers[name]
        outputs = np.asfortranarray(inputs) @ weight.T  # In this order of memory, BLAS takes half the time.
        if bias is not None:
            outputs += bias
        return outputs

    def _norm(self, name: str, inputs: np.ndarray) -> np.ndarray:
        weight, bias = self.layers[name]
        mean = np.full((len(weight), 1), 1 / len(weight), np.float32)
        centred = inputs - inputs @ mean
        return centred / np.sqrt((centred * centred) @ mean + self.epsilon) * weight + bias


def _ngrams(characters: np.ndarray, factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`Hasher.ngrams`: for each place where n-grams start, its word, and the hashes of its 1- to 5-gram."""
    owners, starts = characters[:, 1:].nonzero()
    padded = np.zeros((len(characters), characters.shape[1] + len(_NGRAM)), np.int64)
    padded[:, : characters.shape[1]] = characters
    windows = padded.take((owners * padded.shape[1] + starts)[:, None] + _NGRAM)
    return owners, (windows * factors[: len(_NGRAM)]).cumsum(1)


def _linear_logits(table: np.ndarray, characters: np.ndarray, hashes: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """`LinearPath`."""
    words = characters @ factors % PRIME
    pairs = words + MULTIPLIER
    pairs[1:] += MULTIPLIER * words[:-1]
    logits = np.zeros(table.shape[1] - 1, np.float32)
    for part in (np.concatenate([words, pairs]), hashes[:, 1:].ravel()):
        sums = np.ones(len(part), np.float32) @ table.take(part % len(table), axis=0)
        logits += sums[:-1] / max(float(sums[-1]), 1) ** 0.5
    return logits


def _sigmoid(values: np.ndarray) -> np.ndarray:
    """By way of tanh, which cannot overflow."""
    return np.tanh(values * 0.5) * 0.5 + 0.5


def _batched(values: np.ndarray) -> Tensor:
    return torch.from_numpy(values[None])
