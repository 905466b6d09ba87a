"""The checkpoints that come with the package, and the format in which it writes others."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path

FORMAT_VERSION = 4
REMEDY = "Copy or download the checkpoint again."
"""For one whose files are damaged."""


def packaged_checkpoint(name: str = "sentiment") -> Path:
    """The folder of the package's "sentiment" model or "base"."""
    spec = find_spec("hf_quasitree")  # This file may be a checkpoint's copy.
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("hf_quasitree is not installed")
    return Path(spec.origin).with_name("pretrained") / name
