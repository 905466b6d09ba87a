"""What the kernels are written with, on top of numba: vector types, decorators, handles and locks."""
