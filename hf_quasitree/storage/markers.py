"""The file by which a saved folder is known, which is written last. An exported model carries a copy of this."""

from __future__ import annotations

from pathlib import Path

CONFIG = "config.json"
MANIFEST = "prepared.json"
EXPORT_SETTINGS = "exported.json"
JS_WEIGHTS = "weights.bin"
INDEX = "quasitree-index.json"
MARKERS = (CONFIG, MANIFEST, EXPORT_SETTINGS, JS_WEIGHTS, INDEX)
FINISHED = ".hf-quasitree-saved"
"""The subfolder that holds a folder's new files while they are being moved in."""


def markers_in(folder: Path) -> set[str]:
    return {name for name in MARKERS if (folder / name).is_file()}


def whole_copy(folder: Path) -> Path:
    """The folder or, if a save was cut off while it moved the files in, the copy that it left whole."""
    markers_not_moved_in = markers_in(folder / FINISHED) - markers_in(folder)
    return folder / FINISHED if markers_not_moved_in else folder
