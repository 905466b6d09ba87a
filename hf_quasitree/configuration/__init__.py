"""The config classes, which say what the layers and models are to be."""

import transformers  # noqa: F401  Its hook imports this folder's modules, so it must not find one half imported.
