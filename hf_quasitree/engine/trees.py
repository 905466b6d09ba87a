"""The paper's Quasi-TreeLSTM, compiled: whole words, one layer over a syntax tree, and the root's state.

A word's record is its shares of the gates, in the order that `gate_matrices` gives.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..tasks.heads import Outputs
from ..text.padding import NodeRows
from ..text.special_tokens import INNER_ID, UNKNOWN_ID
from .activations import gated_tanh, sigmoid
from .cache import borrow, give_back
from .checkpoint import Checkpoint
from .dense import BLOCK, Dense, apply, new_rows, output_size
from .jit.decorators import inline, kernel, routine
from .jit.handles import Handle, contents_of
from .jit.lanes import WIDTH, Lanes, load, store
from .network import Network, calibrated_head, gate_matrices
from .records import Records, add, read, whole_lanes, write
from .words.segmenting import KEY

_INPUT, _OUTPUT, _UPDATE, _FORGET = range(4)
_AS_A_CHILD, _AS_A_RIGHT_CHILD = 4, 9  # How many shares come before these in a record.


class Trees(NamedTuple):
    """Like `Words`, with each node's id as its key."""

    spans: np.ndarray
    bounds: np.ndarray
    parents: np.ndarray

    @classmethod
    def of(cls, rows: NodeRows) -> Trees:
        ids = rows.fields["input_ids"]
        spans = np.zeros((len(ids), 3), np.int64)
        spans[:, KEY] = ids
        return cls(spans, np.concatenate([[0], rows.lengths.cumsum()]), rows.fields["parents"])

    def part(self, first: int, last: int) -> Trees:
        bounds = self.bounds[first : last + 1]
        nodes = slice(bounds[0], bounds[-1])
        return Trees(self.spans[nodes], bounds - bounds[0], self.parents[nodes])


class TreeNetwork(Network):
    def __init__(self, checkpoint: Checkpoint, cache_bytes: int) -> None:
        config = checkpoint.config
        word_size = config["embedding_size"]
        self.size = config["hidden_size"]
        self.binary = checkpoint.has(tree="constituency")
        table = checkpoint.weight("model.inputs.words.table.weight", config["vocab_size"], word_size)
        table[UNKNOWN_ID] = checkpoint.weight("model.inputs.words.unknown", word_size)
        if self.binary:
            is_learned = checkpoint.has(inner_nodes="learned")
            table[INNER_ID] = checkpoint.weight("model.inputs.inner.vectors", 1, word_size) if is_learned else 0
        shares = Dense.of(*gate_matrices(checkpoint, word_size))
        weight, bias, _ = calibrated_head(checkpoint, self.size)
        weights = Records.of(table), shares, Dense.of(weight, bias)
        super().__init__(checkpoint, weights, cache_bytes)

    def _new_records(self, rows: int) -> Records:
        _, shares, _ = self.weights
        return Records.zeros(rows, output_size(shares))

    def _compute_group(self, handle: Handle, texts: Trees) -> Outputs | None:
        roots, logits = self._new_outputs(texts)
        if not _answer(handle, texts, self.binary, roots, logits):
            return None
        return Outputs(self._with_thresholds(logits[:, : len(self.heads.labels)]))

    def _embed_group(self, handle: Handle, texts: Trees) -> np.ndarray | None:
        roots, logits = self._new_outputs(texts)
        return roots[:, : self.size] if _answer(handle, texts, self.binary, roots, logits) else None

    def _new_outputs(self, texts: Trees) -> tuple[np.ndarray, np.ndarray]:
        _, _, head = self.weights
        roots = np.zeros((len(texts.bounds) - 1, whole_lanes(self.size)), np.float32)
        return roots, np.empty((len(roots), output_size(head)), np.float32)


@kernel
def _answer(handle: Handle, trees: Trees, binary: bool, roots: np.ndarray, logits: np.ndarray) -> bool:
    """Fills `roots` and `logits`. Returns whether the cache had room."""
    (table, shares, head), index, records = contents_of(handle)
    slots, new = borrow(index, trees.spans)
    if len(slots) < len(trees.spans):
        return False
    vectors = new_rows(BLOCK, table.values.shape[1])
    rows = new_rows(BLOCK, output_size(shares))
    for first in range(0, len(new), BLOCK):
        block = new[first : first + BLOCK]
        for row in range(len(block)):
            for column in range(0, vectors.shape[1], WIDTH):
                store(vectors, row, column, read(table, trees.spans[block[row], KEY], column))
        apply(shares, len(block), vectors, 0, rows, 0)
        for row in range(len(block)):
            write(records, slots[block[row]], rows, row, 0)
    _read_trees(records, slots, trees.parents, trees.bounds, binary, roots)
    give_back(index, slots)
    apply(head, len(roots), roots, 0, logits, 0)
    return True


@routine
def _read_trees(
    records: Records, slots: np.ndarray, parents: np.ndarray, bounds: np.ndarray, binary: bool, roots: np.ndarray
) -> None:
    """Adds each text's mean over its roots' states to `roots`. No gate reads a state, so only roots need one."""
    size = roots.shape[1]
    cells, children = np.empty((len(slots), size), np.float32), np.empty(len(slots), np.int64)
    waiting = np.empty(len(slots), np.int64)
    for text in range(len(roots)):
        own, above = slots[bounds[text] :], parents[bounds[text] : bounds[text + 1]]
        sentences = depth = 0
        for parent in above:
            sentences += parent == 0
        for node in range(len(above)):
            # In a tree's order, a node's children are the last of those that still wait for their parent.
            top = depth
            while depth and above[waiting[depth - 1]] == node + 1:
                depth -= 1
            for at in range(depth, top):
                children[at - depth] = own[waiting[at]]
            below = children[: top - depth]
            for column in range(0, size, WIDTH):
                admit = _gate(records, own[node], below, _INPUT * size + column, size, binary)
                cell = gated_tanh(admit, _gate(records, own[node], below, _UPDATE * size + column, size, binary))
                for side in range(len(below)):
                    forget = read(records, own[node], _FORGET * size + column)
                    if binary:
                        forget = _plus_children(forget, records, below, (_FORGET + side) * size + column, size, True)
                    else:
                        forget += read(records, below[side], (_AS_A_CHILD + _FORGET) * size + column)
                    cell += sigmoid(forget) * load(cells, depth + side, column)
                store(cells, depth, column, cell)
                if not above[node]:
                    state = gated_tanh(_gate(records, own[node], below, _OUTPUT * size + column, size, binary), cell)
                    add(roots, text, column, state / sentences)
            waiting[depth] = node
            depth += 1


@inline
def _gate(records: Records, slot: int, children: np.ndarray, column: int, size: int, binary: bool) -> Lanes:
    return _plus_children(read(records, slot, column), records, children, column, size, binary)


@inline
def _plus_children(gate: Lanes, records: Records, children: np.ndarray, column: int, size: int, binary: bool) -> Lanes:
    for side in range(len(children)):
        gate += read(records, children[side], (_AS_A_RIGHT_CHILD if binary and side else _AS_A_CHILD) * size + column)
    return gate
