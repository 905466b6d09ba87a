import pytest
import torch
from backends import BACKENDS, device_for
from helpers import assert_same_with_gradients, pad_rows, parent_rows
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_quasitree import tree_scan


def oracle(values, gates, parents, reverse):
    """The definition, node by node, in float64."""
    rows = []
    for a, f, row in zip(values.double(), gates.double(), parents.tolist(), strict=True):
        c = {}
        for j in reversed(range(len(row))) if reverse else range(len(row)):
            if reverse:
                c[j] = a[j] + f[j] * c[row[j] - 1] if row[j] else a[j]
            else:
                c[j] = a[j] + sum(f[k] * c[k] for k in range(j) if row[k] == j + 1)
        rows.append(torch.stack([c[j] for j in range(len(row))]))
    return torch.stack(rows)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("backend", BACKENDS)
@settings(max_examples=15)
@given(rows=st.lists(parent_rows(), min_size=1, max_size=3), channels=st.sampled_from([1, 7, 131]))
def test_matches_the_oracle(backend, reverse, rows, channels):
    torch.manual_seed(0)
    parents = pad_rows(rows, extra=1)[0].to(device_for(backend))
    values, gates = (torch.rand(*parents.shape, channels, device=parents.device, requires_grad=True) for _ in "ag")
    actual = tree_scan(values, gates, parents, reverse, backend)
    assert_same_with_gradients(actual, oracle(values, gates, parents, reverse), [values, gates], atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("backend", BACKENDS)
def test_half_precision_accumulates_in_float32(backend, dtype):
    parents = torch.tensor([[65] * 64 + [0]], device=device_for(backend))
    values = torch.ones(1, 65, 1, dtype=dtype, device=parents.device)
    values[0, -1] = 4096  # To which adding 1 does nothing in either type.
    result = tree_scan(values, torch.ones_like(values), parents, backend=backend)
    assert result.dtype == dtype
    assert result[0, -1, 0] == 4160


@pytest.mark.parametrize("backend", ["torch", "numba"])
def test_a_chain_5000_deep(backend):
    parents = torch.tensor([[*range(2, 5001), 0]])
    ones = torch.ones(1, 5000, 2)
    assert tree_scan(ones, ones, parents, backend=backend)[0, :, 0].tolist() == list(range(1, 5001))


@pytest.mark.parametrize("parents", [[1, 0], [2, 1], [3, 0], [-1, 0]])
def test_bad_parents_are_refused(parents):
    with pytest.raises(ValueError, match=r"parents\[0, \d\] is"):
        tree_scan(torch.ones(1, 2, 3), torch.ones(1, 2, 3), torch.tensor([parents]))


@pytest.mark.parametrize("backend", BACKENDS)
def test_static_backends_assert_on_bad_parents_and_never_follow_them(backend, monkeypatch):
    monkeypatch.setenv("HF_QUASITREE_BACKEND", "torch")
    parents, ones = torch.tensor([[10**9, -5, 1], [4, 4, 4]]), torch.ones(2, 3, 4)
    with pytest.raises(RuntimeError, match="a later node"):
        tree_scan(ones, ones, parents, backend=backend)
    monkeypatch.setattr(torch, "_assert_async", lambda *_: None)  # A GPU runs on for a while.
    parents, ones = parents.to(device_for(backend)), ones.to(device_for(backend))
    assert torch.equal(tree_scan(ones, ones, parents, backend=backend), ones)


def test_wrong_shapes_and_backends_are_refused():
    ones, parents = torch.ones(1, 2, 3), torch.tensor([[2, 0]])
    with pytest.raises(ValueError, match="shapes"):
        tree_scan(ones, ones[..., :2], parents)
    with pytest.raises(ValueError, match="'cuda'"):
        tree_scan(ones, ones, parents, backend="cuda")
