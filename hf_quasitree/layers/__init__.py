"""Word inputs, tree layers, MCSM's blocks, pooling and heads."""

import transformers  # noqa: F401  Its hook imports this folder's modules, so it must not find one half imported.
