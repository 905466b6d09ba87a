"""The torch model's inner loops, such as the scan over a tree and the Quasi-TreeLSTM cell: torch, numba, Triton."""
