"""Each tree layer against a node-by-node transcription of its equations."""

import numpy as np
import pytest
import torch
import treelstm
from backends import BACKENDS, device_for
from helpers import assert_same_with_gradients, pad_rows, parent_rows
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_quasitree import QuasiTreeConfig, QuasiTreeLSTM
from hf_quasitree.kernels.with_numba import tanh
from hf_quasitree.layers.subtree_pooling import pool_subtrees
from hf_quasitree.layers.tbcnn import TBCNN
from hf_quasitree.layers.treelstm import TreeLSTM
from hf_quasitree.layouts.choosing import make_forest

SIZE, HIDDEN = 4, 3


def children_of(node, parents):
    return [child for child, parent in enumerate(parents) if parent == node + 1]


def lstm_by_hand(layer, x, parents, relations):
    """A Tree-LSTM. For the quasi layer the gates read each child's input in place of its state."""
    h, c, hidden = {}, {}, layer.hidden_size
    for j in range(len(parents)):
        children = children_of(j, parents)
        read = x if isinstance(layer, QuasiTreeLSTM) else h
        iou = layer.node.weight @ x[j] + layer.node.bias
        forget = dict.fromkeys(children, layer.parent_forget.weight @ x[j] + layer.parent_forget.bias)
        for side, k in enumerate(children):
            if layer.binary:
                sides = (layer.left.weight, layer.right.weight) if read is x else layer.window.weight.chunk(2, dim=1)
                to_iou, *to_forgets = (sides[side] @ read[k]).split([3 * hidden, hidden, hidden])
                forget = {child: forget[child] + term for child, term in zip(children, to_forgets, strict=False)}
            elif layer.num_relations:
                group = relations[k] if relations[k] <= layer.num_relations else 0
                to_iou, to_forget = (layer.by_relation.groups[group].weight @ read[k]).split([3 * hidden, hidden])
                forget[k] = forget[k] + to_forget
            else:
                to_iou = layer.window.weight @ read[k]
                forget[k] = forget[k] + layer.child_forget.weight @ read[k]
            iou = iou + to_iou
        i, o, u = iou.chunk(3)
        c[j] = i.sigmoid() * u.tanh() + sum(forget[k].sigmoid() * c[k] for k in children)
        h[j] = o.sigmoid() * c[j].tanh()
    return torch.stack(list(h.values()))


def tbcnn_by_hand(layer, x, parents, relations):
    def matrix(side, child):
        if layer.num_relations:
            return layer.by_relation.groups[relations[child] if relations[child] <= layer.num_relations else 0].weight
        return layer.window.weight.chunk(2, dim=1)[side] if layer.binary else layer.window.weight

    windows = [
        sum(matrix(side, k) @ x[k] for side, k in enumerate(children_of(j, parents))) for j in range(len(parents))
    ]
    return torch.stack(
        [(layer.node.weight @ x[j] + layer.node.bias + window).relu() for j, window in enumerate(windows)]
    )


@pytest.mark.parametrize("backend", ["numba", "torch"])
@pytest.mark.parametrize(
    ("layer_class", "tree", "num_relations"),
    [
        *((layer, tree, 0) for layer in (QuasiTreeLSTM, TreeLSTM, TBCNN) for tree in ("constituency", "dependency")),
        (QuasiTreeLSTM, "dependency", 2),
        (TBCNN, "dependency", 2),
    ],
)
@settings(max_examples=12)
@given(data=st.data())
def test_layers_match_their_equations(layer_class, tree, num_relations, backend, monkeypatch, data):
    monkeypatch.setenv("HF_QUASITREE_BACKEND", backend)
    rows = data.draw(st.lists(parent_rows(binary=tree == "constituency"), min_size=1, max_size=3))
    torch.manual_seed(0)
    layer = layer_class(SIZE, HIDDEN, tree=tree, num_relations=num_relations).double()
    parents, mask = pad_rows(rows, extra=1)
    x = torch.randn(*parents.shape, SIZE, dtype=torch.double, requires_grad=True)
    relations = torch.randint(5, parents.shape)
    by_hand = tbcnn_by_hand if layer_class is TBCNN else lstm_by_hand
    expected = torch.cat([by_hand(layer, x[at], row, relations[at].tolist()) for at, row in enumerate(rows)])
    actual = layer(x, parents, mask, relations)
    assert not actual[mask == 0].any()
    assert_same_with_gradients(actual[mask == 1], expected, [x, *layer.parameters()])


@pytest.mark.parametrize("tree", ["constituency", "dependency"])
@pytest.mark.parametrize("backend", BACKENDS)
@settings(max_examples=8)
@given(data=st.data(), hidden=st.sampled_from([1, 7, 67]), picks_nodes=st.booleans())
@pytest.mark.slow
def test_every_backends_cell_matches_the_equations(backend, tree, hidden, picks_nodes, monkeypatch, data):
    monkeypatch.setenv("HF_QUASITREE_BACKEND", backend)
    monkeypatch.setattr("hf_quasitree.layouts.packed._SMALL_PRODUCT", 0 if picks_nodes else 10**9)
    rows = data.draw(st.lists(parent_rows(8, binary=tree == "constituency"), min_size=1, max_size=2))
    torch.manual_seed(0)
    device = device_for(backend)
    parents, mask = (each.to(device) for each in pad_rows(rows))
    layer = QuasiTreeLSTM(SIZE, hidden, tree=tree).to(device)
    x = (3 * torch.randn(*parents.shape, SIZE)).to(device).requires_grad_()
    expected = torch.cat([lstm_by_hand(layer, x[at], row, None) for at, row in enumerate(rows)])
    close = {"atol": 1e-5, "rtol": 1e-4}
    assert_same_with_gradients(layer(x, parents, mask)[mask == 1], expected, [x, *layer.parameters()], **close)
    with torch.no_grad():
        torch.testing.assert_close(layer(x, parents, mask)[mask == 1], expected, **close)


