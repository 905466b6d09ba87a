"""Putting a checkpoint into the package."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

import safetensors.torch

from hf_quasitree.packaged import packaged_checkpoint

_LEFT_OUT = ("auto_map", "is_local", "local_files_only")


def pack(trained: Path, name: str, card: str) -> None:
    """Leave out the code, which the package has. The weights load as float32.

    They are rounded as bfloat16, which compresses well, and stored as float16, which NumPy can read.
    """
    folder = packaged_checkpoint(name)
    folder.mkdir(exist_ok=True)
    weights = safetensors.torch.load_file(trained / "model.safetensors")
    halved = {key: w.bfloat16().half() if w.is_floating_point() else w for key, w in weights.items()}
    safetensors.torch.save_file(halved, folder / "model.safetensors")
    for file in ("all_results.json", "modules.json", "sentence_bert_config.json"):
        shutil.copy(trained / file, folder)
    for file in ("config.json", "tokenizer_config.json", "tokenizer.json"):
        content = json.loads((trained / file).read_bytes())
        content = {key: value for key, value in content.items() if key not in _LEFT_OUT}
        text = json.dumps(content, indent=None if file == "tokenizer.json" else 2)
        (folder / file).write_text(text + "\n", encoding="utf-8")
    (folder / "README.md").write_text(card, encoding="utf-8")
