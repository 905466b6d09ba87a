"""Putting a checkpoint into the package."""

from __future__ import annotations

import json
import shutil
from pathlib import Path
from typing import Any

import safetensors.torch

from hf_quasitree.layers.quantized import QuantizedEmbedding
from hf_quasitree.packaged import packaged_checkpoint

ROWS = 150_000
_LEFT_OUT = ("auto_map", "is_local", "local_files_only")


def pack(model: Any, trained: Path, name: str, card: str) -> None:
    """`trained` has the model's other files. The code is left out, since the package has it.

    The pieces are rounded to 4 bits, and the rarer ones share rows. The other weights load as float32. They are rounded
    as bfloat16, which compresses well, and stored as float16, which NumPy can read.
    """
    model.set_input_embeddings(QuantizedEmbedding.of(model.get_input_embeddings().weight, ROWS))
    model.config.update({"table_bits": 4, "table_rows": ROWS})
    folder = packaged_checkpoint(name)
    folder.mkdir(exist_ok=True)
    weights = {key: w.bfloat16().half() if w.is_floating_point() else w for key, w in model.state_dict().items()}
    (folder / "model.safetensors").write_bytes(safetensors.torch.save(weights))
    for file in ("all_results.json", "modules.json", "sentence_bert_config.json"):
        shutil.copy(trained / file, folder)
    _write_json(folder / "config.json", json.loads(model.config.to_json_string()), indent=2)
    _write_json(
        folder / "tokenizer_config.json", json.loads((trained / "tokenizer_config.json").read_bytes()), indent=2
    )
    _write_json(folder / "tokenizer.json", json.loads((trained / "tokenizer.json").read_bytes()), separators=(",", ":"))
    (folder / "README.md").write_text(card, encoding="utf-8")


def _write_json(path: Path, content: dict[str, Any], **form: Any) -> None:
    kept = {key: value for key, value in content.items() if key not in _LEFT_OUT}
    path.write_text(json.dumps(kept, ensure_ascii=False, **form) + "\n", encoding="utf-8")