@pytest.mark.parametrize("forget_bias", [-12.0, 1.0, 12.0])
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_deep_chain_is_exact(backend, forget_bias, monkeypatch):
    monkeypatch.setenv("HF_QUASITREE_BACKEND", backend)
    depth, device = 40 if backend == "triton" else 600, device_for(backend)  # Triton's interpreter is slow.
    torch.manual_seed(0)
    layer, x = QuasiTreeLSTM(SIZE, HIDDEN).to(device), torch.randn(1, depth, SIZE).to(device).requires_grad_()
    layer.parent_forget.bias.data.fill_(forget_bias)
    parents = [*range(2, depth + 1), 0]
    actual = layer(x, torch.tensor([parents], device=device))[0]
    assert_same_with_gradients(actual, lstm_by_hand(layer, x[0], parents, None), [x], atol=1e-4, rtol=1e-3)


def test_the_fused_kernels_tanh():
    points = np.concatenate([np.linspace(-12, 12, 2001), [-1e30, 1e-20, np.inf, np.nan]]).astype(np.float32)
    np.testing.assert_allclose(list(map(tanh, points)), np.tanh(points), atol=3e-7, rtol=0)


def test_child_sum_matches_pytorch_tree_lstm():
    torch.manual_seed(0)
    ours, theirs = TreeLSTM(SIZE, HIDDEN), treelstm.TreeLSTM(SIZE, HIDDEN)
    for name, twin in {"node": "W_iou", "window": "U_iou", "parent_forget": "W_f", "child_forget": "U_f"}.items():
        getattr(theirs, twin).load_state_dict(getattr(ours, name).state_dict())
    parents = [3, 3, 8, 7, 7, 7, 8, 0]
    edges = torch.tensor(
        sorted((parent - 1, child) for child, parent in enumerate(parents) if parent)
    )  # It needs this order.
    node_order, edge_order = map(torch.tensor, treelstm.calculate_evaluation_orders(edges.tolist(), len(parents)))
    x = torch.randn(len(parents), SIZE, requires_grad=True)
    expected, _ = theirs(x, node_order, edges, edge_order)
    assert_same_with_gradients(ours(x[None], torch.tensor([parents]))[0], expected, [x], atol=1e-6, rtol=1e-5)


def slots_by_hand(states, parents, positions, top, config):
    paths = {top: []}  # From just below the top down to each node.
    for node in reversed(range(top)):
        if parents[node] - 1 in paths:
            paths[node] = [*paths[parents[node] - 1], node]
    height, places = max(map(len, paths.values())), [positions[node] for node in paths]

    def slot(node):
        if config.pooling == "max":
            return 0
        if config.tree == "dependency":
            return int((positions[node] - min(places)) / (max(places) - min(places) + 1) * 2)
        return 0 if len(paths[node]) <= 0.6 * height + 1e-9 else 1 + children_of(top, parents).index(paths[node][0])

    count = 1 if config.pooling == "max" else 2 if config.tree == "dependency" else 3
    members = [[node for node in paths if slot(node) == number] for number in range(count)]
    return torch.cat([states[nodes].amax(0) if nodes else 0 * states[0] for nodes in members])


@pytest.mark.parametrize("tree", ["constituency", "dependency"])
@pytest.mark.parametrize("pooling", ["max", "slots"])
@pytest.mark.parametrize(("backend", "deterministic"), [("numba", False), ("torch", False), ("torch", True)])
@settings(max_examples=15)
@given(data=st.data())
def test_tbcnn_pooling(tree, pooling, backend, deterministic, monkeypatch, data):
    monkeypatch.setenv("HF_QUASITREE_BACKEND", backend)
    monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: deterministic)
    parents = data.draw(parent_rows(binary=tree == "constituency"))
    positions = data.draw(st.permutations(range(1, len(parents) + 1)))
    config = QuasiTreeConfig(tree=tree, pooling=pooling)
    forest = make_forest(torch.tensor([parents]), binary=tree == "constituency")
    states = torch.randn(
        len(parents), HIDDEN, dtype=torch.double, generator=torch.Generator().manual_seed(0)
    ).requires_grad_()
    expected = torch.stack([slots_by_hand(states, parents, positions, top, config) for top in range(len(parents))])
    every, whole = (
        pool_subtrees(states, forest, config, torch.tensor(positions), all_nodes=on) for on in (True, False)
    )
    assert_same_with_gradients(every, expected, [states])
    assert_same_with_gradients(whole[forest.is_root[forest.roots]], expected[forest.is_root], [states])


def test_a_wide_node_is_refused_in_a_binary_layer():
    with pytest.raises(ValueError, match="3 children"):
        QuasiTreeLSTM(2, 2, tree="constituency")(torch.ones(1, 4, 2), torch.tensor([[4, 4, 4, 0]]))
