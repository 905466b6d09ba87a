"""Putting a checkpoint into the package."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

import safetensors.torch

from hf_quasitree.models.parser_builtin import packaged_checkpoint


def pack(trained: Path, name: str, card: str) -> None:
    """Leave out the code, which the package has, and store the weights as bfloat16. They load as float32."""
    folder = packaged_checkpoint(name)
    folder.mkdir(exist_ok=True)
    weights = safetensors.torch.load_file(trained / "model.safetensors")
    halved = {key: weight.bfloat16() if weight.is_floating_point() else weight for key, weight in weights.items()}
    safetensors.torch.save_file(halved, folder / "model.safetensors")
    for file in ("all_results.json", "modules.json", "sentence_bert_config.json"):
        shutil.copy(trained / file, folder)
    for file in ("config.json", "tokenizer_config.json", "tokenizer.json"):
        content = json.loads((trained / file).read_bytes())
        content.pop("auto_map", None)
        text = json.dumps(content, indent=None if file == "tokenizer.json" else 2)
        (folder / file).write_text(text + "\n", encoding="utf-8")
    (folder / "README.md").write_text(card, encoding="utf-8")
