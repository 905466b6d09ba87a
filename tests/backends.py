"""The backends as test parameters. Without a GPU, Triton's kernels run in its interpreter."""

from importlib.util import find_spec

import pytest
import torch
from helpers import skip_unless

from hf_quasitree.kernels.dispatch import triton_works

needs_triton = skip_unless(find_spec("triton"), "needs Triton, which exists only for Linux")
STATIC_BACKENDS = ["torch", pytest.param("triton", marks=needs_triton)]
BACKENDS = ["numba", *STATIC_BACKENDS]


def device_for(backend):
    """Fails if the Triton kernels do not pass their own check, or torch would stand in for them unnoticed."""
    if backend != "triton":
        return "cpu"
    device = torch.empty(0, device="cuda" if torch.cuda.is_available() else "cpu").device
    assert triton_works(device, torch.float32)
    return device
