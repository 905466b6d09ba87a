"""The backends as test parameters. Without a GPU, Triton's kernels run in its interpreter."""

from importlib.util import find_spec

import pytest
import torch
from helpers import skip_unless

needs_triton = skip_unless(find_spec("triton"), "needs Triton, which exists only for Linux")
STATIC_BACKENDS = ["torch", pytest.param("triton", marks=needs_triton)]
BACKENDS = ["numba", *STATIC_BACKENDS]


def device_for(backend):
    return "cuda" if backend == "triton" and torch.cuda.is_available() else "cpu"
