"""How a batch's nodes lie in memory: packed or padded. `choosing.py` picks one for a forward pass."""

import transformers  # noqa: F401  Its hook imports this folder's modules, so it must not find one half imported.
