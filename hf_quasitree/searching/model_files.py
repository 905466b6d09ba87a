"""The files of a model that an index saves with itself."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..serving.checkpoints import fetch_file, find_checkpoint

_REQUIRED = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
_PARSER = "parser.safetensors"


class ModelFiles:
    """What `load` reads of a checkpoint, and none of its code.

    The files are kept in memory, since their folder may be moved, deleted or trained anew before the index is saved.
    Those of the packaged base stay where they are.
    """

    def __init__(self, checkpoint: str | Path) -> None:
        self.source = find_checkpoint(checkpoint)
        is_packaged = self.source == find_checkpoint("base")
        self._kept = None if is_packaged else self._read()

    def read_json(self, name: str) -> dict[str, Any]:
        return json.loads(fetch_file(self.source, name).read_bytes())

    def write(self, folder: Path) -> None:
        folder.mkdir()
        for name, content in (self._kept or self._read()).items():
            (folder / name).write_bytes(content)

    def _read(self) -> dict[str, bytes]:
        files = {name: fetch_file(self.source, name).read_bytes() for name in _REQUIRED}
        with suppress(FileNotFoundError):
            files[_PARSER] = fetch_file(self.source, _PARSER).read_bytes()
        return files
