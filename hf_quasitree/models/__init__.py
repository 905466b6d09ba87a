"""The Hugging Face models, tokenizer and processor."""

import transformers  # noqa: F401  Its hook imports this folder's modules, so it must not find one half imported.
