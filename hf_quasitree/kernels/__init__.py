"""The scan and the fused cell for training, in torch, numba and Triton."""
