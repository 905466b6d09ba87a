from importlib.util import find_spec

import pytest
import torch
from helpers import assert_same_with_gradients, pad_rows, parent_rows, run_python, skip_unless
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_quasitree import tree_scan
from hf_quasitree.models import kernel_scan as scan

needs_triton = skip_unless(find_spec("triton"), "needs Triton, which exists only for Linux")
BACKENDS = ["torch", "numba", pytest.param("triton", marks=needs_triton)]


def device_for(backend):
    return "cuda" if backend == "triton" and torch.cuda.is_available() else "cpu"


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


@pytest.mark.parametrize("backend", BACKENDS[1:])
@pytest.mark.parametrize("reverse", [False, True])
def test_kernels_ignore_pointers_out_of_bounds(backend, reverse):
    parents = torch.tensor([[10**9, -5, 1], [4, 4, 4]], device=device_for(backend))
    ones = torch.ones(2, 3, 4, device=parents.device)
    assert torch.equal(scan._load_kernel(backend)(ones, ones, parents, reverse), ones)


def test_wrong_shapes_and_backends_are_refused():
    ones, parents = torch.ones(1, 2, 3), torch.tensor([[2, 0]])
    with pytest.raises(ValueError, match="shapes"):
        tree_scan(ones, ones[..., :2], parents)
    with pytest.raises(ValueError, match="'cuda'"):
        tree_scan(ones, ones, parents, backend="cuda")


def test_the_device_picks_the_kernel():
    assert scan._default_kernel("cpu").__name__ == "scan_numba"
    assert scan._default_kernel("mps").__name__ == "scan_torch"


@needs_triton
@pytest.mark.parametrize(("switch", "kernel"), [("", "scan_torch"), ("1", "scan_triton")])
def test_cuda_picks_triton_on_request(switch, kernel, monkeypatch):
    monkeypatch.setenv("HF_QUASITREE_TRITON", switch)
    assert scan._default_kernel.__wrapped__("cuda").__name__ == kernel


@needs_triton
def test_the_triton_kernel_compiles_for_a_gpu(tmp_path):
    """The interpreter accepts more than the compiler does, and compiling needs no GPU."""
    code = """
import runpy, sys, triton
from triton.backends.compiler import GPUTarget
kernel = runpy.run_path(sys.argv[1])["_scan_in_place"]
types = dict(zip(kernel.arg_names, ["*fp32", "*fp32", "*i64", "i32", "i32", "constexpr", "constexpr"]))
for reverse in (False, True):
    source = triton.compiler.ASTSource(kernel, types, {"REVERSE": reverse, "BLOCK": 128})
    print(len(triton.compile(source, GPUTarget("cuda", 90, 32), {"num_warps": 1}).asm["cubin"]))
"""
    path = scan.__file__.replace("scan.py", "scan_triton.py")
    sizes = run_python("-c", code, path, cwd=tmp_path, TRITON_INTERPRET="0", TRITON_CACHE_DIR=str(tmp_path)).split()
    assert len(sizes) == 2
    assert all(map(int, sizes))
